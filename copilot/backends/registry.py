"""Opens the sources that a config names. A kind's module is imported only when it is configured."""

from collections.abc import Mapping
from datetime import datetime
from importlib import import_module
from pathlib import Path
from typing import Any

from copilot.backends.catalogue import Catalogue
from copilot.backends.discovery import configured_services
from copilot.backends.settings import BackendSettings, Site, SourceTable
from copilot.backends.sources import KINDS, Kind, Sources
from copilot.clock import Clock
from copilot.errors import UsageError
from copilot.records import Service
from copilot.settings import checked

# Each is `module:callable`, called with an instance of the module's `Settings` and the Site.
BACKENDS: dict[Kind, dict[str, str | None]] = {
    "metrics": {
        "prometheus": "prometheus:Prometheus",
    },
    "logs": {
        "files": "configured_files:open_files",
        "opensearch": "opensearch:OpenSearch",
        "loki": "loki:Loki",
    },
    "deploys": {
        "kubernetes": "kubernetes:Kubernetes",
        "git": "git:Git",
    },
    "runbooks": {
        "markdown": "configured_runbooks:open_runbooks",
    },
    "tickets": {
        "local": None,
        "github": "github:GitHub",
        "gitea": "gitea:Gitea",
        "jira": "jira:Jira",
    },
}


def open_configured(
    settings: BackendSettings,
    environ: Mapping[str, str],
    *,
    origin: str,
    base: Path,
    cache: Path,
    now: datetime | None = None,
) -> Sources:
    """Check each table and build its source, without a request. `cache` is a folder."""
    site = Site(environ, origin, base, cache, Clock(now), settings.services)
    opened = {
        kind: _open(kind, table, site) for kind in KINDS if (table := getattr(settings, kind))
    }
    # Log files name their services without being read.
    known = [Service(name) for name in getattr(opened.get("logs"), "services", ())]
    if metrics := opened.get("metrics"):
        catalogue = metrics.catalogue
        catalogue.include(known)
        if names := getattr(opened.get("logs"), "service_names", None):
            catalogue.include_logged(names, repr(settings.logs))
    else:
        catalogue = Catalogue([*known, *configured_services(site)], complete=False)
    return Sources(catalogue, **{str(kind): source for kind, source in opened.items()})


def _open(kind: Kind, table: SourceTable, site: Site) -> Any:
    name = table.kind.lower()
    if name not in BACKENDS[kind]:
        choices = ", ".join(BACKENDS[kind])
        raise UsageError(f"{site.origin}: {kind}.kind: {table.kind!r} is not one of {choices}")
    target = BACKENDS[kind][name]
    if target is None:
        for key in table.options:
            raise UsageError(f"{site.origin}: {kind}.{key}: unknown key for kind {name}")
        return None
    module_name, opener = target.split(":")
    module = import_module(f"copilot.backends.{module_name}")
    return getattr(module, opener)(checked(module.Settings, table.options, site.origin, kind), site)
