"""A catalogue that learns its services from the sources, and remembers them in a file."""

import contextlib
import hashlib
import json
import os
import time
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from copilot.backends.catalogue import Catalogue
from copilot.backends.settings import Site
from copilot.backends.together import each, time_share
from copilot.errors import BackendError
from copilot.records import Service

FRESH_SECONDS = 600
MOST_FROM_LOGS = 500


@dataclass(frozen=True)
class Found:
    """A service, and where in the source it was seen. One with its own selector has no label."""

    name: str
    convention: str
    label: str
    value: str
    calls: tuple[str, ...] = ()


def configured_services(site: Site) -> list[Service]:
    return [Service(n, t.team, t.depends_on, t.aliases) for n, t in site.services.items()]


class DiscoveredCatalogue(Catalogue):
    """Not `complete` until a discovery has worked, so other sources outlive the metrics source."""

    def __init__(self, survey: Callable[[], Awaitable[list[Found]]], site: Site, key: str) -> None:
        """`key` holds every setting that bears on the survey: another key is another file."""
        super().__init__(complete=False)
        self._survey, self._site = survey, site
        self._key = key
        self._others: list[Service] = []
        self._log_names: Callable[[], Awaitable[list[str]]] | None = None
        self.found: list[Found] = []
        self.failed = False
        self._read()

    def include_logged(self, names: Callable[[], Awaitable[list[str]]], key: str) -> None:
        """Discover the services that a log server knows too, such as workers without metrics."""
        self._log_names, self._key = names, self._key + key
        self._read()

    def include(self, services: Iterable[Service]) -> None:
        """Add services that another source knows."""
        self._others += services
        self._rebuild()

    async def discover(self, *, again: bool = False) -> None:
        """On failure the services known so far stay, and the BackendError is raised."""
        if self._is_fresh() and not again:
            return
        try:
            measured, logged = await each(lambda ask: ask(), (self._survey, self._logged))
        except BaseException:  # a time-out too
            self.complete, self.failed = False, True
            raise
        self.found = [*measured, *self._unclaimed(logged, measured)]
        self._saved_at, self._data_time = time.time(), self._site.clock.now().timestamp()
        self.complete, self.failed = True, False
        self._rebuild()
        self._write()

    async def _logged(self) -> list[Found]:
        """An extra: a log server that fails will say so when its logs are asked for."""
        with time_share(0.3), contextlib.suppress(BackendError):
            names = await self._log_names() if self._log_names else []
            return [Found(name, "logs", "", "") for name in names[:MOST_FROM_LOGS]]
        return []

    def _unclaimed(self, logged: list[Found], measured: list[Found]) -> list[Found]:
        """Those that are not another service's name in the logs."""
        taken = {name for found in measured for name in (found.name, found.value)}
        for name, table in self._site.services.items():
            own = table.logs.values() if isinstance(table.logs, dict) else [table.logs]
            taken.update(filter(None, (name, *table.aliases, *own)))
        folded = set(map(str.casefold, taken))
        return [found for found in logged if found.name.casefold() not in folded]

    @property
    def _file(self) -> Path:
        digest = hashlib.sha256(self._key.encode()).hexdigest()
        return self._site.cache / f"services-{digest[:16]}.json"

    def _is_fresh(self) -> bool:
        # With --now the data's clock differs from ours, and other services existed then.
        ages = time.time() - self._saved_at, self._site.clock.now().timestamp() - self._data_time
        return all(abs(age) < FRESH_SECONDS for age in ages)

    def _rebuild(self) -> None:
        services = {s.name: s for s in (*self._others, *configured_services(self._site))}
        for found in self.found:
            known = services.get(found.name, Service(found.name))
            spellings = [found.value] if found.value not in ("", found.name) else []
            services[found.name] = replace(
                known,
                aliases=tuple(dict.fromkeys([*known.aliases, *spellings])),
                depends_on=tuple(dict.fromkeys([*known.depends_on, *found.calls])),
            )
        self._replace(services[name] for name in sorted(services))

    def _read(self) -> None:
        self.found = []
        self._saved_at = self._data_time = 0.0
        self.complete = False
        # A missing or damaged file only costs a discovery.
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            saved = json.loads(self._file.read_bytes())
            found = [Found(**{**item, "calls": tuple(item["calls"])}) for item in saved["found"]]
            self._saved_at, self._data_time = float(saved["saved_at"]), float(saved["data_time"])
            self.found, self.complete = found, self._is_fresh()
        self._rebuild()

    def _write(self) -> None:
        found = [asdict(item) for item in self.found]
        saved = {"saved_at": self._saved_at, "data_time": self._data_time, "found": found}
        draft = self._file.with_suffix(f".{os.getpid()}.tmp")
        with contextlib.suppress(OSError):
            self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            draft.touch(mode=0o600)
            draft.write_text(json.dumps(saved), encoding="utf-8")
            draft.replace(self._file)
