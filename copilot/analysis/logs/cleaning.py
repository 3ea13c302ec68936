"""Removes from raw log text what is not part of its messages. Every line stays one line."""

import codecs
import re

_ESCAPE = re.compile(rb"\x1b\[[0-9;?]*[A-Za-z]")
_ESCAPE_IN_JSON = re.compile(rb"\\u001[bB]\[[0-9;?]*[A-Za-z]")
# An escaped backslash is matched too, so that a `u` after it is left alone.
_CODE_POINTS = re.compile(rb"\\(?:\\|u[0-9a-fA-F]{4}(?:\\u[0-9a-fA-F]{4})*)")
_ANY_CODE_POINT = re.compile(rb"\\u")  # Twice as fast as `in`.
_WIDE_SPACES = ("\N{NO-BREAK SPACE}".encode(), "\N{NARROW NO-BREAK SPACE}".encode())
_STAY_ESCAPED = {code: f"\\u{code:04x}" for code in range(32)} | {34: '\\"', 92: "\\\\"}


def clean(text: bytes) -> bytes:
    """Drop colour codes, NULs and byte order marks; make spaces and JSON's \\u escapes plain."""
    if b"\0" in text:
        text = text.replace(b"\0", b"")
    if b"\xef" in text:
        text = text.replace(codecs.BOM_UTF8, b"")
    for space in _WIDE_SPACES:
        if space[:1] in text:
            text = text.replace(space, b" ")
    if b"#" in text:  # rsyslog's spelling of the tab before a stack frame
        text = text.replace(b": #011", b": \t")
    if b"\x1b" in text:
        text = _ESCAPE.sub(b"", text)
    if b"\\" in text and _ANY_CODE_POINT.search(text):
        text = _CODE_POINTS.sub(_characters, _ESCAPE_IN_JSON.sub(b"", text))
    return text


def _characters(match: re.Match[bytes]) -> bytes:
    if match[0] == b"\\\\":
        return match[0]
    units = bytes.fromhex(match[0].replace(b"\\u", b"").decode())
    return units.decode("utf-16-be", "replace").translate(_STAY_ESCAPED).encode()
