"""Keeps a folder's search index between runs. Without a usable cache, search is only slower."""

import hashlib
import marshal
import os
import zlib
from array import array
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from copilot.analysis import runbook_index
from copilot.analysis.runbook_index import Index, Postings


def cached_index(file: Path, contents: Iterable[bytes], build: Callable[[], Index]) -> Index:
    """The saved index if the same code built it from these very bytes, else a new one."""
    code = sorted(Path(runbook_index.__file__).parent.glob("runbook_*.py"))
    digest = hashlib.sha1(usedforsecurity=False)
    for piece in (*map(Path.read_bytes, code), *contents):
        digest.update(piece)
        digest.update(b"\0")
    with suppress(OSError):
        saved = file.read_bytes()
        body = memoryview(saved)[digest.digest_size + 4 :]
        if saved.startswith(_seal(digest.digest(), body)):
            arrays = [array(kind, data) for kind, data in marshal.loads(body)]
            return Index(Postings(*arrays[:4]), Postings(*arrays[4:8]), arrays[8])
    index = build()
    columns = [*vars(index.topics).values(), *vars(index.pages).values(), index.page_of]
    data = marshal.dumps([(column.typecode, column.tobytes()) for column in columns])
    with suppress(OSError):
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(file, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as out:
            out.write(_seal(digest.digest(), data) + data)
    return index


def _seal(digest: bytes, body: bytes | memoryview) -> bytes:
    """The checksum catches a file that is damaged, or that another process is half way through."""
    return digest + zlib.crc32(body).to_bytes(4)
