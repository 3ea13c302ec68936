"""Which fields of an index hold what. A misspelt field finds nothing, so each one is looked up."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from copilot.errors import BackendError
from copilot.records import Json

# The names that Beats, Logstash, Fluent Bit, Vector and OpenTelemetry's exporters write.
USUAL = {
    "time": "@timestamp timestamp time ts Timestamp",
    "service": (
        "service service.name service_name serviceName resource.service.name "
        "resource.attributes.service.name resource.attributes.service@name Resource.service.name "
        "app application app_name kubernetes.labels.app kubernetes.labels.app_kubernetes_io/name "
        "kubernetes.labels.app.kubernetes.io/name kubernetes.pod_labels.app "
        "kubernetes.container_name kubernetes.container.name container.name container_name"
    ),
    "level": (
        "level log.level severity severity.text severity_text severityText SeverityText levelname "
        "log_level loglevel lvl log_processed.level json.level severity_number severityNumber"
    ),
    "message": "message msg log_processed.message log_processed.msg body Body log event.original",
    "detail": (
        "error err error.message err.message exception exception.message error.stack_trace "
        "err.stack stack_trace stacktrace stack exc_info attributes.exception.stacktrace"
    ),
}
_DATES = {"date", "date_nanos"}
_TEXTS = {"text", "match_only_text"}
_KEYWORDS = {"keyword", "constant_keyword", "wildcard"}
_EXACT = _KEYWORDS | {"long", "integer", "short", "byte"}
_TYPES = {"time": _DATES, "service": _TEXTS | _EXACT, "level": _TEXTS | _EXACT}
_TWINS = (".keyword", ".raw")


@dataclass(frozen=True)
class Fields:
    """The answer of `_field_caps`, and the names that the config chose."""

    where: str
    capabilities: Mapping[str, Mapping[str, Json]]
    chosen: Mapping[str, str | None]

    def holding(self, role: str, *, needed: bool = True) -> list[str]:
        """The fields of this role that exist, best first."""
        own = self.chosen.get(role)
        names = [plain(own)] if own else USUAL[role].split()
        types = _TYPES.get(role, _TEXTS | _KEYWORDS)
        found = [name for name in names if self._types(name) & types]
        if not found and (own or needed):
            kind = "date field" if role == "time" else "field"
            problem = f"has no {kind} {own!r}; check" if own else f"has no usual {role} field; set"
            raise BackendError(f"{self.where} {problem} {role}_field")
        return found

    def is_text(self, name: str) -> bool:
        return bool(self._types(name) & _TEXTS)

    def is_string(self, name: str) -> bool:
        return self._types(name) <= _TEXTS | _KEYWORDS

    def exact(self, name: str) -> str | None:
        """The field or its twin, whichever holds whole values in every index that has it."""
        whole = (n for n in with_twins(name) if self._types(n) and self._types(n) <= _EXACT)
        return next(whole, None)

    def equals(self, name: str, values: Sequence[str]) -> list[Json]:
        """Clauses for whole values. A match on text would find `api` in `edi-api`."""
        clauses: list[Json] = []
        for field in with_twins(plain(name)):
            for kind, facts in self.capabilities.get(field, {}).items():
                usable = [v for v in values if kind in _KEYWORDS or v.isdecimal()]
                if kind in _EXACT and usable:
                    only = [{"terms": {"_index": facts["indices"]}}] if "indices" in facts else []
                    clauses.append({"bool": {"filter": [{"terms": {field: usable}}, *only]}})
        return clauses

    def _types(self, name: str) -> set[str]:
        return {k for k, facts in self.capabilities.get(name, {}).items() if facts["searchable"]}


def plain(name: str) -> str:
    return name.removesuffix(".keyword")


def with_twins(name: str) -> list[str]:
    return [name, *(name + twin for twin in _TWINS)]


def values_at(document: Any, path: str) -> Iterator[Any]:
    """A dotted name may be nested, flat or a mix, and any step may be a list."""
    if isinstance(document, list):
        for item in document:
            yield from values_at(item, path)
    elif not isinstance(document, dict):
        if not path and document not in (None, ""):
            yield document
    else:
        for key, item in document.items():
            if path == key or path.startswith(f"{key}."):
                yield from values_at(item, path[len(key) + 1 :])
