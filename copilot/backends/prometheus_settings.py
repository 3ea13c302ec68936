"""The `[metrics]` table of kind `prometheus`."""

import re
from dataclasses import replace
from typing import Any, Literal

from pydantic import Field, field_validator

from copilot.backends.http import Connection
from copilot.backends.prometheus_presets import CONVENTIONS, Convention
from copilot.backends.promql import LabelName, joined, matchers
from copilot.backends.settings import Selector
from copilot.clock import parse_span

_METRIC = r"[A-Za-z_:][\w:]*"


class Settings(Connection):
    preset: Literal["otel", "istio", "micrometer", "prometheus-client", "custom"] | None = None
    service_label: LabelName | None = None
    selector: Selector = ""
    requests: str | None = Field(None, pattern=f"^{_METRIC}$")
    buckets: str | None = Field(None, pattern=f"^{_METRIC}$")
    status_label: LabelName | None = None
    error_status: str | None = None
    rate_window: str = "150s"
    queries: dict[str, str] = Field(default_factory=dict)

    @field_validator("rate_window")
    @classmethod
    def _span(cls, text: str) -> str:
        parse_span(text)
        return text

    @property
    def only_queries(self) -> bool:
        """The user's queries replace a preset's, rather than adding to them."""
        traffic = self.queries.get("request_rate") or self.queries.get("error_rate")
        return bool(traffic) and self.preset in (None, "custom") and not self.requests

    def conventions(self) -> dict[str, Convention]:
        """The ones to look for, with the user's overrides. Without a preset, all of them."""
        if self.only_queries:
            chosen = {"custom": self._read_off_queries()}
        elif self.preset == "custom" or (self.requests and not self.preset):
            chosen = {"custom": CONVENTIONS["prometheus-client"]}
        else:
            chosen = {n: c for n, c in CONVENTIONS.items() if n.startswith(self.preset or "")}
        return {
            name: replace(convention, **self._overrides()) for name, convention in chosen.items()
        }

    def named_metrics(self) -> dict[str, str]:
        """The metrics that the user has said how to get, and the key that says so."""
        keys = {"latency_p95_ms": "buckets"} if self.buckets else {}
        return keys | {
            m: f"queries.{m}" for m in ("error_rate", "latency_p95_ms") if m in self.queries
        }

    def scope(self, convention: Convention) -> str:
        """The matchers that every query of this convention carries."""
        own = matchers(self.selector)
        return joined(own, "" if "reporter" in own else convention.reporter)

    def _overrides(self) -> dict[str, Any]:
        overrides = self.model_dump(
            include={"requests", "buckets", "error_status"}, exclude_none=True
        )
        if self.status_label:
            overrides["status_labels"] = (self.status_label,)
        if self.service_label:
            overrides["service_labels"] = (self.service_label,)
        if self.requests and self.requests.endswith("_count"):
            overrides.setdefault("buckets", self.requests.removesuffix("_count") + "_bucket")
        if "buckets" in overrides:
            in_ms = re.search("_(milliseconds|ms)_", overrides["buckets"])
            overrides["to_ms"] = 1 if in_ms else 1000
        return overrides

    def _read_off_queries(self) -> Convention:
        """Services are discovered from the metric and the label that the user's query names."""
        query = self.queries.get("request_rate") or self.queries["error_rate"]
        metric = re.search(rf"({_METRIC})\s*[{{\[]", query) or re.fullmatch(f"({_METRIC})", query)
        label = re.search(r"(\w+)\s*=\s*\"\$\{?service\b", query) or re.search(
            r"\bby\s*\(\s*(\w+)", query
        )
        convention = Convention(metric[1] if metric else "up", "", ())
        return replace(convention, service_labels=(label[1],)) if label else convention
