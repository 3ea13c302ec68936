"""How often the true cause of a recorded incident is ranked first, and in the top three.

    python benchmarks/suspects.py DIR [--misses] [--sensitivity]

DIR holds fixture folders and a cases.jsonl of set, fixtures, now, window_minutes and cause.
"""

import argparse
import json
from collections import defaultdict
from datetime import timedelta
from functools import cache
from pathlib import Path
from statistics import median

import anyio

from copilot.analysis import baseline, changes, signs, suspects
from copilot.backends.fixtures import open_fixtures
from copilot.clock import Clock, parse_time
from copilot.records import User
from copilot.tools.definition import Context
from copilot.tools.health import HealthInput, get_service_health

CONSTANTS = (
    *("SIGMAS", "GLARING", "RAREST_SPIKE", "BY_CHANCE", "FEWEST_REQUESTS", "BUSY_PERCENT"),
    *("HINT", "FAN_OUT", "TIMEOUT_MS", "QUIET_RATE", "HALF_LIFE_POINTS", "KEPT"),
)


@cache
def sources_in(folder):
    return open_fixtures(folder)[0]


async def ours(sources, now, minutes):
    args = HealthInput(service="*", window_minutes=minutes)
    finding = await get_service_health(User("benchmark"), args, Context(sources, Clock(now)))
    return [suspect["service"] for suspect in finding.data["suspects"]]


async def robust_z(sources, now, minutes):
    """The baseline: each service's largest deviation from its median, in median deviations."""
    names = [service.name for service in sources.catalogue.visible(User("benchmark"))]
    start = now - timedelta(minutes=minutes)
    scores = defaultdict(float)
    for series in (await sources.metrics.series(names, start - changes.HISTORY, now)).series:
        split = max(0, int((start - series.start).total_seconds() // series.step_seconds) + 1)
        before = [value for value in series.values[:split] if value is not None]
        during = [value for value in series.values[split:] if value is not None]
        if before and during:
            centre = median(before)
            spread = 1.4826 * median(abs(value - centre) for value in before)
            z = max(abs(value - centre) for value in during) / max(spread, centre / 100, 1e-3)
            scores[series.service] = max(scores[series.service], z)
    return sorted(scores, key=scores.get, reverse=True)


async def rankings(method, folder, cases):
    return [
        await method(sources_in(folder / c["fixtures"]), parse_time(c["now"]), c["window_minutes"])
        for c in cases
    ]


def score(pairs):
    hits = [sum(case["cause"] in ranking[:k] for case, ranking in pairs) for k in (1, 3)]
    return "  ".join(
        f"top {k}: {hit:2}/{len(pairs)} ({hit / len(pairs):4.0%})"
        for k, hit in zip((1, 3), hits, strict=True)
    )


async def sensitivity(folder, cases):
    """Move each constant by a quarter either way, one at a time."""
    tables = [*(vars(module) for module in (baseline, changes, signs, suspects)), signs.WEIGHTS]
    for name in [*CONSTANTS, *signs.WEIGHTS]:
        holders = [table for table in tables if name in table]
        chosen = holders[0][name]
        for factor in (0.75, 1.25, 1):
            for table in holders:
                table[name] = chosen * factor
            if factor != 1:
                pairs = list(zip(cases, await rankings(ours, folder, cases), strict=True))
                print(f"{name:18} x{factor}  {score(pairs)}")


async def main(options):
    lines = (options.folder / "cases.jsonl").read_text().splitlines()
    cases = [json.loads(line) for line in lines if line.strip()]
    for method in (robust_z, ours):
        pairs = list(zip(cases, await rankings(method, options.folder, cases), strict=True))
        print(f"{method.__name__:18} {score(pairs)}")
        for name in dict.fromkeys(case["set"] for case in cases):
            print(f"  {name:16} {score([pair for pair in pairs if pair[0]['set'] == name])}")
    for case, ranking in pairs if options.misses else ():
        if ranking[:1] != [case["cause"]]:
            print(case["fixtures"], case["now"], case["cause"], "ranked:", ranking[:4])
    if options.sensitivity:
        await sensitivity(options.folder, cases)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--misses", action="store_true", help="list the cases not ranked first")
    parser.add_argument("--sensitivity", action="store_true", help=sensitivity.__doc__)
    anyio.run(main, parser.parse_args())
