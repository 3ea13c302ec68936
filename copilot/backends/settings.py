"""The tables of the config that say where the data is. Each kind's own keys are in its module."""

import base64
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field

from copilot.backends.sources import KINDS
from copilot.clock import Clock
from copilot.settings import Table

Texts = Annotated[
    tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
]
"""A list, which may be written as its one item."""


def _dotted(value: object) -> object:
    """TOML reads `{service.name = "x"}` as nested tables; here it is one key with a dot."""
    if not isinstance(value, dict):
        return value
    flat: dict[str, object] = {}
    for key, item in value.items():
        inner = _dotted(item)
        flat |= (
            {f"{key}.{k}": v for k, v in inner.items()} if isinstance(inner, dict) else {key: item}
        )
    return flat


Labels = Annotated[dict[str, str], BeforeValidator(_dotted)]
Selector = Annotated[str | dict[str, str], BeforeValidator(_dotted)]


class SourceTable(Table):
    """One source. The keys beside `kind` are checked when that kind is opened."""

    model_config = ConfigDict(extra="allow")

    kind: str

    @property
    def options(self) -> dict[str, Any]:
        return self.model_extra or {}


class ServiceTable(Table):
    """What discovery cannot know. A selector is the service's name in that source, or a table."""

    aliases: Texts = ()
    team: str | None = None
    depends_on: Texts = ()
    metrics: Selector | None = None
    logs: Selector | None = None
    deploys: Selector | None = None


class BackendSettings(Table):
    metrics: SourceTable | None = None
    logs: SourceTable | None = None
    deploys: SourceTable | None = None
    runbooks: SourceTable | None = None
    tickets: SourceTable | None = None
    services: dict[str, ServiceTable] = Field(default_factory=dict)


@dataclass(frozen=True)
class Site:
    """What a source is given beside its own table."""

    environ: Mapping[str, str]
    origin: str
    base: Path
    cache: Path
    clock: Clock = field(default_factory=Clock)
    services: Mapping[str, ServiceTable] = field(default_factory=dict)

    def path(self, written: str) -> Path:
        return self.base / Path(written).expanduser()

    def selector(self, service: str, kind: str) -> tuple[str, ...] | dict[str, str]:
        """The names that a service may have in one kind of source, or its table for that kind."""
        table = self.services.get(service) or ServiceTable()
        chosen: str | dict[str, str] | None = getattr(table, kind)
        if isinstance(chosen, str):
            return (chosen,)
        return chosen or (service, *table.aliases)


def usual_token_variables(kind: str) -> tuple[str, ...]:
    """Where a tracker's token is looked for when the config names no variable."""
    return f"{kind.upper()}_TOKEN", f"{kind.upper()}_API_TOKEN"


def basic_credentials(username: str, password: str) -> str:
    return base64.b64encode(f"{username}:{password}".encode()).decode()


def secret_values(settings: BackendSettings, environ: Mapping[str, str]) -> list[str]:
    """Every credential that a source may send, in each form that a server could echo."""
    secrets = []
    for table in filter(None, (getattr(settings, kind) for kind in KINDS)):
        values = [v for name in _variables(table) if (v := environ.get(name, "").strip())]
        username = table.options.get("username") or table.options.get("email")
        secrets += [basic_credentials(username, v) for v in values if username] + values
    return secrets


def _variables(table: SourceTable) -> Iterator[str]:
    yield from usual_token_variables(table.kind)
    for key, value in table.options.items():
        if key.endswith("_env"):
            yield from map(str, value.values() if isinstance(value, dict) else [value])
