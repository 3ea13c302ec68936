"""A session as it is saved, and how much of it a resumed conversation may use."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace

from pydantic import TypeAdapter, ValidationError

from copilot.agent.events import Answer
from copilot.errors import StoreError
from copilot.providers.turns import ModelTurn, UserTurn
from copilot.records import Evidence, Json, User
from copilot.settings import first_problem
from copilot.tools.executor import Executor

VERSION = 1


@dataclass(frozen=True)
class Scope:
    """What could be seen, and where. None stands for all."""

    demo: bool
    sources: list[str]
    tools: list[str] | None
    services: list[str] | None

    def covers(self, earlier: "Scope") -> bool:
        limits = ((self.tools, earlier.tools), (self.services, earlier.services))
        return self.demo == earlier.demo and all(
            now is None or (then is not None and set(then) <= set(now)) for now, then in limits
        )


@dataclass(frozen=True)
class Thread:
    """The history as one model has seen it. It holds answered questions only, so it is valid."""

    setup: str
    """A digest of all that must stay the same for the provider to accept `turns` again."""
    turns: Sequence[ModelTurn | UserTurn]
    answers_seen: int
    last_evidence: int
    private: bool = False
    """The model wrote a secret. Its turns cannot be edited, so they are never saved."""


@dataclass
class _Part:
    """A stretch of the session under one scope. Its answers cite evidence by id."""

    scope: Scope
    answers: list[tuple[Answer, list[str]]] = field(default_factory=list)
    evidence: list[Evidence] = field(default_factory=list)


@dataclass
class _State:
    parts: list[_Part]
    thread: Thread | None


class History:
    """What is out of the present scope stays saved, but is kept from the model and the screen."""

    def __init__(self, executor: Executor, user: User, state: Json | None) -> None:
        self._executor = executor
        self.scope = _scope(executor, user)
        loaded = _load(state) if state else _State([], None)
        self._earlier: list[Json] = state["parts"] if state else []
        self.thread = loaded.thread
        self.answers: list[Answer] = []
        self.left_out = 0
        """How many earlier answers and pieces of evidence are out of scope."""
        self.other_sources = any(p.scope.sources != self.scope.sources for p in loaded.parts)
        if state:
            self._resume(loaded.parts, user)
        self._inherited = max((number(e) for p in loaded.parts for e in p.evidence), default=0)
        # Each record is turned into JSON once, so that a save does not slow as the session grows.
        self._new_answers: list[object] = []
        self._new_evidence: dict[str, Json] = {}

    def _resume(self, parts: list[_Part], user: User) -> None:
        everything = [item for part in parts for item in part.evidence]
        self._executor.restore(everything, user)  # no id is ever given out twice
        same_world = [e for p in parts if p.scope.demo == self.scope.demo for e in p.evidence]
        kept = self._executor.restore(same_world, user)
        # An answer may repeat anything that its author could see, whatever it cites.
        self.answers = _answers([p for p in parts if self.scope.covers(p.scope)], kept)
        total = len(everything) + sum(len(part.answers) for part in parts)
        self.left_out = total - len(kept) - len(self.answers)

    def add(self, answer: Answer) -> None:
        self.answers.append(answer)
        self._new_answers.append(_dump_answer(answer))

    def dump(self, unfinished: Answer | None = None) -> Json:
        for item in self._executor.evidence:
            if number(item) > self._inherited and item.id not in self._new_evidence:
                self._new_evidence[item.id] = {**vars(item), "charts": _dump_charts(item)}
        part = {
            "scope": vars(self.scope),
            "answers": [*self._new_answers, *([_dump_answer(unfinished)] if unfinished else [])],
            "evidence": list(self._new_evidence.values()),
        }
        thread = self.thread and not self.thread.private and _dump_thread(self.thread)
        return {"version": VERSION, "parts": [*self._earlier, part], "thread": thread or None}


def read_session(state: Json) -> tuple[list[Answer], list[Evidence]]:
    """All that a saved session holds."""
    parts = _load(state).parts
    evidence = [item for part in parts for item in part.evidence]
    return _answers(parts, evidence), evidence


def number(evidence: Evidence) -> int:
    return int(evidence.id[1:])


def _scope(executor: Executor, user: User) -> Scope:
    sources = executor.context.sources
    labels = [source.label for kind, source in sources.present().items() if kind != "tickets"]
    return Scope(
        sources.demo,
        executor.context.redactor.data(labels),
        None if user.tools is None else sorted(user.tools),
        None if user.services is None else sorted(user.services),
    )


def _answers(parts: list[_Part], evidence: list[Evidence]) -> list[Answer]:
    by_id = {item.id: item for item in evidence}
    return [
        replace(answer, evidence=[by_id[name] for name in ids if name in by_id])
        for part in parts
        for answer, ids in part.answers
    ]


def _load(state: Json) -> _State:
    if state.get("version") != VERSION:
        raise StoreError("this session was saved by another version; upgrade, or start a new one")
    try:
        loaded = TypeAdapter(_State).validate_python(state)
    except ValidationError as error:
        raise StoreError(f"this session is damaged ({first_problem(error)})") from None
    turns = loaded.thread.turns if loaded.thread else ()
    if any(isinstance(turn, ModelTurn) and len(turn.calls) != len(turn.results) for turn in turns):
        loaded.thread = None  # every provider would refuse it
    return loaded


def _dump_answer(answer: Answer) -> object:
    return [asdict(replace(answer, evidence=())), [item.id for item in answer.evidence]]


def _dump_charts(evidence: Evidence) -> list[Json]:
    return [
        {**vars(chart), "values": list(chart.values), "deploys": list(chart.deploys)}
        for chart in evidence.charts
    ]


def _dump_thread(thread: Thread) -> Json:
    turns = [
        {**vars(turn), "calls": [*map(vars, turn.calls)], "results": [*map(vars, turn.results)]}
        if isinstance(turn, ModelTurn)
        else vars(turn)
        for turn in thread.turns
    ]
    return {**vars(thread), "turns": turns}
