"""Removes secrets from text. Every text that is cut, stored, shown or sent passes through here."""

import re
from collections.abc import Iterable
from typing import TypeVar, cast

Value = TypeVar("Value")


class Redactor:
    """The user's own patterns, and the values of our configured secrets."""

    def __init__(self, patterns: Iterable[str] = (), secrets: Iterable[str] = ()) -> None:
        self._rules = [re.compile(p) for p in (*patterns, *map(re.escape, filter(None, secrets)))]

    def text(self, text: str) -> str:
        for rule in self._rules:
            text = rule.sub("[REDACTED]", text)
        return text

    def data(self, value: Value) -> Value:
        """Redact every string in JSON-like data, keeping its shape."""
        if isinstance(value, str):
            return cast(Value, self.text(value))
        if isinstance(value, dict):
            return cast(Value, {key: self.data(item) for key, item in value.items()})
        if isinstance(value, list | tuple):
            return cast(Value, [self.data(item) for item in value])
        return value
