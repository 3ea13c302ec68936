"""What Prometheus's answers mean. To a wrong name it answers with nothing, as to no errors."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from copilot.backends.prometheus_presets import ERRORS, UNJUDGED

Values = list[float | None]


class Gathered:
    """The answers for one report, by service and metric."""

    def __init__(self) -> None:
        self.values: dict[str, dict[str, Values]] = defaultdict(dict)
        self.ceilings: dict[str, float] = {}
        self.failed: set[str] = set()
        self.gaps: list[str] = []

    def fail(self, metric: str, how: str) -> None:
        self.failed.add(metric)
        self.gaps.append(f"the query for {metric.lstrip('_')} {how}")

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
        if blind:
            self.gaps.append(f"errors of {some(blind)} are unknown; check status_label")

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
            if bare and metric not in self.failed:
                self.gaps.append(f"{metric} of {some(bare)} is unknown: nothing matches {key}")

    def public(self, service: str) -> dict[str, Values]:
        return {m: values for m, values in sorted(self.values[service].items()) if m[:1] != "_"}


def some(services: Sequence[str]) -> str:
    more = len(services) - 3
    return ", ".join(services[:3]) + (f" and {more} more" if more > 0 else "")


def _sum(values: Values) -> float:
    return sum(filter(None, values))
