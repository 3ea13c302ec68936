"""Deploys read from a local clone: its tags, or the commits of a branch."""

import fnmatch
import glob
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Self

from pydantic import AliasChoices, Field, model_validator

from copilot.backends.program import ProgramSource
from copilot.backends.settings import Site
from copilot.errors import BackendError
from copilot.records import Deploy
from copilot.settings import Table, checked

_TAG = "%(refname:strip=2)%00%(creatordate:unix)%00%(taggername)%00%(authorname)%00%(subject)"
_COMMIT = "%h%x00%ct%x00%an%x00%s"


class Settings(Table):
    """In `path`, `tags`, `branch` and `directory`, `{service}` stands for the service's name."""

    path: str = Field(validation_alias=AliasChoices("path", "repo"))
    tags: str | None = None
    branch: str | None = None
    directory: str | None = None

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if self.tags and self.branch:
            raise ValueError("give tags or branch, not both")
        if self.directory and not self.branch:
            raise ValueError("directory needs a branch")
        return self


class Git(ProgramSource):
    def __init__(self, settings: Settings, site: Site) -> None:
        super().__init__(f"git at {site.path(settings.path)}", site)
        self._settings = settings
        self._own = {
            name: checked(
                Settings, _merged(settings, table.deploys), site.origin, "services", name, "deploys"
            )
            for name, table in site.services.items()
            if isinstance(table.deploys, dict)
        }

    async def deploys(self, service: str, start: datetime, end: datetime) -> Sequence[Deploy]:
        """Every time is approximate: git knows when a version was made, not when it went out."""
        settings = self._own.get(service, self._settings)
        selector = self._site.selector(service, "deploys")
        name = selector[0] if isinstance(selector, tuple) else service
        if settings.branch:
            rows = await self._commits(settings, name, start)
        else:
            rows = await self._tags(settings, name)
        status = "committed" if settings.branch else "tagged"
        return [
            Deploy(service, version, time, author, summary, status, approximate=True)
            for version, stamp, author, summary in rows
            if stamp and start <= (time := datetime.fromtimestamp(int(stamp), UTC)) <= end
        ]

    async def check(self) -> str:
        settings = self._settings
        if "{service}" in settings.path + (settings.branch or ""):
            await self.run(["git", "--version"])
            return "git runs; each service's clone is read when it is asked for"
        if settings.branch:
            newest = ["log", "-1", "--format=%cs", "--end-of-options", settings.branch, "--"]
        else:
            newest = [
                "for-each-ref",
                "--count=1",
                "--sort=-creatordate",
                "--format=%(creatordate:short)",
                "refs/tags",
            ]
        if not (date := (await self._git(settings, "", *newest)).strip()):
            raise BackendError(f"{self.label} has no tags; fetch them, or set branch")
        return f"the newest entry is from {date}; keep the clone fetched"

    async def _git(self, settings: Settings, name: str, *arguments: str) -> str:
        if "{service}" in settings.path and (name.startswith(".") or re.search(r"[/\\\0]", name)):
            raise BackendError(f"{self.label}: {name!r} cannot be the name of a folder")
        folder = self._site.path(settings.path.replace("{service}", name))
        return await self.run(["git", "--literal-pathspecs", "-C", str(folder), *arguments])

    async def _commits(self, settings: Settings, name: str, start: datetime) -> list[list[str]]:
        """A merge counts once, at the time that it reached the branch."""
        branch, directory = (
            (text or "").replace("{service}", name)
            for text in (settings.branch, settings.directory)
        )
        log = ["log", "--first-parent", "--no-show-signature", f"--format={_COMMIT}"]
        where = ["--end-of-options", branch, "--", *filter(None, [directory])]
        output = await self._git(
            settings, name, *log, f"--max-age={max(0, int(start.timestamp()))}", *where
        )
        if not output and not await self._git(settings, name, *log, "-1", *where):
            raise BackendError(f"{self.label}: no commit has touched {directory}; check directory")
        return _rows(output)

    async def _tags(self, settings: Settings, name: str) -> list[list[str]]:
        order = ["--sort=-version:refname", "--sort=-creatordate"]
        output = await self._git(
            settings, name, "for-each-ref", *order, f"--format={_TAG}", "refs/tags"
        )
        rows = [
            [tag, stamp, tagger or author, subject]
            for tag, stamp, tagger, author, subject in _rows(output)
        ]
        if settings.tags:
            patterns = [fnmatch.translate(settings.tags.replace("{service}", glob.escape(name)))]
        else:
            # The service's own tags if it has any, else the versions of the whole repository.
            patterns = [rf"{re.escape(name)}(/|[-_@]v?\d)", r"(release[-/])?v?\d"]
        for pattern in patterns:
            if matching := [row for row in rows if re.match(pattern, row[0])]:
                return matching
        wanted = settings.tags or f"{name}/VERSION or vVERSION"
        raise BackendError(f"{self.label} has no tag like {wanted} for {name}; set tags or branch")


def _merged(settings: Settings, own: dict[str, str]) -> dict[str, str]:
    """A service's table over the shared one. Its choice of tags or a branch wins."""
    dropped = {"tags": {"branch", "directory"}, "branch": {"tags"}, "repo": {"path"}}
    exclude = {key for chosen in own for key in dropped.get(chosen, ())}
    return settings.model_dump(exclude=exclude) | own


def _rows(output: str) -> list[list[str]]:
    return [line.split("\0") for line in output.split("\n") if line]
