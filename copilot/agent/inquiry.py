"""One question in progress: what it has read, spent and been told."""

import time
from collections import Counter
from dataclasses import dataclass, field

from copilot.agent.events import CallFinished, CallStarted, Listener, Notice
from copilot.records import Evidence, Json, User
from copilot.tools.arguments import shown_args
from copilot.tools.executor import Executor

_LONGEST_LINE = 1000


@dataclass
class Inquiry:
    question: str
    executor: Executor
    user: User
    listener: Listener
    asked_at: str = ""
    given: list[str] = field(default_factory=list)
    """What else an answer may draw on without a citation: earlier questions, and the time."""
    started: float = field(default_factory=time.monotonic)
    evidence: dict[str, Evidence] = field(default_factory=dict)
    usage: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    partial: bool = False
    by_rules: bool = False
    """The text is built-in triage's, not a model's."""
    _calls: int = 0

    async def call(self, name: str, args: Json, *, by_hand: bool = False) -> Evidence:
        self._calls += 1
        number, redactor = self._calls, self.executor.context.redactor
        self.listener(CallStarted(number, redactor.text(name), shown_args(args, redactor)))
        execute = self.executor.execute_by_hand if by_hand else self.executor.execute
        evidence = await execute(name, args, self.user)
        self.evidence[evidence.id] = evidence
        self.listener(CallFinished(number, evidence))
        return evidence

    def line(self, text: str) -> str:
        """Fit to show, even if it quotes a server's error."""
        return self.executor.context.redactor.text(text)[:_LONGEST_LINE]

    def notice(self, text: str) -> None:
        self.listener(Notice(self.line(text)))

    def note(self, text: str, *, partial: bool = False) -> None:
        """Something to be said under the answer."""
        self.partial |= partial
        if (text := self.line(text)) not in self.notes:
            self.notes.append(text)
