"""Keeps a folder's search index between runs. Without a usable cache, search is only slower."""

import hashlib
import os
import struct
import zlib
from array import array
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

from snowballstemmer import english_stemmer  # type: ignore[import-untyped]

from copilot.analysis import runbook_index
from copilot.analysis.runbook_index import Index, Postings

_KINDS: tuple[Any, ...] = tuple("IIIfIIIfI")
"""The type of each column of an index, in the order in which they are saved."""
_HEADER = struct.Struct(f"{len(_KINDS)}I")


def cached_index(file: Path, contents: Iterable[bytes], build: Callable[[], Index]) -> Index:
    """The saved index if the same code built it from these very bytes, else a new one."""
    code = sorted(Path(runbook_index.__file__).parent.glob("runbook_*.py"))
    stemmer = Path(english_stemmer.__file__)
    source = b"\0".join([*map(Path.read_bytes, [stemmer, *code]), *contents])
    digest = hashlib.sha1(source, usedforsecurity=False).digest()
    with suppress(OSError):
        saved = file.read_bytes()
        body = memoryview(saved)[len(digest) + 4 :]
        if saved.startswith(_seal(digest, body)):
            return _unpack(body)
    index = build()
    packed = _pack(index)
    with suppress(OSError):
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(file, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as out:
            out.write(_seal(digest, packed) + packed)
    return index


def _seal(digest: bytes, body: bytes | memoryview) -> bytes:
    """The checksum catches a file that is damaged, or that another process is half way through."""
    return digest + zlib.crc32(body).to_bytes(4)


def _pack(index: Index) -> bytes:
    columns = [*vars(index.topics).values(), *vars(index.pages).values(), index.page_of]
    packed = [array(kind, column).tobytes() for kind, column in zip(_KINDS, columns, strict=True)]
    return _HEADER.pack(*map(len, packed)) + b"".join(packed)


def _unpack(body: memoryview) -> Index:
    """The columns are views of the file's bytes: nothing is parsed or copied."""
    edges = pairwise(accumulate(_HEADER.unpack_from(body), initial=_HEADER.size))
    columns: list[Any] = [body[a:b].cast(kind) for kind, (a, b) in zip(_KINDS, edges, strict=True)]
    return Index(Postings(*columns[:4]), Postings(*columns[4:8]), columns[8])
