"""The search_runbooks tool."""

import re

from pydantic import Field

from copilot.backends.catalogue import Catalogue
from copilot.clock import iso
from copilot.errors import ToolError
from copilot.records import Runbook, User
from copilot.tools.definition import Context, Finding, Input, OptionalService, tool

MASK = "[another service]"


class RunbookQuery(Input):
    query: str = Field(
        min_length=1, max_length=4000, description="Symptom, error text or alert name."
    )
    service: OptionalService = Field(
        default=None, description="Prefer this service's runbooks and leave out other services'."
    )
    k: int = Field(default=5, ge=1, le=10, description="How many runbooks.")


@tool(needs="runbooks")
async def search_runbooks(user: User, args: RunbookQuery, context: Context) -> Finding:
    """Search the team's runbooks for what to do about a symptom. Use it once health or logs have
    shown what is wrong, or for a how-to question; it knows nothing of the system's present state.
    It matches words, so quote the error or alert, as in query="connection pool timeout". It returns
    the best section of each runbook, with its source and its steps and commands as written, and
    nothing if none is relevant.
    """
    if context.sources.runbooks is None:
        raise ToolError("No runbooks are configured.")
    scope = _Scope(user, context.sources.catalogue, args.service)
    hits = await context.sources.runbooks.search(
        scope.mask(args.query, " "), args.service, args.k, scope.admits
    )
    results = [
        {
            "source": scope.mask(hit.source, "_"),
            "title_path": scope.mask(hit.title_path),
            "text": scope.mask(hit.text),
        }
        for hit in hits
    ]
    data = {"as_of": iso(context.clock.now()), "results": results}
    if not results:
        advice = "Try other words, or no service." if args.service else "Try other words."
        return Finding({**data, "note": f"No runbook matches. {advice}"}, "no runbook matches")
    others = f" (and {len(results) - 1} more)" if len(results) > 1 else ""
    headline = results[0]["title_path"] + others
    return Finding(data, headline, items="results", more="Use more exact words, or a smaller k.")


class _Scope:
    """Which runbooks a search may return, and which names in them this user may not read."""

    def __init__(self, user: User, catalogue: Catalogue, service: str | None) -> None:
        self._user, self._catalogue, self._service = user, catalogue, service
        self._hidden: set[str] = set()
        self._names: re.Pattern[str] | None = None
        if user.services is None:
            return
        everything = catalogue.visible(User(user.name))
        owner = {name: name for s in everything for name in s.depends_on}
        owner |= {name: s.name for s in everything for name in (s.name, *s.aliases)}
        own = {*user.services, *(name for name in owner if user.sees(owner[name]))}
        self._hidden = {_squash(name) for name in owner} - {"", *map(_squash, own)}
        # Longest first: 'orders-api' may be the user's own while 'orders' is not.
        names = sorted(filter(_squash, {*owner, *own}), key=len, reverse=True)
        spellings = "|".join(r"[\W_]{0,2}".join(re.findall(r"[^\W_]+", name)) for name in names)
        edge = r"(?:(?<![^\W_])|(?![^\W_])|(?<=[a-z])(?=[A-Z]))"
        self._names = re.compile(f"{edge}(?i:{spellings}){edge}")

    def mask(self, text: str, mask: str = MASK) -> str:
        if self._names is None:
            return text
        return self._names.sub(lambda m: mask if _squash(m[0]) in self._hidden else m[0], text)

    def admits(self, runbook: Runbook) -> bool:
        """A runbook is of the services that it lists, else of those in its path or title."""
        if runbook.services:
            found = ((self._catalogue.find(name), name) for name in runbook.services)
            owners = [service.name if service else name for service, name in found]
            return self._service in (None, *owners) and any(map(self._user.sees, owners))
        name = f"{runbook.path}\n{runbook.title}"
        return self.mask(name) == name


def _squash(name: str) -> str:
    """The same for booking-api, booking_api and BookingAPI."""
    return re.sub(r"[\W_]+", "", name).casefold()
