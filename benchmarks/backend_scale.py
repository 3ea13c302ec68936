"""The tools against large real servers: a million log lines, and 300 services.

    python -m benchmarks.backend_scale [--lines N] [--services N]

Run it from the checkout. It starts its own OpenSearch and Prometheus on loopback and fills them
with made-up data. Each call goes through the executor, with its default limit of five seconds.
"""

import argparse
import os
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import anyio

from copilot.backends.registry import open_configured
from copilot.backends.settings import BackendSettings
from copilot.clock import Clock, iso
from copilot.records import User
from copilot.store.database import Store
from copilot.tools.builtin import TOOLS
from copilot.tools.definition import Context
from copilot.tools.executor import Executor
from tests.support import servers, telemetry, web

NOW = datetime(2026, 3, 1, 12, tzinfo=UTC)
RUNS = 3


async def call(tables, tool, args):
    """The result and its seconds, from new sources and an empty cache."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        places = {"origin": "benchmark", "base": folder, "cache": folder}
        sources = open_configured(BackendSettings(**tables), os.environ, now=NOW, **places)
        store = Store(folder / "store.db")
        executor = Executor(TOOLS, Context(sources, Clock(NOW)), store)
        for kind in sources.present():
            await executor.loader.load(kind)
        await executor.begin("benchmark")
        started = time.perf_counter()
        evidence = await executor.execute(tool, args, User("benchmark"))
        seconds = time.perf_counter() - started
        await sources.close()
        store.close()
    if evidence.partial:
        print("(partial) ", end="")
    return evidence.result, seconds


def search_logs(client, lines):
    tables = {"logs": {"kind": "opensearch", "url": str(client.base_url), "index": "haystack"}}
    window = {"service": "booking-api", "start": iso(NOW - timedelta(minutes=30)), "end": iso(NOW)}
    for pattern in (None, "certificate", "returned status 503"):
        for run in range(RUNS):
            client.post("/haystack/_cache/clear").raise_for_status()
            result, seconds = anyio.run(call, tables, "query_logs", {**window, "pattern": pattern})
            found = [(s["count"], s["trend"]) for s in result.get("signatures", ())]
            print(f"pattern {pattern!r}, run {run + 1}: {seconds:.2f} s", end="; ")
            print(
                result.get("error") or f"total {result['total_events']:,}; first {found[0]}",
                end="; ",
            )
            print(f"sum of {len(found)} signatures {sum(count for count, _ in found):,}")
    print(f"The window holds {lines:,} lines, of which 20 are the new error.")


def rank_services(count):
    with servers.prometheus(telemetry.fleet(count, NOW, minutes=420)) as url:
        args = {"service": "*", "window_minutes": 30}
        with web.relay(url) as relay:
            anyio.run(
                call,
                {"metrics": {"kind": "prometheus", "url": relay.url}},
                "get_service_health",
                args,
            )
        queries = sum(request.method == "POST" for request in relay.requests)
        print(f"{count} services: {queries} queries, {len(relay.requests) - queries} for discovery")
        for run in range(RUNS):
            tables = {"metrics": {"kind": "prometheus", "url": url}}
            result, seconds = anyio.run(call, tables, "get_service_health", args)
            suspects = result.get("error") or [s["service"] for s in result["suspects"]]
            print(
                f"run {run + 1}: {seconds:.2f} s; suspects {suspects}; broken: svc-{count // 2:03}"
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=1_000_000, help="0 skips OpenSearch")
    parser.add_argument("--services", type=int, default=300, help="0 skips Prometheus")
    options = parser.parse_args()
    if options.lines:
        with servers.opensearch() as client:
            telemetry.index(client, "haystack", telemetry.haystack(options.lines, NOW))
            search_logs(client, options.lines)
    if options.services:
        rank_services(options.services)


if __name__ == "__main__":
    main()
