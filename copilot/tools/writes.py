"""Takes a write from proposal to outcome: repeats, limits, the yes, the claim and the send."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace

import anyio

from copilot.errors import CopilotError, StoreError, ToolError
from copilot.records import FiledTicket, Json, NewTicket, TicketOutcome, User
from copilot.store import audit
from copilot.store.ledger import SAME_TITLE_SECONDS, Entry, Ledger, Proposal
from copilot.tools import outcomes
from copilot.tools.approval import Approver, Review, Verdict
from copilot.tools.arguments import parse
from copilot.tools.definition import Context, Tool
from copilot.tools.delivery import Delivery
from copilot.tools.repeats import keys_of, title_of, visible_fields

PROMPTS_PER_QUESTION = 3


@dataclass
class Desk:
    """What the writes of one question share."""

    ledger: Ledger
    approver: Approver | None
    warnings_for: Callable[[Json], list[str]]
    lock: anyio.Lock = field(default_factory=anyio.Lock)
    outcomes: list[TicketOutcome] = field(default_factory=list)
    prompts: int = 0
    said_no: bool = False
    sent: int = 0
    seconds_prompting: float = 0.0


class Write:
    def __init__(
        self, desk: Desk, tool: Tool, user: User, context: Context, row: audit.Entry
    ) -> None:
        self._desk, self._tool, self._user, self._context = desk, tool, user, context
        self._ledger, self._row = desk.ledger, row
        tracker = context.sources.tickets if tool.needs == "tickets" else None
        self._delivery = Delivery(desk.ledger, tracker, context.redactor)
        self.destination = tracker.label if tracker else tool.name
        self._question = "File this ticket?"
        self._notes: list[str] = []
        self._overridden: set[int] = set()
        self._may_override = False
        self._scope = anyio.CancelScope()
        self._latest: Proposal | None = None

    def proposal(self, args: Json, session: str, incident: str | None) -> Proposal:
        blank = Proposal(
            tool=self._tool.name,
            destination=self.destination,
            demo=self._context.sources.demo,
            session=session,
            incident=incident,
            asked_by=self._user.name,
            title="",
            severity="",
            args={},
            warnings=(),
        )
        return self._revised(blank, args)

    async def run(self, proposal: Proposal, *, may_override: bool = False) -> TicketOutcome:
        """`proposal` may be an entry of the ledger that a person has come back to."""
        self._latest, self._may_override = proposal, may_override
        async with self._desk.lock:
            try:
                with self._scope:
                    outcome = await self._settle(proposal)
            except (ToolError, StoreError) as error:
                self._row.decision = "approved" if self._row.approved_by else "refused"
                outcome = outcomes.refused(self._latest, error)
        outcome = TicketOutcome(**self._context.redactor.data(vars(outcome)))
        self._desk.outcomes.append(outcome)
        return outcome

    async def _settle(self, proposal: Proposal) -> TicketOutcome:
        while True:
            held = await self._hold(proposal)
            resumed = isinstance(proposal, Entry) and held.state != "created"
            if held.state != "draft" and not resumed:
                return self._repeat(held)
            try:
                if outcome := await self._decide(proposal, held):
                    return outcome
            finally:
                with suppress(StoreError):
                    self._ledger.release(held)

    async def _hold(self, proposal: Proposal) -> Entry:
        if isinstance(proposal, Entry):
            entry = await self._delivery.refresh(self._ledger.get(proposal.id))
            if entry.state == "unknown":
                self._question = "Send it again?"
                self._notes.append(
                    f"An earlier send has an unknown outcome ({entry.error}), and no look-up "
                    "found it. Check the tracker: sending again may make a second ticket."
                )
            return entry
        while True:
            entry = self._ledger.hold(proposal, keys_of(proposal), self._overridden)
            entry = await self._delivery.refresh(entry)
            if entry.closed or entry.state == "failed":
                continue
            if entry.state == "draft" or not self._overriding(entry.tracker_id or entry.id):
                return entry
            self._overridden.add(entry.number)

    async def _decide(self, proposal: Proposal, held: Entry) -> TicketOutcome | None:
        """None if things changed during the prompt, so that the proposal must be seen anew."""
        if isinstance(proposal, Entry) and (first := self._ledger.repeat(held, keys_of(held))):
            first = await self._delivery.refresh(first)
            if first.state in ("created", "unknown") and not first.closed:
                return self._repeat(first)
        other = await self._open_elsewhere(proposal)
        if other and not self._overriding(other.id):
            self._row.decision = "duplicate"
            return outcomes.filed_elsewhere(proposal, other)
        if self._desk.said_no:
            self._row.decision = "declined"
            return outcomes.declined(proposal, "the engineer has already said no")
        verdict = await self._ask(proposal, held)
        if verdict.answer == "no":
            self._desk.said_no, self._row.decision = True, "declined"
            return outcomes.declined(proposal, "the engineer said no")
        if verdict.answer == "absent" and self._may_override and (other or self._overridden):
            self._overridden.clear()  # nobody is there to override, so it is a repeat after all
            return None
        final = self._latest = self._revised(proposal, verdict.fields or {})
        if final.args != proposal.args:  # so that an edit outlives a crash or a draft
            self._ledger.reword(held, final, keys_of(final))
        if verdict.answer == "absent":
            self._row.decision = "draft"
            kept = held.state != "draft" or self._ledger.keep(held)
            return outcomes.of_entry(self._ledger.get(held.id)) if kept else None
        self._row.decision, self._row.approved_by = "approved", self._user.name
        self._scope.shield = True  # after the yes, a first Ctrl-C waits for the result
        return await self._file(proposal, final, held, other)

    async def _file(
        self, proposal: Proposal, approved: Proposal, held: Entry, known: FiledTicket | None
    ) -> TicketOutcome:
        self._row.args = approved.args
        # A colleague may have filed while the prompt was open.
        if not known and (other := await self._open_elsewhere(proposal, approved)):
            return outcomes.filed_elsewhere(approved, other)
        keys = [*keys_of(proposal), *keys_of(approved)]
        entry, ours = self._ledger.claim(held, approved, keys, self._user.name, self._overridden)
        if not ours:
            return outcomes.of_entry(await self._delivery.refresh(entry), repeat=True)
        args = parse(self._tool, approved.args, self._user, self._context)

        async def write(ticket: NewTicket) -> FiledTicket:
            context = replace(self._context, ticket=ticket)
            filed: FiledTicket = await self._tool(self._user, args, context)
            return filed

        self._desk.sent += 1
        return outcomes.of_entry(await self._delivery.send(entry, write))

    async def _ask(self, proposal: Proposal, held: Entry) -> Verdict:
        desk = self._desk
        if desk.approver is None:
            return Verdict("absent")
        if desk.prompts >= PROMPTS_PER_QUESTION:
            raise ToolError(f"A question may prompt at most {PROMPTS_PER_QUESTION} times.")
        if held.state == "draft":
            self._ledger.check_limit()
        desk.prompts += 1
        started = time.monotonic()
        try:
            verdict = await desk.approver.review(self._review(proposal, held))
        finally:
            desk.seconds_prompting += time.monotonic() - started
        if verdict.answer == "absent":
            desk.approver = None  # nobody is there, so the rest need not wait too
        return verdict

    def _review(self, proposal: Proposal, held: Entry) -> Review:
        similar = [
            f"{entry.tracker_id or entry.id} {entry.severity} {entry.title} "
            f"({entry.state}, {outcomes.age(entry.at)})"
            for entry in self._ledger.since(time.time() - 7 * SAME_TITLE_SECONDS)
            if entry.number != held.number and _alike(entry, proposal)
        ]
        return Review(
            tool=self._tool.name,
            destination=outcomes.place(proposal),
            fields=visible_fields(proposal.args),
            asked_by=proposal.asked_by,
            similar=similar[:5],
            warnings=[*dict.fromkeys(self._notes), *proposal.warnings],
            question=self._question,
            revise=lambda fields: self._review(self._revised(proposal, fields), held),
        )

    def _revised(self, proposal: Proposal, fields: Json) -> Proposal:
        redacted = self._context.redactor.data({**proposal.args, **fields})
        args = parse(self._tool, redacted, self._user, self._context).model_dump(mode="json")
        # A draft's evidence is gone by the time it is approved, so its warnings are kept.
        kept = isinstance(proposal, Entry) or args == proposal.args
        warnings = proposal.warnings if kept else self._desk.warnings_for(visible_fields(args))
        severity = str(args.get("severity", ""))
        return replace(
            proposal, title=title_of(args), severity=severity, args=args, warnings=warnings
        )

    async def _open_elsewhere(self, *proposals: Proposal) -> FiledTicket | None:
        try:
            return await self._delivery.open_elsewhere(proposals)
        except CopilotError as error:
            reason = self._context.redactor.text(str(error))
            self._notes.append(f"Could not look for an open ticket for this incident: {reason}")
            return None

    def _overriding(self, first: str) -> bool:
        if not (self._may_override and self._desk.approver):
            return False
        self._question = "File a second ticket anyway?"
        self._notes.append(f"This repeats {first}.")
        return True

    def _repeat(self, entry: Entry) -> TicketOutcome:
        self._row.decision = "duplicate"
        return outcomes.of_entry(entry, repeat=True)


def _alike(entry: Entry, proposal: Proposal) -> bool:
    """Of the same kind and user, and either from the last day or with a long word in common."""
    if entry.state == "discarded" or any(
        getattr(entry, name) != getattr(proposal, name) for name in ("tool", "demo", "asked_by")
    ):
        return False
    words = [{w.strip(":,.") for w in p.title.casefold().split()} for p in (entry, proposal)]
    shared = any(len(word) > 4 for word in words[0] & words[1])
    return shared or time.time() - entry.at < SAME_TITLE_SECONDS
