"""Makes a result plain JSON, within the tokens that one call may cost."""

import json
import re
from bisect import bisect_left
from collections.abc import Callable
from typing import Any

from pydantic_core import to_jsonable_python

from copilot.records import Json, to_json
from copilot.tools.definition import Finding

RESULT_TOKENS = 3000
_MARK_TOKENS = 40  # the evidence id and the untrusted mark, which are added later
_PIECE = re.compile(r"[A-Z]?[a-z]{1,7}|[A-Z]{1,3}|[0-9]{1,3}|[!-/:-@\[-`{-~]{1,2}|\S")
_CUT = " …[cut]"


def plain_json(data: object) -> Any:
    """Dates and models become text and objects, and numbers that JSON lacks become null."""
    text = json.dumps(data, default=to_jsonable_python, ensure_ascii=False)
    return json.loads(text.encode(errors="replace"), parse_constant=lambda name: None)


def count_tokens(text: str) -> int:
    """An estimate that errs high: ids, numbers and punctuation cost more than prose."""
    return max(len(_PIECE.findall(text)), len(text.encode(errors="replace")) * 3 // 10)


def fit(data: Json, finding: Finding, tokens: int = RESULT_TOKENS) -> Json:
    """Drop whole items from the end; only if one item is still too much, cut inside it."""
    room = tokens - _MARK_TOKENS

    def too_big(candidate: Json) -> bool:
        text = to_json(candidate)
        return len(text) > 4 * room or count_tokens(text) > room

    def largest(build: Callable[[int], Json], low: int, high: int) -> Json:
        over = bisect_left(range(low, high + 1), True, key=lambda size: too_big(build(size)))
        return build(max(low, low + over - 1))

    if not too_big(data):
        return data
    lists = [key for key, value in data.items() if isinstance(value, list)]
    key = finding.items or max(lists, key=lambda name: len(to_json(data[name])), default=None)
    notice = ""
    if key and len(items := data.get(key, ())) > 1:

        def keeping(count: int) -> Json:
            left_out = f"{len(items) - count} of {len(items)} {key} were left out to fit."
            resumed = finding.resume(count) if finding.resume else {}
            return {**data, key: items[:count], **resumed, "notice": f"{left_out} {finding.more}"}

        data = largest(keeping, 1, min(len(items) - 1, room))
        notice = f"{data['notice']} "
    if not too_big(data):
        return data
    notice += "Long values were cut to fit; the source has them whole."
    cut = largest(lambda size: {**_shorten(data, size), "notice": notice}, 1, 4 * room)
    return {"notice": f"The result was too large to show. {finding.more}"} if too_big(cut) else cut


def _shorten(value: Any, size: int) -> Any:
    """Texts get `size` characters, but never so few that ids and times are hurt."""
    if isinstance(value, str) and len(value) > (length := max(size, 200)):
        # Ending on a whole line keeps a command from being cut into a different one.
        end = value.rfind("\n", length // 2, length)
        return value[: end if end > 0 else length] + _CUT
    if isinstance(value, list):
        rest = [f"…[{len(value) - size} more]"] if len(value) > size else []
        return [_shorten(item, size) for item in value[:size]] + rest
    if isinstance(value, dict):
        return {key: _shorten(item, size) for key, item in value.items()}
    return value
