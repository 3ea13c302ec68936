"""Writing outside text into PromQL and LogQL, which quote alike, so that it stays text."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Annotated

from pydantic import AfterValidator

_LABEL = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def _label(name: str) -> str:
    if not _LABEL.fullmatch(name):
        raise ValueError(f"{name!r} is not a label name, which has letters, digits and _ only")
    return name


LabelName = Annotated[str, AfterValidator(_label)]


def quote(text: str) -> str:
    """A string literal. The servers refuse JSON's surrogate-pair escapes."""
    return json.dumps(text.encode(errors="replace").decode(), ensure_ascii=False)


def escape(text: str) -> str:
    """A regular expression for this very text. `re.escape` also escapes what RE2 must not."""
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text)


def any_of(texts: Iterable[str]) -> str:
    return "|".join(map(escape, texts))


def matchers(selector: str | Mapping[str, str]) -> str:
    """A selector from the config, without its braces. A table means equality."""
    if isinstance(selector, str):
        return selector.strip().removeprefix("{").removesuffix("}").strip(", ")
    return ",".join(f"{label}={quote(value)}" for label, value in selector.items())


def joined(*parts: str) -> str:
    return ",".join(filter(None, parts))
