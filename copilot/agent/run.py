"""The steps of a model's run at one question, with its budgets. An engine decides their order."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from time import monotonic

import anyio

from copilot.agent import guard
from copilot.agent.events import RequestStarted
from copilot.agent.inquiry import Inquiry
from copilot.agent.prompts import prompt
from copilot.agent.settings import AgentSettings
from copilot.agent.streaming import TextStream
from copilot.agent.window import Window
from copilot.errors import ProviderUnavailableError
from copilot.providers.faults import ContextFullError, StaleReasoningError
from copilot.providers.protocol import Provider
from copilot.providers.turns import Call, ModelTurn, Reply, Request, Result, UserTurn
from copilot.records import to_json

_LAST_REQUEST_SHARE = 0.2
"""How much of the deadline is kept for the request that sums up."""
_MOST_SHRINKS = 3


class OutOfBudgetError(ProviderUnavailableError):
    """The model gave no answer within the question's budgets."""


class Run:
    def __init__(
        self,
        provider: Provider,
        window: Window,
        inquiry: Inquiry,
        settings: AgentSettings,
        checkpoint: Callable[[], None],
    ) -> None:
        self.window = window
        self._provider, self._inquiry, self._settings = provider, inquiry, settings
        self._checkpoint = checkpoint
        self._started = monotonic()
        self._requests = self._calls = 0
        self._stream = TextStream(inquiry.executor.context.redactor, inquiry.listener)

    async def request(self) -> ModelTurn:
        """The model's next turn, which ended cleanly. Without calls, it is the answer."""
        spent = self._spent_budget()
        self._requests += 1
        self.window.fit()
        deadline = self._settings.deadline_seconds
        with anyio.move_on_after(max(deadline - self._seconds(), deadline * _LAST_REQUEST_SHARE)):
            reply = await self._complete(last=spent is not None)
            return self._accept(reply, spent)
        raise OutOfBudgetError(f"no answer came within {deadline:g} s (agent.deadline_seconds)")

    async def execute(self, call: Call) -> Result:
        self._calls += 1
        if self._calls > self._settings.max_calls:
            return _not_run("this question's budget of tool calls is used up")
        if call.args is None:
            self._inquiry.notice(f"A call to {call.name[:70]} was not run: its JSON is broken.")
            return _not_run("the arguments were not a valid JSON object. Send the call again")
        evidence = await self._inquiry.call(call.name, call.args)
        return Result(evidence.for_model(), evidence.is_error, evidence.id)

    def record(self, turn: ModelTurn, results: Sequence[Result]) -> None:
        """Add a turn to the history, with the result of each of its calls in order."""
        self.window.append(replace(turn, results=tuple(results)))
        self._checkpoint()

    def streamed(self, delta: str) -> None:
        self._stream.add(delta)

    def waiting(self, why: str) -> None:
        self._inquiry.notice(why)

    def retrying(self, why: str) -> None:
        self._inquiry.notice(f"Model: {why}.")
        self._begin_stream()

    def _begin_stream(self) -> None:
        self._stream = TextStream(self._inquiry.executor.context.redactor, self._inquiry.listener)
        self._inquiry.listener(RequestStarted())

    async def _complete(self, *, last: bool) -> Reply:
        window, shrinks, stale = self.window, 0, False
        self._begin_stream()
        while True:
            closing = [UserTurn(prompt("last_request"))] if last else []
            request = Request(window.system, window.tools, [*window.turns, *closing], not last)
            try:
                reply = await self._provider.complete(request, self)
            except ContextFullError as error:
                if (shrinks := shrinks + 1) > _MOST_SHRINKS:
                    raise ContextFullError(f"{error}; check model.context_tokens") from None
                self.retrying("the request was too long for its context; sending a shorter one")
                window.shrink()
            except StaleReasoningError:
                if stale:
                    raise
                stale = True
                self.retrying("its earlier reasoning was refused; sending the history without it")
                window.drop_reasoning()
            else:
                window.turns += closing
                return reply

    def _accept(self, reply: Reply, spent: str | None) -> ModelTurn:
        self._inquiry.usage.update(reply.tokens, requests=1)
        guard.check(reply, self.window.tools, self._provider.max_output_tokens)
        self._stream.finish()
        if spent and reply.turn.calls:  # some local servers ignore tool_choice
            raise OutOfBudgetError(f"it was still calling tools when {spent} ran out")
        if spent:
            self._inquiry.note(f"These are the findings so far: {spent} ran out.", partial=True)
        if not reply.turn.calls:
            self.window.append(reply.turn)
        return reply.turn

    def _spent_budget(self) -> str | None:
        limits, usage = self._settings, self._inquiry.usage
        discount = 0.9 * usage["cache_read_tokens"]  # they cost about a tenth
        used = {
            "max_requests": self._requests + 1,
            "max_calls": self._calls,
            "max_tokens": usage["input_tokens"] + usage["output_tokens"] - discount,
            "deadline_seconds": self._seconds() / (1 - _LAST_REQUEST_SHARE),
        }
        for name, amount in used.items():
            if amount >= (limit := getattr(limits, name)):
                return f"the budget agent.{name} = {limit:g}"
        return None

    def _seconds(self) -> float:
        return monotonic() - self._started - self._inquiry.executor.seconds_prompting


def _not_run(why: str) -> Result:
    return Result(to_json({"error": f"Not run: {why}."}), is_error=True)
