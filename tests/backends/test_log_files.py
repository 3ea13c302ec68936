import gzip
import io
import os
import random
import threading
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest

from copilot.backends import log_text, piped
from copilot.backends.log_files import LogFiles
from copilot.backends.piped import PipedInput
from copilot.errors import BackendError, UsageError
from copilot.records import LogQuery

pytestmark = pytest.mark.anyio

START = datetime(2027, 1, 2, 14, tzinfo=UTC)
TEXT = b"2027-01-02T14:00:01Z INFO up\n2027-01-02T14:00:05Z ERROR pool 3 empty\n"


@pytest.fixture
async def opened():
    sources = []

    def open_logs(*paths, **options):
        sources.append(LogFiles(list(map(str, paths)), **options))
        sources[-1].load(lambda _: None)
        return sources[-1]

    yield open_logs
    for source in sources:
        await source.close()


@pytest.fixture
def pipe():
    reader, writer = os.pipe()
    with os.fdopen(reader, "rb", buffering=0) as out, os.fdopen(writer, "wb", buffering=0) as into:
        yield out, into


async def search(logs, **options):
    return await logs.search(
        LogQuery(logs.services[0], START, START + timedelta(hours=1), **options)
    )


def write(path, data):
    path.write_bytes(data)
    return path


async def test_folders_globs_and_gzip_are_read_once_each(tmp_path, opened):
    write(tmp_path / "api.log", TEXT)
    write(tmp_path / "api.log.1", gzip.compress(TEXT))
    logs = opened(tmp_path / "api.log*", tmp_path / "api.log")
    assert logs.services == ["api"]
    assert logs.span() == (START + timedelta(seconds=1), START + timedelta(seconds=5))
    assert (await search(logs)).total_events == (await search(opened(tmp_path))).total_events == 2


@pytest.mark.parametrize(
    "data",
    [
        b"\xef\xbb\xbf" + TEXT,
        TEXT.replace(b"\n", b"\r\n"),
        b"\n" + TEXT.replace(b"\n", b"\n \n"),
        TEXT.rstrip(),
        bytes(5000) + TEXT,
    ],
    ids=["bom", "crlf", "blank-lines", "no-last-break", "nuls-after-rotation"],
)
async def test_files_as_they_are_really_saved(tmp_path, opened, data):
    clean = await search(opened(write(tmp_path / "a", TEXT)), level="DEBUG")
    logs, out = opened(write(tmp_path / "b", data)), io.BytesIO()
    assert await search(logs, level="DEBUG") == clean
    logs.annotate(out)
    echoed = [line.split(b"\t", 1)[1] for line in out.getvalue().split(b"\n")[:-1]]
    assert echoed == data.removesuffix(b"\n").split(b"\n")


async def test_lines_that_end_with_cr_alone_and_no_break_spaces(tmp_path, opened):
    odd = TEXT.replace(b"\n", b"\r").replace(b" ", "\N{NO-BREAK SPACE}".encode())
    clean = await search(opened(write(tmp_path / "a", TEXT)))
    assert await search(opened(write(tmp_path / "b", odd))) == clean


async def test_what_cannot_be_read_is_refused_or_said(tmp_path, opened, monkeypatch):
    with pytest.raises(UsageError, match=r"nope\.log: no such file"):
        opened(tmp_path / "nope.log")
    with pytest.raises(UsageError, match="Mars/Olympus"):
        opened(tmp_path, timezone="Mars/Olympus")
    with pytest.raises(UsageError, match="core: not UTF-8 text"):
        opened(write(tmp_path / "core", random.Random(1).randbytes(4000)))
    write(tmp_path / "a.gz", gzip.compress(TEXT * 500)[:-20])
    report = await search(opened(tmp_path))
    assert report.total_events > 0
    assert "core" in report.gaps[0]
    assert "damaged" in report.gaps[1]
    monkeypatch.setattr(log_text, "LONGEST_LINE", 1 << 20)
    with pytest.raises(UsageError, match="a line is over 1 MB"):
        opened(write(tmp_path / "long", b"x" * (3 << 20)))


async def test_an_empty_file_is_empty(tmp_path, opened):
    logs = opened(write(tmp_path / "a", b""))
    assert (logs.span(), (await search(logs, terms=("x",))).covers) == (None, None)


async def test_a_large_file_may_be_rotated_but_not_rewritten(tmp_path, opened, monkeypatch):
    monkeypatch.setattr(log_text, "_KEPT_OPEN_FROM", 100)
    monkeypatch.setattr(log_text, "BLOCK_BYTES", 10_000)
    path = write(tmp_path / "a", TEXT * 5000)  # more than a file's read buffer holds
    logs, moved = opened(path), path.rename(tmp_path / "b")
    assert (await search(logs, terms=("POOL 3",))).total_events == 5000
    moved.write_bytes(b"")
    with pytest.raises(BackendError, match="truncated"):
        await search(logs, terms=("pool",))


async def test_a_fixture_line_without_a_service_is_named(tmp_path, opened):
    path = write(tmp_path / "logs.jsonl", b'{"service":"a","message":"x"}\n\n{"service":\n')
    with pytest.raises(UsageError, match="line 3"):
        opened(path, per_line_service=True)


async def test_peeking_uses_nothing_up(pipe, opened):
    pipe[1].write(gzip.compress(TEXT))
    pipe[1].close()
    stdin = PipedInput(pipe[0].fileno(), on_wait=pytest.fail)
    assert gzip.decompress(stdin.peek()) == TEXT
    assert stdin.ended
    logs = opened("-", stdin=stdin)
    report = await search(logs)
    assert (logs.services, report.total_events, report.notes) == (["stdin"], 1, ())


async def test_silence_is_said_and_an_open_stream_is_cut(pipe, opened, monkeypatch):
    monkeypatch.setattr(piped, "SILENCE_SECONDS", 0.05)
    monkeypatch.setattr(piped, "LULL_SECONDS", 0.01)
    stdin = PipedInput(pipe[0].fileno(), on_wait=lambda: pipe[1].write(TEXT), seconds=0.1)
    report = await search(opened("-", stdin=stdin))
    assert report.total_events == 1
    assert "still open after 0.1 s of waiting, so only its first 2 lines" in report.notes[0]


async def test_an_endless_stream_is_cut_at_its_size(pipe, opened):
    def flood():
        with suppress(BrokenPipeError):
            while True:
                pipe[1].write(TEXT * 50)

    writer = threading.Thread(target=flood)
    writer.start()
    try:
        stdin = PipedInput(pipe[0].fileno(), on_wait=lambda: None, size=2 << 20)
        report = await search(opened("-", stdin=stdin))
    finally:
        pipe[0].close()
        writer.join()
    assert "went on past 2 MB" in report.notes[0]
