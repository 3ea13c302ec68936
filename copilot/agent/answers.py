"""Makes the Answer of a finished question: redacted, checked, and given its status."""

import re
import time

from copilot.agent.check.images import defuse_images
from copilot.agent.events import Answer, Status, Usage
from copilot.agent.inquiry import Inquiry
from copilot.providers.protocol import Provider
from copilot.records import Evidence


def conclude(
    inquiry: Inquiry,
    provider: Provider | None,
    text: str = "",
    status: Status | None = None,
    error: str | None = None,
) -> Answer:
    executor = inquiry.executor
    text = defuse_images(executor.context.redactor.text(text).strip())
    if status is None:
        status, error = _status(inquiry)
    evidence, by_model = _evidence_for(inquiry, text), bool(text) and not inquiry.by_rules
    if by_model and not evidence:
        _note_if_unfounded(inquiry, text)
    return Answer(
        question=inquiry.question,
        status=status,
        text=text,
        provider=provider.name if provider else "offline",
        model=provider.model if provider and not inquiry.by_rules else None,
        asked_at=inquiry.asked_at,
        evidence=evidence,
        unverified=unverified(inquiry, text) if by_model else [],
        tickets=executor.tickets,
        notes=[*inquiry.notes, *executor.unfiled.values()],
        error=error and inquiry.line(error),
        usage=Usage(**inquiry.usage),
        seconds=round(time.monotonic() - inquiry.started, 3),
        demo=executor.context.sources.demo,
    )


def unverified(inquiry: Inquiry, text: str) -> list[str]:
    from copilot.agent.check import claims

    given, everything = [*inquiry.given, inquiry.question], inquiry.executor.evidence
    # A long session holds hundreds of results. They are all read only to settle a doubt.
    nearest = _evidence_for(inquiry, text)
    doubts = claims.unverified(text, nearest, given)
    if doubts and len(nearest) < len(everything):
        return claims.unverified(text, everything, given)
    return doubts


def _evidence_for(inquiry: Inquiry, text: str) -> list[Evidence]:
    wanted = {*inquiry.evidence, *re.findall(r"\bE\d+\b", text)}
    return [item for item in inquiry.executor.evidence if item.id in wanted]


def _note_if_unfounded(inquiry: Inquiry, text: str) -> None:
    """'Yes, it is healthy' holds no value for the evidence check to doubt."""
    services = inquiry.executor.context.sources.catalogue.visible(inquiry.user)
    said = f"{inquiry.question} {text}".casefold()
    if any(service.name.casefold() in said for service in services):
        inquiry.note("The model read nothing and cites nothing, so this rests on no evidence.")


def _status(inquiry: Inquiry) -> tuple[Status, str | None]:
    """The first that applies, in the order of the exit codes."""
    tickets = inquiry.executor.tickets
    outcomes = {ticket.status for ticket in tickets}
    if "failed" in outcomes and outcomes <= {"failed", "declined"}:
        return "failed", next(ticket.message for ticket in tickets if ticket.status == "failed")
    if outcomes & {"awaiting_approval", "unknown"}:
        return "awaiting_approval", None
    if inquiry.partial or any(item.partial for item in inquiry.evidence.values()):
        return "partial", None
    return "answered", None
