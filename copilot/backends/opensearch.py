"""Logs from OpenSearch."""

import re
import time
from datetime import timedelta
from urllib.parse import quote

from pydantic import AliasChoices, Field

from copilot.backends import remote_logs
from copilot.backends.discovery import MOST_FROM_LOGS
from copilot.backends.http import Connection, HttpSource
from copilot.backends.opensearch_clauses import either, every
from copilot.backends.opensearch_fields import USUAL, Fields, plain
from copilot.backends.opensearch_reader import Reader
from copilot.backends.settings import Labels, Site, Texts
from copilot.clock import iso
from copilot.errors import BackendError
from copilot.records import Json, LogQuery, LogReport, Progress

_MAPPING_SECONDS = 300


class Settings(Connection):
    """A field that is not named is looked for under the names that log shippers use."""

    index: Texts = Field(("*",), min_length=1)
    selector: Labels = Field(default_factory=dict)
    time_field: str | None = Field(
        None, validation_alias=AliasChoices("time_field", "timestamp_field")
    )
    service_field: str | None = None
    level_field: str | None = None
    message_field: str | None = None


class OpenSearch(HttpSource):
    def __init__(self, settings: Settings, site: Site) -> None:
        super().__init__("OpenSearch", settings, site)
        self._settings = settings
        self._mappings: dict[str, tuple[float, Fields]] = {}

    def load(self, progress: Progress) -> None:
        super().load(progress)
        remote_logs.preload()

    async def search(self, query: LogQuery) -> LogReport:
        return await remote_logs.search(await self._reader(query.service), query)

    async def check(self) -> str:
        index = ",".join(self._settings.index)
        fields = await self._fields(index.replace("{service}", "*"))
        roles = {"time": True, "service": "{service}" not in index, "level": False, "message": True}
        found = {role: fields.holding(role, needed=needed) for role, needed in roles.items()}
        return "; ".join(
            f"{role} in {', '.join(names) or 'no field'}" for role, names in found.items()
        )

    async def service_names(self) -> list[str]:
        """Those of the last day, busiest first, in the first usual field that has any."""
        index = ",".join(self._settings.index)
        if "{service}" in index:
            return []
        fields, now = await self._fields(index), self._site.clock.now()
        day = {"gte": iso(now - timedelta(days=1)), "format": "strict_date_optional_time"}
        clauses = [_equal(fields, [f], [v]) for f, v in self._settings.selector.items()]
        clauses.append(either([{"range": {name: day}} for name in fields.holding("time")]))
        terms = {
            str(place): {"terms": {"field": field, "size": MOST_FROM_LOGS}}
            for place, field in enumerate(
                filter(None, map(fields.exact, fields.holding("service")))
            )
        }
        search = {"size": 0, "query": every(*clauses), "aggs": terms}
        reply = await self.request("POST", f"/{quote(index, safe='*,')}/_search", json=search)
        with self.reading():
            found = (reply.body["aggregations"][place]["buckets"] for place in terms)
            return [str(bucket["key"]) for bucket in next(filter(None, found), [])]

    async def _reader(self, service: str) -> Reader:
        selector = self._site.selector(service, "logs")
        names = selector if isinstance(selector, tuple) else (service,)
        own = dict(selector) if isinstance(selector, dict) else {}
        own_index = own.pop("index", None)
        pattern = own_index or ",".join(self._settings.index)
        if "{service}" in pattern and re.search(r"^[-_.]|[\s*?,:\\/\"<>|#]", names[0]):
            raise BackendError(f"{names[0]!r} cannot be part of the name of an index")
        index = pattern.replace("{service}", names[0].lower())
        fields = await self._fields(index)
        clauses = [_equal(fields, [f], [v]) for f, v in {**self._settings.selector, **own}.items()]
        sought = " and ".join(f"{field} = {value}" for field, value in own.items())
        if not (own or own_index or "{service}" in pattern):
            holders = fields.holding("service")
            clauses.append(_equal(fields, holders, list(names)))
            sought = f"{' or '.join(holders)} = {names[0]}"
        absence = (
            f"{fields.where} has no line with {sought or 'a time'}; check service_field and "
            "selector, or set logs in that service's table."
        )
        path, now = f"/{quote(index, safe='*,')}/_search", self._site.clock.now()
        return Reader(self, path, fields, every(*clauses), now, absence)

    async def _fields(self, index: str) -> Fields:
        asked, fields = self._mappings.get(index, (0, None))
        if fields and time.monotonic() - asked < _MAPPING_SECONDS:
            return fields
        chosen = {role: getattr(self._settings, f"{role}_field", None) for role in USUAL}
        tables = [t.logs for t in self._site.services.values() if isinstance(t.logs, dict)]
        names = {
            name for role, own in chosen.items() for name in ([own] if own else USUAL[role].split())
        }
        names.update(self._settings.selector, *tables)
        # The star brings in keyword twins, which spelt out would be too long for a URL.
        wanted = ",".join(sorted(f"{plain(name)}*" for name in names))
        reply = await self.request(
            "GET", f"/{quote(index, safe='*,')}/_field_caps", params={"fields": wanted}
        )
        with self.reading():
            if not reply.body["indices"]:
                raise BackendError(f"{self.label} has no index that matches {index}; check index")
            fields = Fields(f"{self.label}, index {index},", dict(reply.body["fields"]), chosen)
        self._mappings[index] = time.monotonic(), fields
        return fields


def _equal(fields: Fields, names: list[str], values: list[str]) -> Json:
    if clauses := [clause for name in names for clause in fields.equals(name, values)]:
        return either(clauses)
    raise BackendError(f"{fields.where} has no keyword field {names[0]!r} to match whole values in")
