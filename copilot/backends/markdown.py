"""Runbooks written in Markdown: a list of them, or a folder."""

import os
import zlib
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from copilot.analysis.runbook_excerpts import excerpt
from copilot.analysis.runbook_index import Index, build_index, rank, worth_showing
from copilot.analysis.runbook_pages import TOPIC_CHARS, read_runbook
from copilot.errors import UsageError
from copilot.records import Progress, Runbook, RunbookHit

SUFFIXES = (".md", ".markdown", ".mdx")
MAX_BYTES = 100_000_000
RESULT_CHARS = 7000
"""What all the hits of a search share, so that k of them fit in a tool's result."""


class _Shelf:
    """Searches the runbooks that a subclass loads."""

    label: str
    _loaded: tuple[Index, Callable[[int], Runbook]] | None = None

    def _open(self, progress: Progress) -> tuple[Index, Callable[[int], Runbook]]:
        """The index, and how to get a runbook by its number in it."""
        raise NotImplementedError

    def load(self, progress: Progress) -> None:
        self._loaded = self._open(progress)

    async def close(self) -> None:
        self._loaded = None

    async def search(
        self, query: str, service: str | None, k: int, visible: Callable[[Runbook], bool]
    ) -> Sequence[RunbookHit]:
        index, runbook_at = self._loaded = self._loaded or self._open(lambda _: None)
        allowed = (m for m in rank(index, query, service) if visible(runbook_at(m.page)))
        # The same ten are judged whatever k is, so that a smaller k never finds less at the top.
        chosen = worth_showing(list(islice(allowed, max(k, 10))))[:k]
        hits: list[RunbookHit] = []
        left = RESULT_CHARS
        for match in chosen:
            room = min(TOPIC_CHARS, left // (len(chosen) - len(hits))) if hits else TOPIC_CHARS
            hits.append(hit := excerpt(runbook_at(match.page), match.topic, query, room))
            left -= len(hit.source + hit.title_path + hit.text)
        return hits


class RunbookLibrary(_Shelf):
    """Runbooks that `read` gives when they are first needed."""

    def __init__(self, label: str, read: Callable[[], Sequence[Runbook]]) -> None:
        self.label = label
        self._read = read

    def _open(self, progress: Progress) -> tuple[Index, Callable[[int], Runbook]]:
        runbooks = self._read()
        return build_index(runbooks), runbooks.__getitem__


class MarkdownRunbooks(_Shelf):
    """A folder of Markdown at any depth, or one file. Its index is kept in the cache folder."""

    def __init__(self, path: Path, cache: Path | None = None) -> None:
        self.label = str(path)
        self._path = path
        self._cache = cache

    def _open(self, progress: Progress) -> tuple[Index, Callable[[int], Runbook]]:
        from platformdirs import user_cache_path

        from copilot.backends.runbook_cache import cached_index

        files = self._read_files()

        def runbook_at(number: int) -> Runbook:
            name, data = files[number]
            return read_runbook(*(raw.decode("utf-8-sig", "replace") for raw in (name, data)))

        def build() -> Index:
            progress(f"indexing {len(files)} runbooks")
            return build_index(map(runbook_at, range(len(files))))

        folder = self._cache or user_cache_path("incident-copilot")
        file = folder / f"runbooks-{zlib.crc32(os.fsencode(self._path.resolve())):08x}.index"
        return cached_index(file, (raw for pair in files for raw in pair), build), runbook_at

    def _read_files(self) -> list[tuple[bytes, bytes]]:
        files = []
        left = MAX_BYTES
        try:
            single = [(self._path.name, str(self._path))] if self._path.is_file() else None
            for name, path in single or sorted(_markdown_files(str(self._path))):
                data = _read(path, left)
                if data is None:
                    raise UsageError(f"{self._path}: over {MAX_BYTES // 10**6} MB of runbooks")
                files.append((os.fsencode(name), data))
                left -= len(data)
        except OSError as error:
            raise UsageError(f"cannot read runbooks: {error.filename}: {error.strerror}") from None
        if not files:
            raise UsageError(f"{self._path}: no runbooks ({', '.join(SUFFIXES)}) in this folder")
        return files


def _read(path: str, limit: int) -> bytes | None:
    """None if it is too large. Over thousands of files, file objects take twice as long."""
    descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
    try:
        size = os.fstat(descriptor).st_size
        return os.read(descriptor, size) if size <= limit else None
    finally:
        os.close(descriptor)


def _markdown_files(folder: str, prefix: str = "") -> Iterator[tuple[str, str]]:
    """Each file's name under the folder, and its path."""
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith(".") or entry.name == "node_modules":
                continue
            if entry.is_dir(follow_symlinks=False):
                yield from _markdown_files(entry.path, f"{prefix}{entry.name}/")
            elif entry.name.lower().endswith(SUFFIXES) and entry.is_file():
                # A link in a cloned folder must not pass a key file off as a runbook.
                target = os.path.realpath(entry) if entry.is_symlink() else entry.name
                if target.lower().endswith(SUFFIXES):
                    yield prefix + entry.name, entry.path
