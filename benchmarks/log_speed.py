"""Whole-process time and memory of `copilot logs`, against drain3 on the same lines.

    python benchmarks/log_speed.py --peer-python PYTHON_WITH_DRAIN3 [--loghub FOLDER] [--scale]

drain3 only groups. copilot also reads times and levels, joins traces and answers a query.
"""

import argparse
import asyncio
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from log_lines import generated, repeated

PEER_LIMIT_SECONDS = 60


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    finished: bool


def measure(*command: str | Path, limit: float = 600) -> Run:
    started = time.perf_counter()
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet) as process:
        timer = threading.Timer(limit, process.kill)
        timer.start()
        _, status, usage = os.wait4(process.pid, 0)
        timer.cancel()
    seconds = time.perf_counter() - started
    if status and seconds < limit:
        sys.exit(f"failed: {' '.join(map(str, command))}")
    return Run(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, not status)


def ours(log: Path, runs: int = 3) -> Run:
    copilot = Path(sys.executable).with_name("copilot")
    return min(measure(copilot, "logs", "--logs", log, "--level", "ALL") for _ in range(runs))


def write(log: Path, lines: Iterator[str], count: int) -> None:
    with log.open("w", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in islice(lines, count))


def compare(name: str, log: Path, peer_python: str) -> Run:
    mine = ours(log)
    peer = measure(
        peer_python, Path(__file__).with_name("log_peer.py"), log, limit=PEER_LIMIT_SECONDS
    )
    over = "" if peer.finished else "over "
    print(
        f"| {name} | {log.stat().st_size / 1e6:.0f} MB | {mine.seconds:.2f} s "
        f"| {mine.megabytes:.0f} MB | {over}{peer.seconds:.1f} s "
        f"| {over}{peer.seconds / mine.seconds:.1f}x "
        f"| {over}{peer.cpu_seconds / mine.cpu_seconds:.1f}x |",
        flush=True,
    )
    return mine


async def later_queries(log: Path) -> None:
    from copilot.backends.log_files import LogFiles
    from copilot.records import LogQuery
    from copilot.redaction import Redactor

    logs = LogFiles([str(log)], service="app")
    start, end = logs.span()
    for terms in ((), ("refused",), ("request", "user")):
        started = time.perf_counter()
        report = await logs.search(LogQuery("app", start, end, "DEBUG", terms, Redactor().text))
        took = time.perf_counter() - started
        print(f"A later query for {list(terms)}: {took:.2f} s, {report.total_events:,} events")
    await logs.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", default=sys.executable, help="has drain3==0.9.11")
    parser.add_argument("--loghub", type=Path, help="a folder of Loghub's X.log files")
    parser.add_argument("--lines", type=int, default=1_000_000)
    parser.add_argument("--scale", action="store_true", help="also time ten times the lines")
    options = parser.parse_args()
    cases = {"JSON": generated("json")}
    if options.loghub:
        cases["Loghub, fresh numbers"] = repeated(options.loghub)
    cases["Text"] = generated("text")
    print(
        "| Lines | Size | copilot | Memory | drain3 | Faster | By CPU time |\n" + "|---" * 7 + "|"
    )
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "app.log"
        for name, lines in cases.items():
            write(log, lines, options.lines)
            text = compare(name, log, options.peer_python)
        if options.scale:
            write(log, generated("text"), options.lines * 10)
            large = ours(log, runs=1)
            times, peak = large.seconds / text.seconds, large.megabytes
            print(f"\nText, ten times: {large.seconds:.1f} s ({times:.1f}x), {peak:.0f} MB")
        asyncio.run(later_queries(log))


if __name__ == "__main__":
    main()
