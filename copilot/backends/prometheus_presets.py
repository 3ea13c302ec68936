"""How each kind of instrumentation names its metrics, and the queries that follow from that.

In a query, `$selector` stands for the matchers that pick some services, `$label` for the label
that tells them apart, `$window` for a range and `$seconds` for its length.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from copilot.backends.promql import quote

# Parts from which the client works out the error rate, so that no series is not read as no errors.
ERRORS, UNJUDGED = "_errors", "_unjudged"

_PROCESS = {
    "cpu_cores": "avg by ($label) (rate(process_cpu_seconds_total{$selector}[$window]))",
    "memory_mb": (
        "avg by ($label) (last_over_time(process_resident_memory_bytes{$selector}[$window])) / 1e6"
    ),
}


def _jvm(cpu: str, used: str, limit: str, heap: str) -> dict[str, str]:
    def total(metric: str) -> str:
        return f"sum by ($label) (last_over_time({metric}{{$selector,{heap}}}[$window]) > 0)"

    return {
        "cpu_percent": f"100 * avg by ($label) (last_over_time({cpu}{{$selector}}[$window]))",
        "memory_percent": f"100 * {total(used)} / {total(limit)}",
        **_PROCESS,
    }


@dataclass(frozen=True)
class Convention:
    requests: str
    buckets: str
    status_labels: tuple[str, ...]
    to_ms: float = 1000
    service_labels: tuple[str, ...] = ("service_name", "service", "app", "exported_job", "job")
    """A series belongs to the first of these that it has."""
    error_status: str = "5.."
    other_errors: tuple[str, ...] = ()
    failure_label: str | None = None
    """Marks a request that failed before it had a status."""
    reporter: str = ""
    caller_label: str | None = None
    saturation: Mapping[str, str] = field(default_factory=lambda: _PROCESS)

    def queries(self) -> dict[str, str]:
        labels = self.status_labels
        errors = [*(f"{label}=~{quote(self.error_status)}" for label in labels), *self.other_errors]
        no_status = '!~"[0-5]..|0"' if self.error_status == "5.." else '=""'
        unjudged = ",".join(label + no_status for label in labels)
        if self.failure_label:
            errors.append(f'{labels[0]}="",{self.failure_label}!=""')
            unjudged += f',{self.failure_label}=""'
        buckets = f"sum by ($label, le) ({_rate(self.buckets)})"
        return {
            "request_rate": f"sum by ($label) ({self._counted('')})",
            ERRORS: f"sum by ($label) ({' or '.join(self._counted(f',{e}') for e in errors)})",
            UNJUDGED: f"sum by ($label) ({_rate(self.requests, f',{unjudged}')})",
            "latency_p95_ms": f"{self.to_ms} * histogram_quantile(0.95, {buckets})",
            "latency_mean_ms": self._mean_without_buckets(),
            **self.saturation,
        }

    def bounds(self) -> str:
        return f"count by ($label, le) (last_over_time({self.buckets}{{$selector}}[$window]))"

    def _counted(self, more: str) -> str:
        """A rate that sees a counter born at 50, which `rate` reads as 0.

        A series is taken as newborn only if its process was already reporting others.
        """
        these, every = f"{self.requests}{{$selector{more}}}", f"{self.requests}{{$selector}}"
        born = f"last_over_time({these}[$window]) unless {these} offset $window"
        running = f"on (job, instance, $label) {every} offset $window"
        return f"(({born}) and {running}) / $seconds or {_rate(self.requests, more)}"

    def _mean_without_buckets(self) -> str:
        stem = self.buckets.removesuffix("_bucket")
        spent, count = (f"sum by ($label) ({_rate(stem + end)})" for end in ("_sum", "_count"))
        bucketed = f'{self.buckets}{{$selector,le="+Inf"}}'
        return f"{self.to_ms} * {spent} / {count} unless on ($label) {bucketed}"


def _rate(metric: str, more: str = "") -> str:
    return f"rate({metric}{{$selector{more}}}[$window])"


_OTEL_SATURATION = _jvm(
    "jvm_cpu_recent_utilization_ratio",
    "jvm_memory_used_bytes",
    "jvm_memory_limit_bytes",
    'jvm_memory_type="heap"',
)

# A preset is every convention whose name starts with it.
CONVENTIONS = {
    "otel": Convention(
        "http_server_request_duration_seconds_count",
        "http_server_request_duration_seconds_bucket",
        ("http_response_status_code",),
        failure_label="error_type",
        saturation=_OTEL_SATURATION,
    ),
    "otel-older": Convention(
        "http_server_duration_milliseconds_count",
        "http_server_duration_milliseconds_bucket",
        ("http_status_code",),
        to_ms=1,
        saturation=_OTEL_SATURATION,
    ),
    "istio": Convention(
        "istio_requests_total",
        "istio_request_duration_milliseconds_bucket",
        ("response_code",),
        to_ms=1,
        service_labels=("destination_canonical_service", "destination_workload"),
        # gRPC fails with HTTP 200. These are the codes that blame the server.
        other_errors=('grpc_response_status=~"2|4|12|13|14|15"',),
        reporter='reporter="destination"',
        caller_label="source_canonical_service",
        saturation={},
    ),
    "micrometer": Convention(
        "http_server_requests_seconds_count",
        "http_server_requests_seconds_bucket",
        ("status",),
        service_labels=("application", "service_name", "service", "app", "job"),
        saturation=_jvm(
            "process_cpu_usage", "jvm_memory_used_bytes", "jvm_memory_max_bytes", 'area="heap"'
        ),
    ),
    "prometheus-client": Convention(
        "http_requests_total",
        "http_request_duration_seconds_bucket",
        ("status", "code", "status_code", "http_status"),
    ),
}
