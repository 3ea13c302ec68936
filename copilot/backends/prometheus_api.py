"""Prometheus's HTTP API, and finding the services behind it."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from datetime import timedelta
from typing import Any

from copilot.backends.discovery import Found
from copilot.backends.http import HttpSource
from copilot.backends.prometheus_presets import CONVENTIONS, Convention
from copilot.backends.prometheus_settings import Settings
from copilot.backends.promql import any_of, joined, matchers, quote
from copilot.backends.settings import Site
from copilot.backends.together import each
from copilot.errors import BackendError, TransientBackendError

# Long enough that a service which has died is still known, and is reported as having no data.
LOOKBACK = timedelta(hours=24)


class PrometheusApi(HttpSource):
    def __init__(self, settings: Settings, site: Site) -> None:
        super().__init__("Prometheus", settings, site)
        self._settings = settings
        self._conventions = settings.conventions()

    async def ask(self, path: str, parameters: dict[str, Any]) -> tuple[Any, list[str]]:
        """The data and the warnings that say it may be incomplete."""
        # Only queries may be posted, and they are too long for a URL.
        method, place = ("POST", "data") if path.startswith("query") else ("GET", "params")
        reply = await self.request(method, f"/api/v1/{path}", **{place: parameters})
        with self.reading():
            if reply.body["status"] != "success":
                raise BackendError(f"{self.label} failed: {reply.body['error']}")
            warnings = [str(warning) for warning in reply.body.get("warnings") or ()]
            if reply.body.get("isPartial"):
                warnings.append("some storage nodes did not answer")
            return reply.body["data"], warnings

    def own_matchers(self, service: str) -> str | None:
        """The selector that the config gives this service, if it is more than a name."""
        selector = self._site.selector(service, "metrics")
        if isinstance(selector, dict):
            return matchers(selector)
        return matchers(selector[0]) if selector != (service,) and '"' in selector[0] else None

    async def survey(self) -> list[Found]:
        """The services that have reported requests lately."""
        present = await self._counters([*self._conventions.values(), *CONVENTIONS.values()])
        names = [name for name, c in self._conventions.items() if c.requests in present]
        selected = await each(self._selected, filter(self.own_matchers, self._site.services))
        found = {item.name: item for item in selected if item}
        for item in _shortened([f for group in await each(self._find, names) for f in group]):
            if name := self._configured_name(item):
                found.setdefault(name, replace(item, name=name))
        if not found:
            raise BackendError(self._why_none(names, present))
        return list(found.values())

    async def _counters(self, conventions: Iterable[Convention], selector: str = "") -> list[str]:
        """Those of these conventions' request counters that exist."""
        names = quote(any_of(convention.requests for convention in conventions))
        return await self._values("__name__", joined(f"__name__=~{names}", selector))

    async def _selected(self, service: str) -> Found | None:
        present = await self._counters(self._conventions.values(), self.own_matchers(service) or "")
        used = (name for name, c in self._conventions.items() if c.requests in present)
        return next((Found(service, name, "", "") for name in used), None)

    async def _find(self, name: str) -> list[Found]:
        convention = self._conventions[name]
        scope = joined(f"__name__={quote(convention.requests)}", self._settings.scope(convention))
        labels = convention.service_labels
        values = await each(
            lambda label: self._values(label, joined(scope, lacking(convention, label))), labels
        )
        calls = await self._calls(convention, scope)
        return [
            Found(value, name, label, value, tuple(sorted(calls.get(value, ()))))
            for label, seen in zip(labels, values, strict=True)
            for value in seen
            if value not in ("", "unknown")
        ]

    async def _values(self, label: str, selector: str) -> list[str]:
        now = self._site.clock.now()
        span = {"start": int((now - LOOKBACK).timestamp()), "end": int(now.timestamp())}
        values, warnings = await self.ask(
            f"label/{label}/values", {"match[]": f"{{{selector}}}", **span}
        )
        if warnings:
            raise TransientBackendError(f"{self.label} may have left services out: {warnings[0]}")
        with self.reading():
            return [str(value) for value in values or ()]

    async def _calls(self, convention: Convention, scope: str) -> dict[str, set[str]]:
        """Who calls whom, where the metric says so."""
        calls = defaultdict(set)
        if caller := convention.caller_label:
            callee = convention.service_labels[0]
            query = f"count by ({caller}, {callee}) (last_over_time({{{scope}}}[1h]))"
            now = int(self._site.clock.now().timestamp())
            data, _ = await self.ask("query", {"query": query, "time": now})
            with self.reading():
                for labels in (row["metric"] for row in data["result"]):
                    if labels.get(callee) not in (None, "unknown", labels.get(caller)):
                        calls[labels.get(caller, "")].add(labels[callee])
        return calls

    def _configured_name(self, found: Found) -> str | None:
        """The config's name for it. None if a service's own selector stands for it."""
        for name in sorted(self._site.services, key=lambda name: name != found.name):
            if own := self.own_matchers(name):
                if name == found.name or f"{found.label}={quote(found.value)}" in own:
                    return None
            elif {found.name, found.value} & set(self._site.selector(name, "metrics")):
                return name
            elif name == found.name:
                return None
        return found.name

    def _why_none(self, names: list[str], present: list[str]) -> str:
        if names:
            convention = self._conventions[names[0]]
            return (
                f"{self.label} has {convention.requests}, but none with the label "
                f"{' or '.join(convention.service_labels)}; check service_label and selector"
            )
        first, *more = dict.fromkeys(c.requests for c in self._conventions.values())
        wanted = f"{first} or the like" if more else first
        others = [n.removesuffix("-older") for n, c in CONVENTIONS.items() if c.requests in present]
        advice = f'try preset = "{others[0]}"' if others else "check preset, or set requests"
        return f"{self.label} has had no {wanted} for 24 hours; {advice}"


def lacking(convention: Convention, label: str) -> str:
    """Matchers for the series that no better label names."""
    labels = convention.service_labels
    return ",".join(f'{better}=""' for better in labels[: labels.index(label)])


def _shortened(found: list[Found]) -> list[Found]:
    """OpenTelemetry writes `job` as namespace/name, and other sources know the name alone."""

    def short(item: Found) -> str:
        return item.value.rpartition("/")[2] if item.label.endswith("job") else item.value

    uses = Counter(name for name, _ in {(short(item), item.value) for item in found})
    return [replace(f, name=short(f)) if short(f) and uses[short(f)] == 1 else f for f in found]
