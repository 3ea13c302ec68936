"""Proposes the ticket that the engineer asked for."""

import hashlib

from copilot.agent.triage.case import Case, unusual_metrics
from copilot.agent.triage.question import TicketWish
from copilot.agent.triage.reads import TICKET, Reader, data
from copilot.agent.triage.verdict import Verdict
from copilot.agent.triage.wording import cite, code
from copilot.analysis.metrics import ERROR_LIMIT, metric_named

_OUTCOMES = {
    "created": "filed",
    "duplicate": "already filed, so not filed again",
    "declined": "declined, so not filed",
    "awaiting_approval": "saved as a draft, and not filed until it is approved",
    "unknown": "sent, but whether it was filed is not known",
}


def _severity(case: Case | None, verdict: Verdict | None) -> str:
    if case is None or verdict is None:
        return "SEV3"
    if any(look.status == "down" for look in case.chain[:1]):
        return "SEV1"
    metrics = data(case.asked.health).get("metrics", ())
    if any(r["metric"] == "error_rate" and (r["current"] or 0) >= ERROR_LIMIT for r in metrics):
        return "SEV2"
    return "SEV3" if verdict.trouble else "SEV4"


def _title(case: Case, verdict: Verdict) -> str:
    """It holds no figure or log text, so the same incident keeps the same title."""
    asked, origin = case.asked, case.origin
    if not verdict.trouble:
        return f"{asked.service}: reported problem, not confirmed by triage"
    labels = [metric_named(row["metric"]).label for row in unusual_metrics(asked)]
    title = f"{asked.service}: " + (f"unusual {labels[0]}" if labels else "errors")
    if origin is not asked:
        title += f", likely from {origin.service}"
    return title + (f" after deploy {origin.deploy['version']}" if origin.deploy else "")


async def propose(
    reader: Reader, wish: TicketWish, summary: str, case: Case | None, verdict: Verdict | None
) -> str:
    if wish.only_if_trouble and not (verdict and verdict.trouble):
        return "**Ticket:** none was proposed, as no trouble was found."
    if TICKET not in reader.offered:
        return "**Ticket:** none was proposed, as this run or this user may not file one."
    title = wish.title or (_title(case, verdict) if case and verdict else None)
    if title is None:
        return "**Ticket:** none was proposed, as nothing was found. Name a service, or give a title in quotes after the word titled."
    title, severity = " ".join(title.split())[:100], wish.severity or _severity(case, verdict)
    key = "triage-" + hashlib.sha256(f"{severity} {title} {summary}".encode()).hexdigest()[:16]
    args = {
        "title": title,
        "severity": severity,
        "summary": summary[:10_000],
        "idempotency_key": key,
    }
    read = await reader.call(TICKET, args)
    outcome = (
        f"not filed: {code(read.result['error'], 300)}"
        if read.is_error
        else _OUTCOMES[read.result["status"]]
    )
    return f"**Ticket:** {outcome} {cite(read)}."
