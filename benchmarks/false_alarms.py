"""How often a steady, noisy service is called degraded, and how often a real fault is missed.

    python benchmarks/false_alarms.py [--checks N]

The series are generated from fixed seeds. The baseline alarms when any point of the window is three
standard deviations above the mean of the history.
"""

import argparse
import math
import random
from datetime import UTC, datetime, timedelta
from statistics import fmean, pstdev

from copilot.analysis.health import assess
from copilot.records import MetricReport, Series

NOW = datetime(2026, 3, 4, 12, tzinfo=UTC)
WINDOWS = (5, 15, 30, 60, 240)


def gaussian(rng, count):
    return [max(0.01, rng.gauss(1, 0.15)) for _ in range(count)]


def skewed(rng, count):
    return [rng.lognormvariate(0, 0.4) for _ in range(count)]


def spiky(rng, count):
    return [v * (rng.uniform(2, 10) if rng.random() < 0.03 else 1) for v in gaussian(rng, count)]


def wandering(rng, count):
    level, values = 0.0, []
    for _ in range(count):
        level = 0.9 * level + rng.gauss(0, 0.1)
        values.append(math.exp(level))
    return values


def daily(rng, count):
    phase = rng.uniform(0, math.tau)
    cycle = [1 + 0.5 * math.sin(phase + math.tau * i / 1440) for i in range(count)]
    return [level * rng.gauss(1, 0.05) for level in cycle]


def gappy(rng, count):
    return [None if rng.random() < 0.2 else value for value in skewed(rng, count)]


def steady(rng, noise, count):
    usual = {
        "error_rate": rng.choice((0.001, 0.005, 0.01)),
        "latency_p95_ms": rng.choice((8, 120, 600)),
        "request_rate": rng.choice((2, 40, 900)),
        "cpu_percent": rng.choice((10, 30, 50)),
        "memory_percent": 40,
    }
    metrics = {name: [v and v * level for v in noise(rng, count)] for name, level in usual.items()}
    for name in ("cpu_percent", "memory_percent"):
        metrics[name] = [value and min(value, 100) for value in metrics[name]]
    return metrics


def quiet(rng, count):
    """A few requests a minute, one in a hundred of which fails."""
    requests = [sum(rng.random() < 0.1 for _ in range(40)) for _ in range(count)]
    return {
        "request_rate": [n / 60 for n in requests],
        "error_rate": [
            fmean(rng.random() < 0.01 for _ in range(n)) if n else None for n in requests
        ],
        "latency_p95_ms": [100 * rng.lognormvariate(0, 0.6) if n else None for n in requests],
    }


def break_it(rng, metrics):
    """For the last ten minutes, five times the latency or 15% more errors."""
    name, factor, added = rng.choice((("latency_p95_ms", 5, 0), ("error_rate", 1, 0.15)))
    tail = [None if v is None else v * factor + added for v in metrics[name][-10:]]
    return {**metrics, name: metrics[name][:-10] + tail}


def ours(metrics, minutes):
    series = [
        Series("service", name, NOW - timedelta(minutes=len(values) - 1), 60, values)
        for name, values in metrics.items()
    ]
    health = assess(["service"], MetricReport(series), NOW, timedelta(minutes=minutes))["service"]
    return health.status in ("degraded", "down")


def three_sigma(metrics, minutes):
    for values in metrics.values():
        before = [value for value in values[:-minutes] if value is not None]
        limit = fmean(before) + 3 * pstdev(before)
        if any(value is not None and value > limit for value in values[-minutes:]):
            return True
    return False


def main(checks):
    print(f"{'':10} {'false alarms':>22} {'faults found':>22}")
    print(f"{'noise':10}" + f" {'ours':>10} {'3 sigma':>11}" * 2)
    for noise in (gaussian, skewed, spiky, wandering, daily, gappy, quiet):
        rng, alarms = random.Random(noise.__name__), []
        for _ in range(checks):
            minutes = rng.choice(WINDOWS)
            count = minutes + rng.choice((60, 360))
            fine = quiet(rng, count) if noise is quiet else steady(rng, noise, count)
            cases = (fine, break_it(rng, fine))
            alarms.append([method(c, minutes) for c in cases for method in (ours, three_sigma)])
        shares = [fmean(column) for column in zip(*alarms, strict=True)]
        print("{:10} {:10.1%} {:11.1%} {:10.1%} {:11.1%}".format(noise.__name__, *shares))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--checks", type=int, default=500, help="for each kind of noise")
    main(parser.parse_args().checks)
