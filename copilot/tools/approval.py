"""What the executor asks of whoever can say yes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from copilot.records import Json


@dataclass(frozen=True)
class Review:
    """A write, exactly as it would be sent."""

    tool: str
    destination: str
    fields: Json
    asked_by: str
    similar: Sequence[str]
    warnings: Sequence[str]
    question: str
    revise: Callable[[Json], "Review"]
    """The review of an edited text. Raises ToolError if that text is not valid."""


@dataclass(frozen=True)
class Verdict:
    """`absent` is nobody there to ask. `fields` are those that the person saw last."""

    answer: Literal["yes", "no", "absent"]
    fields: Json | None = None


class Approver(Protocol):
    async def review(self, request: Review) -> Verdict: ...


class Refuser:
    """Says no to everything, and counts how often it was asked."""

    def __init__(self) -> None:
        self.asked = 0

    async def review(self, request: Review) -> Verdict:
        self.asked += 1
        return Verdict("no")
