"""What Prometheus's answers mean. To a wrong name it answers with nothing, as to no errors."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from copilot.backends.prometheus_presets import ERRORS, UNJUDGED
from copilot.records import MetricReport, Series

Values = list[float | None]


class Gathered:
    """The answers for one report, by service and metric."""

    def __init__(self) -> None:
        self.values: dict[str, dict[str, Values]] = defaultdict(dict)
        self.ceilings: dict[str, float] = {}
        self.failed: set[str] = set()
        self.gaps: list[str] = []
        """Those that concern every service."""
        self.own_gaps: dict[str, Sequence[str]] = {}
        """The others, each with the services that it is about."""

    def fail(self, metric: str, how: str) -> None:
        self.failed.add(metric)
        self.gaps.append(f"the query for {metric.lstrip('_')} {how}")

    def lack(self, what: str, services: Sequence[str], why: str) -> None:
        if services:
            more = f" and {len(services) - 3} more" if len(services) > 3 else ""
            self.own_gaps[f"{what} of {', '.join(services[:3])}{more} {why}"] = services

    def report(self, series: Sequence[Series]) -> MetricReport:
        concerned = None if self.gaps else frozenset().union(*self.own_gaps.values())
        return MetricReport(series, tuple(dict.fromkeys([*self.gaps, *self.own_gaps])), concerned)

    def work_out_error_rates(self) -> None:
        """With traffic, no error series means no errors, provided that requests have a status."""
        if {ERRORS, UNJUDGED} & self.failed:
            return
        blind = []
        for service, metrics in self.values.items():
            total = metrics.get("request_rate", [])
            if _sum(metrics.get(UNJUDGED, [])) > _sum(total) / 2:
                blind.append(service)
            elif total:
                errors = metrics.get(ERRORS, [None] * len(total))
                metrics["error_rate"] = [
                    min(1.0, (bad or 0) / every) if every else None
                    for bad, every in zip(errors, total, strict=True)
                ]
        self.lack("errors", blind, "are unknown; check status_label")

    def fill_error_rates(self) -> None:
        """The user's own ratio is empty while there is traffic but no error series."""
        for metrics in self.values.values():
            if total := metrics.get("request_rate"):
                rates = metrics.get("error_rate", [None] * len(total))
                metrics["error_rate"] = [
                    0.0 if rate is None and every else rate
                    for rate, every in zip(rates, total, strict=True)
                ]

    def note_missing(self, keys: Mapping[str, str]) -> None:
        """`keys` gives, for some metrics, the key of the config that says how to get them."""
        busy = [s for s, metrics in self.values.items() if _sum(metrics.get("request_rate", []))]
        for metric, key in keys.items():
            bare = [service for service in busy if metric not in self.values[service]]
            if metric not in self.failed:
                self.lack(metric, bare, f"is unknown: nothing matches {key}")

    def public(self, service: str) -> dict[str, Values]:
        return {m: values for m, values in sorted(self.values[service].items()) if m[:1] != "_"}


def _sum(values: Values) -> float:
    return sum(filter(None, values))
