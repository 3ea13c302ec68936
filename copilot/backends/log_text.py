"""Finds log files, reads them in blocks of whole lines, and keeps the text within reach."""

import glob
import gzip
import io
import os
import stat
import tempfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import IO

from copilot.errors import BackendError, UsageError

BLOCK_BYTES = 1 << 19
LONGEST_LINE = 8 << 20
_KEPT_OPEN_FROM = 8 << 20
"""A plain file of this size is read again in place. All other text is copied aside."""
_MOST_KEPT_OPEN = 100
_TEXT = bytes([*b"\a\b\t\n\v\f\r\x1b", *range(32, 256)])


class NotTextError(UsageError):
    """A file is not log text."""


def find_files(paths: Sequence[str]) -> list[Path]:
    """The files that these files, folders and globs name, each once."""
    found: dict[Path, Path] = {}
    for given in paths:
        path = Path(given).expanduser()
        matches = [path] if path.exists() else _glob(str(path))
        files = [file for match in matches for file in _files_in(match)]
        if not files:
            problem = "no files there" if matches else "no such file, folder or match"
            raise UsageError(f"{given}: {problem}; check the path of the logs")
        for file in files:
            found.setdefault(file.resolve(), file)
    return list(found.values())


def _glob(pattern: str) -> list[Path]:
    return sorted(map(Path, glob.glob(pattern, recursive=True)))  # noqa: PTH207 (it is absolute)


def _files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    inside = (file for file in sorted(path.rglob("*")) if file.is_file())
    return [f for f in inside if not any(part[0] == "." for part in f.relative_to(path).parts)]


class LogText:
    """Owns the open files and the private temporary file that blocks are fetched from again."""

    def __init__(self) -> None:
        self.gaps: list[str] = []
        self._files = ExitStack()
        self._kept_open = 0
        self._spool = self._files.enter_context(tempfile.SpooledTemporaryFile(_KEPT_OPEN_FROM))  # noqa: SIM115

    def close(self) -> None:
        self._files.close()

    def file_blocks(self, path: Path) -> Iterator[tuple[bytes, Callable[[], bytes]]]:
        with ExitStack() as opened:
            file = opened.enter_context(path.open("rb"))
            status = os.fstat(file.fileno())
            is_large = stat.S_ISREG(status.st_mode) and status.st_size >= _KEPT_OPEN_FROM
            if not is_large or _is_gzip(file) or self._kept_open >= _MOST_KEPT_OPEN:
                yield from self.stream_blocks(str(path), file)
                return
            self._kept_open += 1
            self._files.push(opened.pop_all())
            offset = 0
            for text in self._blocks(str(path), file):
                yield text, partial(_fetch, str(path), file, offset, len(text), hash(text[:256]))
                offset += len(text)

    def stream_blocks(
        self, name: str, stream: io.BufferedReader
    ) -> Iterator[tuple[bytes, Callable[[], bytes]]]:
        source = gzip.GzipFile(fileobj=stream) if _is_gzip(stream) else stream
        for text in self._blocks(name, source):
            try:
                offset = self._spool.seek(0, os.SEEK_END)
                self._spool.write(text)
            except OSError as error:
                problem = f"cannot keep a temporary copy: {error.strerror}; set TMPDIR"
                raise UsageError(f"{name}: {problem}") from None
            yield text, partial(_fetch, name, self._spool, offset, len(text), hash(text[:256]))

    def _blocks(self, name: str, stream: io.BufferedIOBase) -> Iterator[bytes]:
        is_first = True
        while text := self._read_block(name, stream):
            if is_first and _is_binary(text):
                raise NotTextError(f"{name}: not UTF-8 text or gzip; convert or unpack it first")
            if len(text) > LONGEST_LINE and not text.endswith(b"\n"):
                raise UsageError(f"{name}: a line is over {LONGEST_LINE >> 20} MB; is this a log?")
            if is_first and b"\n" not in text:  # Its lines may end with CR alone.
                text = text.replace(b"\r", b"\n")
            is_first = False
            yield _ended(text)
            if not text.endswith(b"\n"):
                return  # What a writer adds now would continue this line.

    def _read_block(self, name: str, stream: io.BufferedIOBase) -> bytes:
        pieces, size = [], 0
        try:
            while size < BLOCK_BYTES and (piece := stream.read1(BLOCK_BYTES)):
                pieces.append(piece)
                size += len(piece)
            pieces.append(stream.readline(LONGEST_LINE))
        except (EOFError, zlib.error, gzip.BadGzipFile):
            gap = f"{name} is a damaged or unfinished gzip file; only its start was read."
            if gap not in self.gaps:
                self.gaps.append(gap)
        return b"".join(pieces)


def _is_gzip(stream: io.BufferedReader) -> bool:
    return stream.peek(2).startswith(b"\x1f\x8b")


def _is_binary(text: bytes) -> bool:
    """A crash or a rotation can leave a run of NULs in a real log, so those are not counted."""
    start = text[:16384].replace(bytes(16), b"")
    return len(start.translate(None, _TEXT)) > max(len(start) // 20, 15) or not text.strip(b"\0")


def _ended(text: bytes) -> bytes:
    return text if text.endswith(b"\n") else text + b"\n"


def _fetch(name: str, file: IO[bytes], offset: int, size: int, mark: int) -> bytes:
    file.seek(offset)
    # The last byte is a line break, or was made one.
    text = file.read(size - 1) + b"\n"
    if len(text) != size or hash(text[:256]) != mark:
        raise BackendError(f"{name} was truncated or rewritten after it was read; run again")
    return text
