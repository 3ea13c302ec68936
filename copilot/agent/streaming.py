"""Shows a reply as it arrives, without showing the first half of a secret."""

import re

from copilot.agent.events import Listener, TextStreamed
from copilot.redaction import Redactor

_HELD_BACK = 100
"""A secret is only recognised once it is whole, so this many characters may still be one."""


class TextStream:
    def __init__(self, redactor: Redactor, listener: Listener) -> None:
        self._redactor = redactor
        self._listener = listener
        self._text = self._shown = ""
        self._next_look = 0

    def add(self, delta: str) -> None:
        self._text += delta
        # Each look redacts all the text, so a long reply is looked at less and less often.
        if len(self._text) >= self._next_look:
            self._next_look = len(self._text) * 101 // 100
            self._show(_settled(self._redactor.text(_before_open_value(self._text))))

    def finish(self) -> None:
        self._show(self._redactor.text(self._text))

    def _show(self, text: str) -> None:
        if text.strip() and text != self._shown:
            self._shown = text
            self._listener(TextStreamed(text))


def _before_open_value(text: str) -> str:
    """A key block or a quoted value can run on past the end of a line or sentence."""
    block = text.rfind("-----BEGIN")
    if block >= 0 and not re.search(r"-----END[ \w]*-----", text[block:]):
        return text[:block]
    quoted = re.search(r"""[=:] ?(?:"[^"\n]*|'[^'\n]*)\Z""", text[-2000:])
    return text.removesuffix(quoted[0]) if quoted else text


def _settled(text: str) -> str:
    """Up to the last finished line or sentence, or else to a word well before the end."""
    ends = [text.rfind(mark) + 1 for mark in ("\n", ". ", "! ", "? ")]
    return text[: max(*ends, text.rfind(" ", 0, max(0, len(text) - _HELD_BACK)))]
