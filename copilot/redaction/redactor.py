"""Applies the built-in rules, the user's patterns and our own secrets to text and to data."""

import base64
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar, cast
from urllib.parse import quote, quote_plus

from copilot.errors import UsageError
from copilot.redaction.assignments import assigned_secrets
from copilot.redaction.names import MEMBERS, is_secret, kind_of
from copilot.redaction.personal import card_numbers, email_addresses
from copilot.redaction.shapes import Span, shaped_secrets

Value = TypeVar("Value")

MARK = "[REDACTED]"
_PASSES = 4
"""Removing one secret can expose the edge of the next, so changed text is read again."""
_OUR_TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ"


class Redactor:
    """The built-in rules, with the user's own patterns and the values of our configured secrets."""

    def __init__(self, patterns: Iterable[str] = (), secrets: Iterable[str] = ()) -> None:
        self._rules = [_compile(pattern) for pattern in patterns]
        self._secrets = {form for secret in secrets for form in _spellings(secret.strip()) if form}

    def text(self, text: str) -> str:
        for _ in range(_PASSES):
            # Addresses go last: until its password is gone, pw@db.example.com looks like one.
            redacted = _replace(text, self._spans(text))
            redacted = _replace(redacted, email_addresses(redacted))
            if redacted == text:
                break
            text = redacted
        return text

    def data(self, value: Value) -> Value:
        """Redact every string in JSON-like data, and whatever a secret's name holds."""
        return cast(Value, self._walk(value, ""))

    def _walk(self, value: object, name: str) -> object:
        if isinstance(value, dict):
            return self._mapping(value, name)
        if isinstance(value, list | tuple):
            return [self._walk(item, name) for item in value]
        if isinstance(value, str | int) and (kind := kind_of(name)) and is_secret(kind, str(value)):
            return MARK
        # A time that we wrote is no secret, whatever a user's pattern for digits makes of it.
        is_text = isinstance(value, str) and not re.fullmatch(_OUR_TIME, value)
        return self.text(str(value)) if is_text else value

    def _mapping(self, mapping: dict[Any, object], outer: str) -> dict[Any, object]:
        redacted: dict[Any, object] = {}
        for key, item in mapping.items():
            name = mapping.get("name", mapping.get("key")) if key == "value" else key
            if (name is None or name is key) and re.fullmatch(MEMBERS, str(key)):
                name = f"{outer}.{key}"
            shown = self.text(key) if isinstance(key, str) else key
            if shown in redacted:
                shown = f"{shown} {len(redacted)}"
            redacted[shown] = self._walk(item, name if isinstance(name, str) else "")
        return redacted

    def _spans(self, text: str) -> Iterator[Span]:
        lowered = text.lower()
        yield from shaped_secrets(text, lowered)
        yield from assigned_secrets(text, lowered)
        yield from card_numbers(text)
        for rule in self._rules:
            yield from (match.span() for match in rule.finditer(text) if match[0])
        for secret in self._secrets:
            if secret in text:
                # A short one, such as 'admin', is left alone inside other words.
                pattern = (
                    re.escape(secret) if len(secret) > 7 else rf"(?<!\w){re.escape(secret)}(?!\w)"
                )
                yield from (match.span() for match in re.finditer(pattern, text))


def _compile(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise UsageError(f"the redaction pattern {pattern!r} is not valid: {error}") from None


def _spellings(secret: str) -> set[str]:
    """As it is, and as a URL, a JSON string or a header would carry it."""
    raw = secret.encode(errors="replace")
    encoded = base64.b64encode(raw).decode().rstrip("=")
    return {secret, quote(raw, safe=""), quote_plus(raw), json.dumps(secret)[1:-1], encoded}


def _replace(text: str, spans: Iterable[Span]) -> str:
    """Overlapping spans become one mark. Earlier marks count as spans, so none is ever split."""
    if not (found := list(spans)):
        return text
    found += (match.span() for match in re.finditer(re.escape(MARK), text))
    pieces, done = [], 0
    for start, end in sorted(found):
        if start >= done:
            pieces += [text[done:start], MARK]
        done = max(done, end)
    return "".join([*pieces, text[done:]])
