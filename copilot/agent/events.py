"""What the loop reports. The REPL, piped output, --json and the eval all consume these."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from copilot.records import Evidence, Json, TicketOutcome

Status = Literal["answered", "partial", "awaiting_approval", "failed", "interrupted"]


@dataclass(frozen=True)
class Usage:
    """`input_tokens` is the total, of which the two cache counts are parts."""

    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


@dataclass(frozen=True)
class Answer:
    """One question and all that came of it. Every text in it is redacted."""

    question: str
    status: Status
    text: str
    """Markdown. Empty when there is no answer, and then `error` says why."""
    provider: str
    model: str | None
    asked_at: str
    """By the data's clock, in ISO 8601."""
    evidence: Sequence[Evidence] = ()
    """What this question read, and any earlier evidence that the text cites."""
    unverified: Sequence[str] = ()
    tickets: Sequence[TicketOutcome] = ()
    notes: Sequence[str] = ()
    """Why it is partial: a budget ran out, or built-in triage stood in."""
    error: str | None = None
    usage: Usage = field(default_factory=Usage)
    seconds: float = 0.0
    demo: bool = False


@dataclass(frozen=True)
class RequestStarted:
    """The model is being asked. Text from an earlier request was narration, or was abandoned."""


@dataclass(frozen=True)
class TextStreamed:
    """All the text of the current reply so far, redacted. It is no answer until Finished."""

    text: str


@dataclass(frozen=True)
class CallStarted:
    number: int
    """Pairs this event with its CallFinished."""
    tool: str
    args: Json


@dataclass(frozen=True)
class CallFinished:
    number: int
    evidence: Evidence


@dataclass(frozen=True)
class Notice:
    """One line for the operator: a retry, a fresh history, a stand-in."""

    text: str


@dataclass(frozen=True)
class Finished:
    """The last event of every question, also of one that failed or was cancelled."""

    answer: Answer


Event = RequestStarted | TextStreamed | CallStarted | CallFinished | Notice | Finished
Listener = Callable[[Event], None]
