"""Plain output. Whatever reaches a screen passes through `inert`."""

import json
import os
import re
import sys
from contextlib import suppress

from copilot.errors import CopilotError

# Controls but for tab and newline, bidi overrides, invisible characters and lone surrogates.
_ACTIVE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff"
    "\ud800-\udfff\U000e0000-\U000e007f]"
)


def inert(text: str) -> str:
    """Spell out the characters that a terminal would obey or hide."""
    return _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: object) -> str:
    return " ".join(inert(str(text)).split())


def write(text: str) -> bool:
    """Print a result. False if the reader has gone away, which is no failure."""
    try:
        print(text, flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            say(text)  # the answer is not lost with the disk
            raise CopilotError(f"cannot write to stdout: {error.strerror}") from None
        return False
    return True


def write_json(value: object, *, pretty: bool = True) -> bool:
    return write(json.dumps(value, indent=2 if pretty and sys.stdout.isatty() else None))


def say(text: str) -> None:
    """Tell the operator, on stderr."""
    with suppress(OSError):
        print(inert(text), file=sys.stderr, flush=True)
