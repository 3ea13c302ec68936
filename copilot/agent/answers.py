"""Makes the Answer of a finished question: redacted, checked, and given its status."""

import re
import time

from copilot.agent.events import Answer, Status, Usage
from copilot.agent.history import number
from copilot.agent.inquiry import Inquiry
from copilot.providers.protocol import Provider

_LONGEST_ERROR = 1000


def conclude(
    inquiry: Inquiry,
    provider: Provider | None,
    text: str = "",
    status: Status | None = None,
    error: str | None = None,
) -> Answer:
    executor = inquiry.executor
    redact = executor.context.redactor.text
    text = _without_live_images(redact(text).strip())
    if status is None:
        status, error = _status(inquiry)
    wanted = {*inquiry.evidence, *re.findall(r"\bE\d+\b", text)}
    return Answer(
        question=inquiry.question,
        status=status,
        text=text,
        provider=provider.name if provider else "offline",
        model=provider.model if provider and not inquiry.by_rules else None,
        asked_at=inquiry.asked_at,
        evidence=sorted((item for item in executor.evidence if item.id in wanted), key=number),
        unverified=unverified(inquiry, text) if text and not inquiry.by_rules else [],
        tickets=executor.tickets,
        notes=list(inquiry.notes),
        error=error and redact(error)[:_LONGEST_ERROR],
        usage=Usage(**inquiry.usage),
        seconds=round(time.monotonic() - inquiry.started, 3),
        demo=executor.context.sources.demo,
    )


def unverified(inquiry: Inquiry, text: str) -> list[str]:
    from copilot.agent.check import claims

    return claims.unverified(text, inquiry.executor.evidence, [*inquiry.given, inquiry.question])


def _without_live_images(text: str) -> str:
    from copilot.agent.check.images import defuse_images

    return defuse_images(text)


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
