"""What the model is shown during one question, kept within its context.

Turns are only ever appended, because editing one voids the reasoning signed after it. When they no
longer fit, or were written for another set-up, a fresh history starts from a recap.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

from copilot.agent import recap
from copilot.agent.history import History, Thread, number
from copilot.agent.inquiry import Inquiry
from copilot.errors import ProviderError
from copilot.providers.protocol import Provider
from copilot.providers.turns import ModelTurn, Result, Turn, UserTurn
from copilot.records import Evidence, ToolSpec, to_json

_MOST_FOR_A_RECAP = 20_000
_PER_MESSAGE = 10
_OPAQUE = ("signature", "encrypted_content", "data", "id", "call_id", "arguments")
"""Fields that are ciphertext or ids, and arguments, which are looked at in their parsed form."""


class Window:
    def __init__(
        self, history: History, inquiry: Inquiry, provider: Provider, system: str, question: str
    ) -> None:
        self.system = system
        self.tools: Sequence[ToolSpec] = inquiry.executor.offered(inquiry.user)
        self._history, self._inquiry, self._question = history, inquiry, question
        fixed = to_json([system, [vars(tool) for tool in self.tools]])
        identity = to_json([provider.name, provider.model, vars(history.scope), fixed])
        self._setup = hashlib.sha256(identity.encode()).hexdigest()
        for_reply = min(provider.max_output_tokens, provider.context_tokens // 4)
        self._room = provider.context_tokens - for_reply - recap.tokens(fixed)
        self._told = self._private = False
        self.turns: list[Turn] = []
        self._open()

    def _open(self) -> None:
        thread = self._history.thread
        if thread is None or thread.setup != self._setup:
            if thread or self._history.left_out:
                self._tell("The model, prompt, permissions or sources have changed")
            elif any(answer.model and answer.text for answer in self._history.answers):
                self._tell("The model's own history was not kept")
            self._rebuild()
            return
        self._private = thread.private
        self.turns = list(thread.turns)
        self.turns += self._catch_up(thread.answers_seen, thread.last_evidence)

    def append(self, turn: Turn) -> None:
        if isinstance(turn, ModelTurn):
            written = [turn.text, [(c.name, c.args) for c in turn.calls], _readable(turn.blocks)]
            redacted = self._inquiry.executor.context.redactor.data(written)
            self._private |= to_json(redacted) != to_json(written)
        self.turns.append(turn)

    def fit(self) -> None:
        if _size(self.turns) > self._room:
            if self._history.answers:
                self._tell("The model's context is full")
            self._rebuild()

    def shrink(self) -> None:
        """The server found the request too long, so our estimate of its context was wrong."""
        self._room = min(self._room, _size(self.turns)) // 2
        self.fit()

    def drop_reasoning(self) -> None:
        self.turns = [
            replace(t, blocks=None) if isinstance(t, ModelTurn) else t for t in self.turns
        ]

    def thread(self) -> Thread:
        """The history to carry on from, once the question in hand is among the answers."""
        last = max(map(number, self._inquiry.executor.evidence), default=0)
        seen = len(self._history.answers) + 1
        return Thread(self._setup, tuple(self.turns), seen, last, self._private)

    def _tell(self, why: str) -> None:
        if not self._told:
            self._inquiry.notice(f"{why}: a fresh history starts from a recap of this session.")
        self._told = True

    def _rebuild(self) -> None:
        if recap.tokens(self._question) > self._room:
            raise ProviderError(
                "the question, prompt and tools do not fit the model's context; shorten the "
                "question, or give the model a larger context and set model.context_tokens"
            )
        before, self.turns = self.turns, self._catch_up(0, 0, self._round_in_hand())
        if self.turns[:-1] != before[:-1]:
            self.drop_reasoning()

    def _round_in_hand(self) -> ModelTurn | None:
        """It stays a round of calls and results, unless even that would take too much room."""
        if self.turns and isinstance(last := self.turns[-1], ModelTurn):
            for turn in (last, replace(last, text="", blocks=None)):
                least = _size([turn], results=False) + len(turn.calls) * recap.LEAST_TOKENS
                if least <= self._room // 2:
                    return turn
        return None

    def _catch_up(
        self, answers_seen: int, last_seen: int, kept: ModelTurn | None = None
    ) -> list[Turn]:
        """The question, led by what the model has not seen, and followed by the round in hand."""
        answers = self._history.answers
        results = list(kept.results) if kept else []
        in_round = {result.evidence for result in results}
        evidence = {item.id: item for item in self._inquiry.executor.evidence}
        unseen = [e for e in evidence.values() if number(e) > last_seen and e.id not in in_round]
        # What was read for this question, or by hand since the last one, comes first for room.
        answered = max((number(item) for a in answers for item in a.evidence), default=0)
        room = (
            self._room - recap.tokens(self._question) - _size([kept] if kept else [], results=False)
        )
        most = max(1, room // (2 * recap.LEAST_TOKENS) - len(results))
        recent = [item for item in unseen if number(item) > answered][-most:]
        older = unseen[: len(unseen) - len(recent)]
        past = recap.earlier(answers[answers_seen:], older, min(room // 4, _MOST_FOR_A_RECAP))
        if past and self._history.other_sources:
            past += "\nSome of this was read from other sources than those connected now."
        past = self._inquiry.executor.context.redactor.text(past)
        room -= recap.tokens(past) + sum(recap.tokens(recap.heading(item)) for item in recent)
        texts = [*(item.for_model() for item in recent), *(result.text for result in results)]
        share = recap.fair_share([*map(recap.tokens, texts)], room - 3 * _PER_MESSAGE)
        lines = [past, *(recap.heading(e) + self._shown(e, share) for e in recent), self._question]
        opening = UserTurn("\n\n".join(filter(None, lines)))
        if kept is None:
            return [opening]
        fitted = [
            self._refit(result, evidence.get(result.evidence or ""), share) for result in results
        ]
        return [opening, replace(kept, results=fitted)]

    def _refit(self, result: Result, evidence: Evidence | None, room: int) -> Result:
        return replace(result, text=self._shown(evidence, room)) if evidence else result

    def _shown(self, evidence: Evidence, room: int) -> str:
        text = recap.shown(evidence, room)
        if text != evidence.for_model():
            self._inquiry.note(
                "The model saw shortened results, to fit its context (model.context_tokens)."
            )
        return text


def _size(turns: Sequence[Turn], *, results: bool = True) -> int:
    total = 0
    for turn in turns:
        own = recap.tokens(turn.text)
        if isinstance(turn, ModelTurn):
            own += sum(recap.tokens(to_json(vars(call))) + _PER_MESSAGE for call in turn.calls)
            own = max(own, len(to_json(turn.blocks)) // 4)  # reasoning counts too
            own += sum(recap.tokens(result.text) for result in turn.results if results)
        total += own + _PER_MESSAGE
    return total


def _readable(value: object) -> object:
    if isinstance(value, dict):
        return [_readable(item) for key, item in value.items() if key not in _OPAQUE]
    return [_readable(item) for item in value] if isinstance(value, list) else value
