"""Issues on a code forge. GitHub and Gitea differ in little but their parameters."""

import re
from collections.abc import AsyncIterator, Mapping, Sequence
from datetime import datetime
from typing import Any

from pydantic import field_validator

from copilot.backends.http import Connection, HttpSource, RefusedError, nothing_sent
from copilot.backends.settings import Site, Texts, usual_token_variables
from copilot.backends.tracker_text import (
    CLOCK_SKEW,
    MAX_PAGES,
    description,
    labels_for,
    markers_of,
    oldest_first,
)
from copilot.clock import iso, parse_time
from copilot.errors import BackendError
from copilot.records import FiledTicket, Json, NewTicket

# Believed only at the very start of a body, where no ticket's text can reach.
_MARKERS = re.compile(r"<!-- incident-copilot: ([^>\n]*) -->")


class ForgeSettings(Connection):
    repo: str
    labels: Texts = ()

    @field_validator("repo")
    @classmethod
    def _owner_and_name(cls, repo: str) -> str:
        if not re.fullmatch(r"[\w-][\w.-]*/\.?[\w-][\w.-]*", repo, re.ASCII):
            raise ValueError("must be written as owner/name")
        return repo


def issue_body(ticket: NewTicket) -> str:
    """The markers, then the text in a fence that it cannot close, where nothing pings or links."""
    text = description(ticket)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    markers = " ".join(markers_of(ticket))
    return f"<!-- incident-copilot: {markers} -->\n\n{fence}text\n{text}\n{fence}\n"


def markers_in(body: str | None) -> set[str]:
    found = _MARKERS.match(body or "")
    return set(found[1].split()) if found else set()


class Forge(HttpSource):
    product: str
    headers: Mapping[str, str]
    page_size: Mapping[str, int]
    author_filter: str

    def __init__(self, settings: ForgeSettings, site: Site, api: str = "") -> None:
        variables = usual_token_variables(self.product)
        super().__init__(
            self.product, settings, site, headers=self.headers, token_variables=variables
        )
        self.label = f"{self.product} {settings.repo} at {settings.url}"
        self._api, self._repo = api, f"{api}/repos/{settings.repo}"
        self._labels = settings.labels

    async def fields(self, title: str, labels: list[str]) -> Json:
        """The create request, but for its body."""
        raise NotImplementedError

    async def create(self, ticket: NewTicket) -> FiledTicket:
        with nothing_sent():
            fields = await self.fields(ticket.title, labels_for(ticket, self._labels))
        reply = await self.write(f"{self._repo}/issues", {**fields, "body": issue_body(ticket)})
        with self.reading():
            return _filed(reply.body)

    async def find(
        self, markers: Sequence[str], since: datetime | None, *, mine: bool
    ) -> Sequence[FiledTicket]:
        """From the list, since search lags. Servers ignore filters, so each is applied again."""
        if not markers:
            return []
        filters = {"state": "all" if mine else "open", "type": "issues"}
        if author := await self._login() if mine else None:
            filters[self.author_filter] = author
        if since:
            filters["since"] = iso(since - CLOCK_SKEW)
        issues = [issue async for issue in self.pages("issues", filters)]
        with self.reading():
            found = [
                _filed(issue)
                for issue in issues
                if markers_in(issue["body"]).intersection(markers)
                and not issue.get("pull_request")
                and (not author or issue["user"]["login"] == author)
            ]
        return oldest_first((ticket for ticket in found if mine or ticket.is_open), since)

    async def get(self, ticket_id: str) -> FiledTicket:
        if not ticket_id.isdecimal():
            raise BackendError(f"{ticket_id!r} is not the number of an issue in {self.label}")
        reply = await self.request("GET", f"{self._repo}/issues/{ticket_id}")
        with self.reading():
            return _filed(reply.body)

    async def check(self) -> str:
        repo = await self._if_allowed(self._repo) or {"has_issues": True}
        with self.reading():
            if not repo["has_issues"] or repo.get("archived"):
                raise BackendError(f"{self.label} takes no issues; turn them on in its settings")
            if self._labels and not repo.get("permissions", {}).get("push", True):
                raise BackendError(f"{self.label} drops labels from an account that cannot push")
        await self.request("GET", f"{self._repo}/issues", params={"state": "open"})
        return f"issues can be read as {await self._login() or 'this token'}"

    async def pages(self, what: str, filters: Mapping[str, str]) -> AsyncIterator[Any]:
        # Only the presence of a next link is used: its host may not be the one we trust.
        for page in range(1, MAX_PAGES + 1):
            parameters = {**filters, **self.page_size, "page": page}
            reply = await self.request("GET", f"{self._repo}/{what}", params=parameters)
            if not isinstance(reply.body, list):
                raise self._foreign_reply()
            for item in reply.body:
                yield item
            if 'rel="next"' not in reply.headers.get("link", ""):
                return
        raise BackendError(
            f"{self.label} has more than {MAX_PAGES} pages of {what} to look through"
        )

    async def _login(self) -> str | None:
        user = await self._if_allowed(f"{self._api}/user")
        with self.reading():
            return None if user is None else str(user["login"])

    async def _if_allowed(self, path: str) -> Any:
        """None for a token that may file issues and nothing else, such as an app's."""
        try:
            return (await self.request("GET", path)).body
        except RefusedError as error:
            if error.status == 403:
                return None
            raise


def _filed(issue: Json) -> FiledTicket:
    created, is_open = parse_time(issue["created_at"]), issue["state"] == "open"
    return FiledTicket(str(issue["number"]), issue["html_url"], issue["title"], created, is_open)
