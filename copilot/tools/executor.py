"""The only way to run a tool. Its checks hold whatever the model was talked into."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import anyio
from pydantic import BaseModel

from copilot.backends.local_tracker import LocalTracker
from copilot.errors import (
    BackendError,
    CopilotError,
    StoreError,
    ToolError,
    UnknownServiceError,
)
from copilot.records import Evidence, Json, Progress, TicketOutcome, ToolSpec, User, to_json
from copilot.store import audit
from copilot.store.database import Store
from copilot.store.sessions import new_id
from copilot.tools.approval import Approver
from copilot.tools.arguments import parse, schema_for, shown_args
from copilot.tools.budget import fit, plain_json
from copilot.tools.definition import Context, Finding, Tool
from copilot.tools.reads import Loader, read
from copilot.tools.settings import ExecutorSettings

if TYPE_CHECKING:
    from copilot.store.ledger import Entry
    from copilot.tools.writes import Desk

INSTEAD = "This is not a sign of health. Use the other tools, and say that this was not checked."


@dataclass
class _Read:
    done: anyio.Event = field(default_factory=anyio.Event)
    evidence: Evidence | None = None


def _ignore(text: str) -> None:
    pass


class Executor:
    def __init__(
        self,
        tools: Iterable[Tool],
        context: Context,
        store: Store,
        *,
        approver: Approver | None = None,
        settings: ExecutorSettings | None = None,
        session: str | None = None,
        read_only: bool = False,
        incident_key: str | None = None,
        progress: Progress = _ignore,
        warn: Callable[[str], None] = _ignore,
    ) -> None:
        if context.sources.demo or context.sources.tickets is None:
            context = replace(
                context, sources=replace(context.sources, tickets=LocalTracker(store))
            )
        self.context = context
        self.session = session or new_id()
        self._incident_key = incident_key
        self.alert_key: str | None = None
        self.unfiled: dict[str, str] = {}
        """For each write tool, why this question's last call to it never became a proposal."""
        self.untrusted_input = ""
        """Outside text that reached the model by another way than a tool: an alert."""
        self.evidence: list[Evidence] = []
        self.check_text: Callable[[str], list[str]] | None = None
        self.loader = Loader(context.sources, progress)
        self._tools = {tool.name: tool for tool in tools}
        self._store, self._approver, self._read_only, self._warn = store, approver, read_only, warn
        self._timeout = (settings or ExecutorSettings()).timeout_seconds
        self._last_id = 0
        self._reads: dict[str, _Read] = {}
        self._desk: Desk | None = None

    @property
    def tickets(self) -> list[TicketOutcome]:
        """Of this question. A repeat of an outcome that is already listed is left out."""
        first: dict[object, TicketOutcome] = {}
        for outcome in self._desk.outcomes if self._desk else ():
            key = outcome.ticket_id or (outcome.status, outcome.title)
            if key not in first or outcome.status != "duplicate" or first[key].status != "created":
                first[key] = outcome
        return list(first.values())

    @property
    def writes_sent(self) -> int:
        return self._desk.sent if self._desk else 0

    @property
    def seconds_prompting(self) -> float:
        return self._desk.seconds_prompting if self._desk else 0.0

    def reset(self, session: str) -> None:
        """Start another session, with no evidence."""
        self.session, self.evidence, self._last_id = session, [], 0

    async def begin(self, question: str) -> None:
        """Start a question: reads run afresh, and the limits on prompts start again."""
        self._reads, self._desk, self.unfiled = {}, None, {}
        try:
            await self.discover()
        except BackendError as error:  # each call that needs the catalogue will say so too
            self._warn(self.context.redactor.text(f"Could not list the services: {error}"))

    async def discover(self, *, again: bool = False) -> None:
        with anyio.move_on_after(self._timeout):
            return await self.context.sources.catalogue.discover(again=again)
        raise BackendError(f"the list of services took more than {self._timeout:g} s")

    def offered(self, user: User) -> list[ToolSpec]:
        return [
            ToolSpec(tool.name, tool.description, schema_for(tool, user, self.context), tool.writes)
            for tool in map(self._tools.__getitem__, self.allowed(user))
        ]

    def allowed(self, user: User) -> list[str]:
        return [name for name in self._tools if not self.refusal(name, user)]

    def refusal(self, name: str, user: User) -> str | None:
        """Why this user cannot use this tool, if they cannot."""
        if (tool := self._tools.get(name)) is None:
            return f"There is no tool {name[:70]!r}. Tools: {', '.join(self.allowed(user))}."
        if (user.tools is not None and name not in user.tools) or (
            tool.writes and not user.may_write
        ):
            return f"{user.name} has no permission to use {name}."
        if tool.writes and self._read_only:
            return f"{name} is not available: this run is read-only."
        if tool.needs and tool.needs not in self.context.sources.present():
            return f"{name} is not available: no source of {tool.needs} is configured."
        return None

    def problem(self, name: str, args: Json, user: User) -> str | None:
        """What would stop this call, without running it."""
        try:
            self._admit(name, args, user)
        except ToolError as error:
            return str(error)
        return None

    def restore(self, evidence: Iterable[Evidence], user: User) -> list[Evidence]:
        """Take up an earlier session's evidence, less what this user may no longer see."""
        earlier = list(evidence)
        self._last_id = max([self._last_id, *(int(item.id[1:]) for item in earlier)])
        self.evidence = [item for item in earlier if self._may_see(item, user)]
        return list(self.evidence)

    async def execute(self, name: str, args: Json, user: User, *, reuse: bool = True) -> Evidence:
        """Every failure comes back as a result. With `reuse`, no read of a question runs twice."""
        key = self._read_key(name, args, user) if reuse else None
        if key is None:
            return await self._answer(name, args, user)
        if earlier := self._reads.get(key):
            await earlier.done.wait()
            if earlier.evidence:
                return earlier.evidence
        current = self._reads[key] = _Read()
        try:
            evidence = await self._answer(name, args, user)
            current.evidence = None if evidence.is_error or evidence.partial else evidence
            return evidence
        finally:
            current.done.set()

    async def execute_by_hand(self, name: str, args: Json, user: User) -> Evidence:
        """A write that a person typed, who may therefore override a repeat at the prompt."""
        return await self._answer(name, args, user, may_override=True)

    async def resume(self, entry: "Entry", user: User) -> Evidence:
        """Ask about a draft, or about sending again one that failed or may be lost."""
        return await self._answer(entry.tool, entry.args, user, resumed=entry)

    async def _answer(self, name: str, args: Json, user: User, **write: Any) -> Evidence:
        self._last_id += 1
        redact, started = self.context.redactor, time.monotonic()
        shown = shown_args(args, redact)
        named = redact.text(plain_json(name))[:100]
        row = audit.Entry(user.name, self.session, f"E{self._last_id}", named, shown)
        try:
            try:
                finding = await self._run(name, args, user, row, write)
                data = fit(redact.data(plain_json(finding.data)), finding)
            except Exception as error:
                finding = self._failure(error, row)
                data = fit(redact.data(plain_json(finding.data)), finding)
                writes = name in self._tools and self._tools[name].writes
                if writes and row.decision in ("denied", "invalid", "allowed"):
                    self.unfiled[name] = f"Not filed: {data.get('error')}"
            evidence = Evidence(
                id=row.evidence,
                tool=row.tool,
                args=shown,
                is_error=row.outcome in ("error", "timeout"),
                result=data,
                headline=redact.text(finding.headline),
                charts=finding.charts,
                partial=finding.partial,
            )
            self.evidence.append(evidence)
            self.evidence.sort(key=lambda item: int(item.id[1:]))
            return evidence
        finally:
            row.seconds = round(time.monotonic() - started, 3)
            self.record(row)

    def record(self, row: audit.Entry) -> None:
        try:
            audit.record(self._store, row)
        except StoreError as error:
            self._warn(f"The audit log was not written: {error}")

    async def _run(
        self, name: str, args: Json, user: User, row: audit.Entry, write: dict[str, Any]
    ) -> Finding:
        row.decision = "denied" if self.refusal(name, user) else "invalid"
        try:
            tool, parsed = self._admit(name, args, user)
        except UnknownServiceError:
            await self.discover(again=True)  # it may be newer than the cached list
            row.decision = "denied" if user.services is not None else "invalid"
            tool, parsed = self._admit(name, args, user)
        row.decision = "allowed"
        if tool.writes:
            return await self._write(tool, args, user, row, **write)
        if tool.needs:
            await self.loader.load(tool.needs)
        finding = await read(tool, parsed, user, self.context, self._timeout, row)
        row.outcome = "partial" if finding.partial else "ok"
        return finding

    async def _write(
        self,
        tool: Tool,
        args: Json,
        user: User,
        row: audit.Entry,
        resumed: "Entry | None" = None,
        may_override: bool = False,
    ) -> Finding:
        # Most questions write nothing, and need not load any of this.
        from copilot.store.ledger import Ledger
        from copilot.tools.repeats import incident_of
        from copilot.tools.writes import Desk, Write

        self._desk = self._desk or Desk(Ledger(self._store), self._approver, self._warnings)
        write = Write(self._desk, tool, user, self.context, row)
        if resumed and resumed.destination != write.destination:
            raise ToolError(
                f"{resumed.id} is for {resumed.destination}, but tickets now go to "
                f"{write.destination}. Pass the --config that it was drafted with."
            )
        incident = incident_of(self._incident_key, self.alert_key)
        proposal = resumed or write.proposal(args, self.session, incident)
        row.decision = "proposed"
        self.unfiled.pop(tool.name, None)
        outcome = await write.run(proposal, may_override=may_override)
        if outcome.status == "failed":
            raise ToolError(outcome.message)
        row.outcome = outcome.status
        keys = ("status", "ticket_id", "url", "title", "severity", "message")
        return Finding({key: getattr(outcome, key) for key in keys}, outcome.message)

    def _admit(self, name: str, args: Json, user: User) -> tuple[Tool, BaseModel]:
        if refusal := self.refusal(name, user):
            raise ToolError(refusal)
        if not isinstance(args, dict):
            raise ToolError("The arguments must be a JSON object.")
        return self._tools[name], parse(self._tools[name], args, user, self.context)

    def _read_key(self, name: str, args: Json, user: User) -> str | None:
        try:
            tool, parsed = self._admit(name, args, user)
        except Exception:  # running the call will report it
            return None
        return None if tool.writes else repr((user, name, parsed))

    def _failure(self, error: Exception, row: audit.Entry) -> Finding:
        row.outcome = "timeout" if isinstance(error, TimeoutError) else "error"
        if isinstance(error, TimeoutError):
            reason = f"{row.tool} timed out after {self._timeout:g} s; a shorter window may work."
        elif isinstance(error, CopilotError):
            reason = str(error)
        else:
            reason = f"{row.tool} failed: {type(error).__name__}: {error}"
        if isinstance(error, ToolError):
            return Finding({"error": reason}, reason)
        return Finding({"error": reason, "advice": INSTEAD}, reason, partial=True)

    def _warnings(self, fields: Json) -> list[str]:
        from copilot.tools.cautions import cautions, strings_in

        writes = {tool.name for tool in self._tools.values() if tool.writes}
        read = {item.id: item.result for item in self.evidence if item.tool not in writes}
        claims = self.check_text("\n\n".join(strings_in(fields))) if self.check_text else []
        return cautions({**read, "The alert": self.untrusted_input}, claims)

    def _may_see(self, item: Evidence, user: User) -> bool:
        if user.tools is not None and item.tool not in user.tools:
            return False
        if user.services is None:
            return True
        text = to_json([item.args, item.result])
        services = self.context.sources.catalogue.visible(User(user.name))
        named = [item.args.get("service"), *(s.name for s in services if s.name in text)]
        return all(name in (None, "*") or user.sees(str(name)) for name in named)
