"""A session as the first draft of a postmortem, in Markdown."""

import json
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from copilot.agent.events import Answer
from copilot.clock import iso
from copilot.records import Evidence
from copilot.store.ledger import Entry
from copilot.terminal.answers import DEMO_LABEL, author, body, citation, literal
from copilot.terminal.text import inert

TO_WRITE = ("Impact", "Root cause", "What went well, and what did not", "Action items")


def postmortem(
    session: str,
    answers: Sequence[Answer],
    evidence: Sequence[Evidence],
    tickets: Sequence[Entry],
    *,
    demo: bool,
) -> str:
    answered = [answer for answer in answers if answer.text]
    subject = tickets[0].title if tickets else answers[0].question if answers else session
    parts = [f"**{DEMO_LABEL}**"] if demo else []
    parts += [f"# Postmortem draft: {literal(subject[:120])}"]
    parts += [f"From session {session}. Times are in UTC. Check it before you share it."]
    parts += ["## Summary", _summary(answered), "## Timeline", _timeline(evidence, tickets)]
    parts += [part for heading in TO_WRITE for part in (f"## {heading}", "_To be written._")]
    parts += ["## Questions and answers"]
    for answer in answers:
        parts += [f"### {literal(answer.question)}"]
        parts += [f"_{answer.asked_at}, {literal(author(answer))}_", *body(answer)]
    parts += ["## Evidence"]
    for item in evidence:
        result = inert(json.dumps(item.result, indent=1, ensure_ascii=False))
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", result))])
        parts += [f"### {item.id}", citation(item), f"{fence}json\n{result}\n{fence}"]
    return "\n\n".join(parts)


def _summary(answers: Sequence[Answer]) -> str:
    """An answer leads with its conclusion. The one that cites the most is the diagnosis."""
    if not answers:
        return "No question was answered in this session."
    best = max(reversed(answers), key=lambda a: len(set(re.findall(r"\bE\d+\b", a.text))))
    paragraphs = (p for p in best.text.split("\n\n") if not re.match(r"#+ .*$|```|~~~", p))
    lead = inert(re.split("```|~~~", next(paragraphs, ""))[0].strip())
    return lead + ("\n\nParts of this answer are unverified; see below." if best.unverified else "")


def _timeline(evidence: Sequence[Evidence], tickets: Sequence[Entry]) -> str:
    events: dict[object, tuple[str, str]] = {}
    for item in evidence:
        for key, time, what in _events(item):
            if time and (key not in events or time < events[key][0]):
                events[key] = time, f"{literal(what)} [{item.id}]"
    for ticket in tickets:
        what = f"Ticket {ticket.tracker_id or ticket.id} ({ticket.state}): {ticket.severity}"
        time = iso(datetime.fromtimestamp(ticket.at, UTC))
        events[ticket.id] = time, literal(f"{what} {ticket.title} {ticket.url or ''}")
    lines = [f"- {time}: {what}" for time, what in sorted(events.values())]
    return "\n".join(lines) or "The evidence holds no deploy, onset or error."


def _events(item: Evidence) -> Iterator[tuple[object, str | None, str]]:
    """What identifies each event, when it was, and its words."""
    result, service = item.result, item.result.get("service") or item.args.get("service")
    rows = [result, *result.get("suspects", ()), *result.get("dependencies", ())]
    for row in (row for row in rows if isinstance(row, dict)):
        name = row.get("service", service)
        yield ("onset", name), row.get("began"), f"{name}: change began: {row.get('reason')}"
        yield ("end", name), row.get("ended"), f"{name}: back to normal"
        for deploy in (*row.get("deploys", ()), row.get("deploy_before_change")):
            if isinstance(deploy, dict):
                what = (
                    f"{name}: deploy {deploy['version']} ({deploy['outcome']}) {deploy['summary']}"
                )
                yield (name, deploy["version"], deploy["time"]), deploy["time"], what
    signatures = [s for s in result.get("signatures", ()) if isinstance(s, dict)]
    # A steady error did not begin when the window did.
    fresh = [s for s in signatures if s["trend"] in ("new", "unknown")]
    for found in [s for s in fresh if s["level"] in ("ERROR", "FATAL")][:5]:
        what = f"{service}: first error: `{found['template'][:200].replace('`', ' ')}`"
        yield (service, found["id"]), found["first_seen"], what
