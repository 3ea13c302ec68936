"""Tickets as Gitea issues."""

from types import MappingProxyType

from copilot.backends.forge import Forge, ForgeSettings
from copilot.backends.settings import Site
from copilot.errors import BackendError
from copilot.records import Json

Settings = ForgeSettings


class Gitea(Forge):
    product = "Gitea"
    headers = MappingProxyType({"Accept": "application/json"})
    page_size = MappingProxyType({"limit": 50})
    author_filter = "created_by"

    def __init__(self, settings: Settings, site: Site) -> None:
        super().__init__(settings, site, "" if settings.url.endswith("/api/v1") else "/api/v1")

    async def fields(self, title: str, labels: list[str]) -> Json:
        """Gitea takes labels by id. One that does not exist is no reason to file nothing."""
        ids = await self._label_ids() if labels else {}
        return {"title": title, "labels": [ids[n] for n in map(str.casefold, labels) if n in ids]}

    async def check(self) -> str:
        summary = await super().check()
        ids = await self._label_ids()
        for label in self._labels:
            if "{severity}" not in label and label.casefold() not in ids:
                raise BackendError(f"{self.label} has no label {label!r}; create it there")
        return summary

    async def _label_ids(self) -> dict[str, int]:
        labels = [label async for label in self.pages("labels", {})]
        with self.reading():
            return {label["name"].casefold(): label["id"] for label in labels}
