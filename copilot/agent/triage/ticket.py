"""Proposes the ticket that the engineer asked for."""

import hashlib

from copilot.agent.triage.case import Case
from copilot.agent.triage.question import TicketWish
from copilot.agent.triage.reads import TICKET, Reader
from copilot.agent.triage.verdict import Verdict
from copilot.agent.triage.wording import cite, code
from copilot.analysis.metrics import ERROR_LIMIT, metric_named

_NONE = "**Ticket:** none was proposed, as"
_OUTCOMES = {
    "created": "filed",
    "duplicate": "already filed, so not filed again",
    "declined": "declined, so not filed",
    "awaiting_approval": "saved as a draft, and not filed until it is approved",
    "unknown": "sent, but whether it was filed is not known",
}


def _severity(case: Case, verdict: Verdict) -> str:
    if case.asked.status == "down":
        return "SEV1"
    errors = [row["current"] for row in case.asked.unusual if row["metric"] == "error_rate"]
    if errors and errors[0] >= ERROR_LIMIT:
        return "SEV2"
    return "SEV3" if verdict.trouble else "SEV4"


def _title(case: Case, verdict: Verdict) -> str:
    """It holds no figure or log text, so the same incident keeps the same title."""
    asked, origin = case.asked, case.origin
    if not verdict.trouble:
        return f"{asked.service}: reported problem, not confirmed by triage"
    symptoms = [
        f"{'low' if row['state'] == 'low' else 'high'} {metric_named(row['metric']).label}"
        for row in asked.unusual
    ]
    fallback = "errors in the logs" if asked.errors.lead or asked.errors.undated else "suspected"
    title = f"{asked.service}: {next(iter(symptoms), fallback)}"
    if origin is not asked:
        title += f", likely from {origin.service}"
    return title + (f" after deploy {origin.deploy['version']}" if origin.deploy else "")


async def propose(
    reader: Reader, wish: TicketWish, summary: str, found: tuple[Case, Verdict] | None
) -> str:
    if wish.only_if_trouble and not (found and found[1].trouble):
        return f"{_NONE} no trouble was found."
    if TICKET not in reader.offered:
        return f"{_NONE} this run or this user may not file one."
    title = " ".join((wish.title or (_title(*found) if found else "")).split())[:100]
    if not title:
        return f'{_NONE} nothing was found. Name a service, or add: titled "...".'
    severity = wish.severity or (_severity(*found) if found else "SEV3")
    key = hashlib.sha256(f"{severity} {title} {summary}".encode(errors="replace")).hexdigest()
    fields = {"title": title, "severity": severity, "summary": summary[:10_000]}
    sent = await reader.call(TICKET, {**fields, "idempotency_key": f"triage-{key[:16]}"})
    if sent.is_error:
        return f"**Ticket:** not filed: {code(sent.result['error'], 300)} {cite(sent)}."
    return f"**Ticket:** {_OUTCOMES[sent.result['status']]} {cite(sent)}."
