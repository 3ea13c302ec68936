"""A history and a reply in terms that belong to no one provider."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from pydantic_core import from_json

from copilot.records import Json, ToolSpec, to_json

Ending = Literal["clean", "cut_off", "refused", "broken"]


@dataclass(frozen=True)
class Call:
    id: str
    name: str
    args: Json | None
    """None when what the model wrote is not a JSON object. Such a call is never run."""


@dataclass(frozen=True)
class Result:
    text: str
    is_error: bool = False
    evidence: str | None = None
    """The id of the evidence that `text` shows."""


@dataclass(frozen=True)
class UserTurn:
    text: str


@dataclass(frozen=True)
class ModelTurn:
    """A reply with a result for each of its calls, so that neither is left without the other."""

    text: str
    calls: Sequence[Call]
    blocks: Sequence[Json] | None = None
    """The reply as it came, reasoning included. Without them it is sent as its text and calls."""
    results: Sequence[Result] = ()

    def answered(self) -> list[tuple[Call, Result]]:
        return list(zip(self.calls, self.results, strict=True))


Turn = UserTurn | ModelTurn


@dataclass(frozen=True)
class Request:
    system: str
    tools: Sequence[ToolSpec]
    turns: Sequence[Turn]
    allow_calls: bool = True
    """To forbid calls the tools stay listed: dropping them would void signed reasoning."""


@dataclass(frozen=True)
class Reply:
    turn: ModelTurn
    ending: Ending
    reason: str = ""
    """The server's own word for the ending."""
    tokens: dict[str, int] = field(default_factory=dict)
    """By the names of Usage's fields."""


class CallReader:
    """Reads the calls of one reply, giving each an id that is new to the history."""

    def __init__(self, turns: Sequence[Turn] = ()) -> None:
        self._taken = {c.id for turn in turns if isinstance(turn, ModelTurn) for c in turn.calls}

    def read(self, call_id: object, name: object, arguments: object) -> Call:
        if not isinstance(call_id, str) or not call_id or call_id in self._taken:
            # Nine letters and digits is the one form that every chat template accepts.
            fresh = (f"call{number:05d}" for number in itertools.count(len(self._taken)))
            call_id = next(option for option in fresh if option not in self._taken)
        self._taken.add(call_id)
        return Call(call_id, str(name or "unnamed"), parse_arguments(arguments))


def parse_arguments(arguments: object) -> Json | None:
    try:
        parsed = from_json(arguments.strip() or "{}") if isinstance(arguments, str) else arguments
        to_json(parsed)  # refuses NaN and infinity, which could not be stored or sent back
    except ValueError:
        return None
    if parsed is None:
        return {}
    return parsed if isinstance(parsed, dict) else None


def replayable(arguments: object, call: Call) -> str:
    """A call's arguments as they came if they parse. Broken ones would fail every later request."""
    intact = call.args and isinstance(arguments, str)
    return str(arguments) if intact else to_json(call.args or {})
