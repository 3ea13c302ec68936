"""Tickets as Jira Cloud issues. The markers are labels, which no text can forge."""

import json
import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from pydantic import AliasChoices, Field, field_validator

from copilot.backends.http import Connection, HttpSource
from copilot.backends.settings import Site, Texts, usual_token_variables
from copilot.backends.tracker_text import (
    MAX_PAGES,
    description,
    labels_for,
    markers_of,
    oldest_first,
)
from copilot.clock import parse_time
from copilot.errors import BackendError
from copilot.records import FiledTicket, Json, NewTicket

_API = "/rest/api/3"
_FIELDS = ("summary", "created", "status", "labels", "creator")


class Settings(Connection):
    username: str | None = Field(None, validation_alias=AliasChoices("username", "email"))
    project: str = Field(pattern=r"^[A-Za-z][A-Za-z0-9_]*$")
    issue_type: str = "Task"
    labels: Texts = ()
    fields: dict[str, Any] = Field(default_factory=dict)
    """Whatever else the project's create screen requires."""

    @field_validator("labels")
    @classmethod
    def _single_words(cls, labels: tuple[str, ...]) -> tuple[str, ...]:
        if any(re.search(r"\s", label) for label in labels):
            raise ValueError("a Jira label cannot hold a space")
        return labels


class Jira(HttpSource):
    def __init__(self, settings: Settings, site: Site) -> None:
        super().__init__("Jira", settings, site, token_variables=usual_token_variables("jira"))
        self.label = f"Jira {settings.project} at {settings.url}"
        self._settings = settings

    async def create(self, ticket: NewTicket) -> FiledTicket:
        settings = self._settings
        # A text node is never a mention, and a code block keeps the lines as they were approved.
        block = {"type": "codeBlock", "content": [{"type": "text", "text": description(ticket)}]}
        fields = {
            **settings.fields,
            "project": {"key": settings.project.upper()},
            "issuetype": {"name": settings.issue_type},
            "summary": " ".join(ticket.title.split()),
            "description": {"type": "doc", "version": 1, "content": [block]},
            "labels": [*labels_for(ticket, settings.labels), *markers_of(ticket)],
        }
        reply = await self.write(f"{_API}/issue", {"fields": fields})
        with self.reading():
            return FiledTicket(reply.body["key"], self._link(reply.body["key"]), ticket.title)

    async def find(
        self, markers: Sequence[str], since: datetime | None, *, mine: bool
    ) -> Sequence[FiledTicket]:
        if not markers:
            return []
        # An expired token gets an empty search, not an error.
        account = await self._account()
        labels = ", ".join(json.dumps(marker) for marker in markers)
        issues = await self._search(
            f'project = "{self._settings.project}" AND labels in ({labels})'
        )
        with self.reading():
            found = [
                self._filed(issue)
                for issue in issues
                if set(issue["fields"]["labels"]).intersection(markers)
                and (not mine or issue["fields"]["creator"]["accountId"] == account)
            ]
        return oldest_first((ticket for ticket in found if mine or ticket.is_open), since)

    async def get(self, ticket_id: str) -> FiledTicket:
        if not re.fullmatch(r"\w+-\d+", ticket_id, re.ASCII):
            raise BackendError(f"{ticket_id!r} is not the key of an issue in {self.label}")
        issue = await self._read("GET", f"issue/{ticket_id}", params={"fields": ",".join(_FIELDS)})
        with self.reading():
            return self._filed(issue)

    async def check(self) -> str:
        await self._account()
        project = await self._read("GET", f"project/{self._settings.project.upper()}")
        with self.reading():
            types = [kind["name"] for kind in project["issueTypes"]]
        if self._settings.issue_type not in types:
            raise BackendError(f"{self.label}: set issue_type to one of {', '.join(types)}")
        return f"the project takes issues of type {self._settings.issue_type}"

    async def _account(self) -> str:
        me = await self._read("GET", "myself")
        with self.reading():
            return str(me["accountId"])

    async def _search(self, jql: str) -> list[Json]:
        issues: list[Json] = []
        request: Json = {"jql": jql, "fields": _FIELDS, "maxResults": 100}
        for _ in range(MAX_PAGES):
            page = await self._read("POST", "search/jql", json=request)
            with self.reading():
                issues += page["issues"]
                if page.get("isLast") or not page.get("nextPageToken"):
                    return issues
                request["nextPageToken"] = page["nextPageToken"]
        raise BackendError(
            f"{self.label} has more than {MAX_PAGES} pages of issues to look through"
        )

    async def _read(self, method: str, path: str, **options: Any) -> Any:
        reply = await self.request(method, f"{_API}/{path}", **options)
        if re.search("FAILED|DENIED", reply.headers.get("x-seraph-loginreason", "")):
            raise BackendError(f"{self.label} did not accept the token; it may have expired")
        return reply.body

    def _filed(self, issue: Json) -> FiledTicket:
        key, fields = issue["key"], issue["fields"]
        is_open = fields["status"]["statusCategory"]["key"] != "done"
        return FiledTicket(
            key, self._link(key), fields["summary"], parse_time(fields["created"]), is_open
        )

    def _link(self, key: str) -> str:
        return f"{self._settings.url}/browse/{key}"
