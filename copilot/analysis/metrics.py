"""What a metric's name says about how to judge it and how to write its values."""

import math
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

Kind = Literal["errors", "latency", "outbound", "saturation", "traffic", "other"]

ERROR_LIMIT = 0.05
LATENCY_LIMIT_MS = 5000.0
SATURATION_LIMIT = 90.0
KNOWN = {
    "error_rate": "error rate",
    "latency_p95_ms": "p95 latency",
    "request_rate": "traffic",
    "cpu_percent": "CPU",
    "memory_percent": "memory",
}


@dataclass(frozen=True)
class Metric:
    name: str
    kind: Kind
    unit: str
    floor: float | None
    """Well above it, changes count as ratios; below it, as differences. None: from the data."""
    least: float
    """The smallest change worth reporting, roughly as the logarithm of a ratio."""
    limit: float | None = None
    """A level that is bad however usual it has become."""

    @property
    def label(self) -> str:
        return KNOWN.get(self.name, self.name)

    @property
    def directions(self) -> tuple[int, ...]:
        return (-1, 1) if self.kind in ("traffic", "other") else (1,)

    def show(self, value: float) -> str:
        if self.unit == "fraction":
            return f"{figure(value * 100)}%"
        suffix = {"percent": "%", "ms": " ms", "seconds": " s", "per second": "/s"}
        return f"{figure(value)}{suffix.get(self.unit, '')}"


def figure(value: float) -> float:
    """Three significant digits, or the whole number."""
    short = round(value) if abs(value) >= 100 else float(f"{round(value, 4):.3g}")
    return int(short) if short == int(short) else short


@lru_cache(maxsize=1024)
def metric_named(name: str) -> Metric:
    words = set(re.split(r"[^a-z0-9]+", name.lower()))
    outbound = words & {"outbound", "upstream", "downstream", "dependency"}
    if name == "request_rate":
        return Metric(name, "traffic", "per second", 0.1, math.log(2))
    if name == "error_rate":
        return Metric(name, "errors", "fraction", 0.01, math.log(2), ERROR_LIMIT)
    if words & {"latency", "duration"} and words & {"ms", "seconds"}:
        unit, floor = ("ms", 10.0) if "ms" in words else ("seconds", 0.01)
        limit = LATENCY_LIMIT_MS if name == "latency_p95_ms" else None
        return Metric(
            name, "outbound" if outbound else "latency", unit, floor, math.log(1.5), limit
        )
    if not words & {"percent", "pct"}:
        return Metric(name, "other", "as reported", None, math.log(2))
    resource = words & {"cpu", "memory", "mem", "heap", "disk", "pool", "connections", "saturation"}
    if resource and not words & {"free", "idle", "available", "hit"}:
        return Metric(name, "saturation", "percent", 100.0, 0.15, SATURATION_LIMIT)
    return Metric(name, "other", "percent", 1.0, math.log(1.5))
