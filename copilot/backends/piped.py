"""Reads stdin without hanging silently, and without reading an endless stream for ever."""

import io
import os
import select
import time
from collections.abc import Callable
from typing import Any

from copilot.errors import UsageError

PEEK_BYTES = 1 << 20
SILENCE_SECONDS = 2.0
LULL_SECONDS = 0.25
MOST_SECONDS = 10.0
MOST_BYTES = 4 << 30
MOST_LINES = 20_000_000
_BULK_RATE = 2 << 20
"""Bytes a second. A stream this fast is a transfer that will end, and is given the time."""


class PipedInput(io.RawIOBase):
    """Reading stops after `size` bytes, MOST_LINES lines, or `seconds` of waiting for more.

    The wait for the first byte is not counted, nor is the time that parsing takes.
    """

    def __init__(
        self,
        fd: int = 0,
        *,
        on_wait: Callable[[], None],
        seconds: float = MOST_SECONDS,
        size: int = MOST_BYTES,
    ) -> None:
        self.ended = False
        """The peek held all of the input."""
        self.cut: str | None = None
        """Why reading stopped before the input did."""
        self._fd, self._on_wait, self._seconds, self._size = fd, on_wait, seconds, size
        self._peeked: bytes | None = None
        self._served = self._lines = 0
        self._has_warned = False
        self._waited = 0.0

    def peek(self) -> bytes:
        """The first megabyte, or all that came before the end or a lull. It is not used up."""
        if self._peeked is None:
            self._await_input(None)
            data, deadline = bytearray(), time.monotonic() + SILENCE_SECONDS
            while not self.ended and len(data) < PEEK_BYTES and time.monotonic() < deadline:
                if not self._ready(LULL_SECONDS):
                    break
                piece = self._take(PEEK_BYTES - len(data))
                self.ended = not piece
                data += piece
            self._peeked = bytes(data)
        return self._peeked

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        piece = self.peek()[self._served : self._served + len(buffer)] or self._more(len(buffer))
        buffer[: len(piece)] = piece
        self._served += len(piece)
        self._lines += piece.count(b"\n")
        return len(piece)

    def _more(self, size: int) -> bytes:
        if self.ended or self.cut:
            return b""
        started = time.monotonic()
        patience = self._seconds + self._served / _BULK_RATE - self._waited
        is_ready = patience > 0 and self._await_input(min(patience, self._seconds))
        self._waited += time.monotonic() - started
        if not is_ready:
            self.cut = f"stdin was still open after {self._seconds:g} s of waiting"
            return b""
        piece = self._take(size)
        if piece and (self._served >= self._size or self._lines >= MOST_LINES):
            self.cut = f"stdin went on past {self._size >> 20:,} MB or {MOST_LINES:,} lines"
            return b""
        return piece

    def _await_input(self, seconds: float | None) -> bool:
        if self._has_warned or (seconds is not None and seconds <= SILENCE_SECONDS):
            return self._ready(seconds)
        if self._ready(SILENCE_SECONDS):
            return True
        self._has_warned = True
        self._on_wait()
        return self._ready(None if seconds is None else seconds - SILENCE_SECONDS)

    def _ready(self, seconds: float | None) -> bool:
        return bool(select.select([self._fd], [], [], seconds)[0])

    def _take(self, size: int) -> bytes:
        try:
            return os.read(self._fd, size)
        except OSError as error:
            raise UsageError(f"cannot read stdin: {error.strerror}; use --no-stdin") from None
