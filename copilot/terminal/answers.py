"""An answer as plain Markdown, as JSON, and on a terminal."""

import re
import sys
from collections.abc import Iterator
from dataclasses import asdict

from copilot.agent.events import Answer, Status, Usage
from copilot.records import Evidence, Json, TicketOutcome, to_json
from copilot.terminal.text import inert, one_line, write

DEMO_LABEL = "Demo data: this is the built-in example system, not yours."
UNVERIFIED = "Unverified (not found in the evidence):"


def describe_call(tool: str, args: Json) -> str:
    given = (f"{name}={to_json(value)}" for name, value in args.items() if value is not None)
    return f"{tool}({', '.join(part if len(part) < 80 else part[:77] + '…' for part in given)})"


def literal(text: object) -> str:
    """Outside text as one line of Markdown that holds no link, image or HTML."""
    return re.sub(r"\\(?=[<(\[\\])|<(?=[A-Za-z/!?])|(?<=\])[(\[]", r"\\\g<0>", one_line(text))


def cited(answer: Answer) -> list[Evidence]:
    """What the text cites; if it cites nothing, all that was read."""
    names = set(re.findall(r"\bE\d+\b", answer.text))
    for first, last in re.findall(r"\bE(\d{1,6})\s*[-\u2013]\s*E?(\d{1,6})\b", answer.text):
        names |= {e.id for e in answer.evidence if int(first) <= int(e.id[1:]) <= int(last)}
    return [item for item in answer.evidence if item.id in names] or list(answer.evidence)


def citation(item: Evidence) -> str:
    finding = f": {item.headline}" if item.headline else ""
    return f"[{item.id}] {literal(describe_call(item.tool, item.args) + finding)}"


def ticket_line(ticket: TicketOutcome) -> str:
    return f'Ticket {ticket.severity} "{ticket.title}": {ticket.message}'


def body(answer: Answer) -> Iterator[str]:
    """The text, then what code has to say about it."""
    fences = re.findall(r"(?m)^(`{3,}|~{3,})", answer.text)
    unclosed = f"\n{fences[-1]}" if len(fences) % 2 and len(set(fences)) == 1 else ""
    yield inert(answer.text) + unclosed or f"No answer: {literal(answer.error)}"
    yield from (literal(ticket_line(ticket)) for ticket in answer.tickets)
    if answer.unverified:
        yield "\n".join([f"**{UNVERIFIED}**", *(f"- {literal(c)}" for c in answer.unverified)])
    yield from (f"Note: {literal(note)}" for note in answer.notes)


def author(answer: Answer) -> str:
    return f"{answer.model} ({answer.provider})" if answer.model else "no model (built-in triage)"


def as_markdown(answer: Answer, session: str) -> str:
    """It stands alone in a file."""
    asked = f"Asked at {answer.asked_at}; model: {literal(author(answer))}; session {session}."
    parts = [
        *([f"**{DEMO_LABEL}**"] if answer.demo else []),
        *body(answer),
        "---",
        f"Question: {literal(answer.question)}",
        asked,
        "\n".join(f"- {citation(item)}" for item in cited(answer)),
    ]
    return "\n\n".join(filter(None, parts))


def as_json(answer: Answer, session: str | None) -> Json:
    labelled = answer.demo and answer.text
    return {
        "status": answer.status,
        "answer": f"**{DEMO_LABEL}**\n\n{answer.text}" if labelled else answer.text,
        "provider": answer.provider or None,
        "model": answer.model,
        "demo": answer.demo,
        "session": session,
        "evidence": [item.public() for item in answer.evidence],
        "unverified": list(answer.unverified),
        "tickets": [asdict(ticket) for ticket in answer.tickets],
        "usage": asdict(answer.usage),
        "notes": list(answer.notes),
        "error": answer.error,
    }


def unanswered(status: Status, message: str) -> Json:
    """The same object, for a run that ended before any question was put."""
    return as_json(Answer("", status, "", "", None, "", error=message), None)


def show(answer: Answer, session: str, *, pictures: bool = False) -> None:
    if sys.stdout.isatty():
        _draw(answer, pictures)
    elif answer.text or answer.tickets:
        write(as_markdown(answer, session))


def spending(usage: Usage, dollars: float | None) -> str:
    cached = f" ({usage.cache_read_tokens:,} cached)" if usage.cache_read_tokens else ""
    cost = "cost unknown" if dollars is None else f"${dollars:.4f}"
    return f"{usage.input_tokens:,} tokens in{cached}, {usage.output_tokens:,} out · {cost}"


def _draw(answer: Answer, pictures: bool) -> None:
    from rich.console import RenderableType

    from copilot.agent.cost import cost_usd
    from copilot.terminal import findings, screen
    from copilot.terminal.markdown import Markdown

    parts: list[RenderableType] = [""] if answer.evidence else []
    if answer.text:
        parts += screen.demo_label(answer.demo)
        parts += [Markdown(answer.text), ""]
        parts += findings.pictures(cited(answer)) if pictures else []
    for ticket in answer.tickets:
        style = {"created": "good", "duplicate": "", "declined": ""}.get(ticket.status, "warn")
        parts.append(screen.text(one_line(ticket_line(ticket)), style))
    if answer.unverified:
        parts.append(screen.text(UNVERIFIED, "bad"))
        parts += [screen.text(f"  {one_line(claim)}", "warn") for claim in answer.unverified]
    parts += [screen.text(f"Note: {one_line(note)}", "warn") for note in answer.notes]
    footer = [f"{answer.seconds:.1f} s", answer.model or "no model"]
    if answer.usage.requests:
        footer.append(spending(answer.usage, cost_usd(answer.provider, answer.model, answer.usage)))
    if answer.text or answer.tickets:
        screen.show([*parts, screen.text(" · ".join(footer), "dim")])
