"""Reads stdin without hanging silently, and without reading an endless stream for ever."""

import io
import os
import select
import stat
import time
from collections.abc import Callable
from typing import Any

from copilot.errors import UsageError

PEEK_BYTES = 1 << 20
SILENCE_SECONDS = 2.0
LULL_SECONDS = 0.25
MOST_SECONDS = 10.0
MOST_BYTES = 2 << 30


class PipedInput(io.RawIOBase):
    """A pipe is cut once it has kept us waiting `seconds` in all since its first byte, or at `size`.

    Only waiting counts, so a large finite stream is read whole however long the parsing takes.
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
        self._served = 0
        self._waited = 0.0

    def peek(self) -> bytes:
        """The first megabyte, or all that came before the end or a lull. It is not used up."""
        if self._peeked is None:
            if not self._ready(SILENCE_SECONDS):
                self._on_wait()
                self._ready(None)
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
        return len(piece)

    def _more(self, size: int) -> bytes:
        if self.ended or self.cut:
            return b""
        started = time.monotonic()
        is_ready = self._waited < self._seconds and self._ready(self._seconds - self._waited)
        self._waited += time.monotonic() - started
        if not is_ready:
            self.cut = f"stdin was still open after {self._seconds:g} s of waiting"
        elif self._served >= self._size and not stat.S_ISREG(os.fstat(self._fd).st_mode):
            self.cut = f"stdin went on past {self._size >> 20:,} MB" if self._take(1) else None
        else:
            return self._take(size)
        return b""

    def _ready(self, seconds: float | None) -> bool:
        return bool(select.select([self._fd], [], [], seconds)[0])

    def _take(self, size: int) -> bytes:
        try:
            return os.read(self._fd, size)
        except OSError as error:
            raise UsageError(f"cannot read stdin: {error.strerror}; use --no-stdin") from None
