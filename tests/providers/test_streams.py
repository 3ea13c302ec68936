"""The odd streams and errors that real servers send."""

import json
from dataclasses import dataclass, field
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from copilot.errors import ProviderError, ProviderUnavailableError
from copilot.providers import chat_api, responses_api
from copilot.providers.faults import ContextFullError, StaleReasoningError, classify
from copilot.providers.protocol import Options
from copilot.providers.registry import open_provider
from copilot.providers.turns import CallReader, ModelTurn, Request, Result, UserTurn
from tests.support.model_server import PROVIDERS, ModelServer, error, raw, say

pytestmark = pytest.mark.anyio


@dataclass
class Watcher:
    text: list = field(default_factory=list)
    lines: list = field(default_factory=list)

    def streamed(self, delta):
        self.text.append(delta)

    def retrying(self, why):
        self.lines.append(why)

    waiting = retrying


async def complete(name, *script, watcher=None, **settings):
    with ModelServer(script) as server:
        provider = open_provider(server.settings(name, **settings), server.env)
        try:
            request = Request("Help.", [], [UserTurn("Hi.")])
            return await provider.complete(request, watcher or Watcher())
        finally:
            await provider.close()


def stream(*events):
    return raw("".join(f"data: {e if isinstance(e, str) else json.dumps(e)}\n\n" for e in events))


def chunk(finish=None, **delta):
    return {"choices": [{"delta": delta, "finish_reason": finish}]}


def part(name=None, arguments=None, **keys):
    return chunk(tool_calls=[{"function": {"name": name, "arguments": arguments}, **keys}])


A, B = ("a", {"n": 1}), ("b", {"n": 2})


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([part("a", '{"n":1}', index=0, id="x"), part("b", '{"n":2}', index=0, id="y")], [A, B]),
        ([part("a", '{"n":1}'), part("b", ""), part(None, '{"n":2}')], [A, B]),
        ([part("a", '{"n":1}', id="x"), part("b", '{"n":2}', id="x")], [A, B]),
        ([part("a", {"n": 1}, index=0, id="x")], [A]),
        ([part("a", '{"n"', index=0, id="x"), part("a", ":1}", index=0, id="x")], [A]),
        ([part("a", '{"n":1}', index=0, id="x"), part("a", "", index=0, id="x")], [A]),
        ([part("a", index=0), part(None, '{"n":1}', index=0, id="late")], [A]),
        (
            [part("a", index=0), part("b", '{"n":2}', index=1), part(None, '{"n":1}', index=0)],
            [A, B],
        ),
        ([part("a", None, index=0, id="x")], [("a", {})]),
        (
            [part("a", '{"n":NaN}', index=0), part("b", '{"n":1e999}', index=1)],
            [("a", None), ("b", None)],
        ),
    ],
    ids=[
        "index 0",
        "no ids",
        "one id",
        "object",
        "name again",
        "empty echo",
        "late id",
        "interleaved",
        "null",
        "nan",
    ],
)
async def test_local_servers_calls_are_put_together(events, expected):
    reply = await complete("local", stream(*events, chunk("stop"), "[DONE]"))
    assert [(call.name, call.args) for call in reply.turn.calls] == expected
    assert len({call.id for call in reply.turn.calls}) == len(expected)
    assert reply.ending == "clean"


@pytest.mark.parametrize("ending", [["[DONE]"], [chunk("eos")]])
async def test_either_end_mark_ends_a_chat_stream(ending):
    assert (await complete("local", stream(chunk(content="Hi."), *ending))).turn.text == "Hi."


@given(st.lists(st.integers(0, 40), max_size=8))
def test_thoughts_in_the_text_are_never_shown_however_they_are_split(cuts):
    text = "<think>a secret plan</think>\n\nIt is <b>up</b>."
    edges = sorted({0, *cuts, len(text)})
    assembler = chat_api.assembler()
    shown = [assembler.feed(chunk(content=text[a:b])) for a, b in pairwise(edges)]
    reply = chat_api.decode(assembler.whole(closed=True), CallReader())
    assert "".join(shown) == reply.turn.text == "It is <b>up</b>."


def test_reasoning_that_lost_its_content_is_left_out_with_the_item_ids():
    made = {"type": "function_call", "id": "fc_1", "call_id": "c", "name": "a", "arguments": "{}"}
    body = {"status": "completed", "output": [{"type": "reasoning", "id": "rs_1"}, made]}
    turn = responses_api.decode(body, CallReader()).turn
    answered = ModelTurn(turn.text, turn.calls, turn.blocks, [Result("ok")])
    sent = responses_api.encode(Request("s", [], [answered]), Options("m", 100))
    assert [(item.get("id"), item["call_id"]) for item in sent["input"][1:]] == [(None, "c")] * 2
    assert sent["store"] is False


@pytest.mark.parametrize("stop", ["schema_enforcement_failed", "pause_turn", "end_turn", None])
async def test_only_tool_use_lets_an_anthropic_call_run(stop):
    body = {
        "content": [{"type": "tool_use", "id": "x", "name": "a", "input": {}}],
        "stop_reason": stop,
    }
    assert (
        await complete("anthropic", raw(json.dumps(body), "application/json"))
    ).ending == "broken"


@pytest.mark.parametrize(
    "fault",
    [
        {
            "type": "response.failed",
            "response": {"error": {"code": "server_error", "message": "x"}},
        },
        {"type": "error", "code": "rate_limit_exceeded", "message": "x"},
    ],
)
async def test_responses_faults_that_the_sdk_lets_through_are_retried(fault):
    assert (await complete("openai", stream(fault), say("Up."))).turn.text == "Up."


@pytest.mark.parametrize("name", PROVIDERS)
@pytest.mark.parametrize(
    ("reply", "settings", "complaint"),
    [
        (error(401, "Bad key"), {}, r"Bad key \(HTTP 401\); check the API key"),
        (say("x"), {"model": "no-such-model"}, "no-such-model.*check --model"),
        (raw("{}", "application/json"), {}, "check --base-url"),
        (raw("data: [1]\n\n"), {}, "check --base-url"),
        (raw("<html>", "text/html").but(status=404), {}, "web page.*--base-url"),
        (error(302, location="/elsewhere"), {}, "check --base-url"),
    ],
    ids=["401", "model", "empty object", "foreign stream", "404 page", "redirect"],
)
async def test_a_refusal_is_one_line_with_its_fix_and_is_not_retried(
    name, reply, settings, complaint
):
    watcher = Watcher()
    with pytest.raises(ProviderError, match=complaint) as caught:
        await complete(name, reply, watcher=watcher, **settings)
    assert (type(caught.value), watcher.lines) == (ProviderError, [])


async def test_retries_are_bounded():
    watcher = Watcher()
    with pytest.raises(ProviderUnavailableError, match="HTTP 500"):
        await complete("local", error(500), watcher=watcher)
    assert len(watcher.lines) == 4


@pytest.mark.parametrize("wait", ["3600", "Fri, 01 Jan 2100 00:00:00 GMT"])
async def test_a_long_retry_after_is_not_waited_for(wait):
    with pytest.raises(ProviderUnavailableError, match="asks for a wait"):
        await complete("anthropic", error(429, retry_after=wait))


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (400, {"message": "prompt is too long: 250000 tokens > 200000 maximum"}, ContextFullError),
        (400, {"code": "context_length_exceeded"}, ContextFullError),
        (500, {"type": "exceed_context_size_error"}, ContextFullError),
        (
            400,
            {"message": "Item 'rs_1' of type 'reasoning' was provided without"},
            StaleReasoningError,
        ),
        (400, {"message": "Your credit balance is too low"}, ProviderError),
        (429, {"details": {"error_code": "enforced_spend_limit_reached"}}, ProviderError),
        (
            429,
            {"code": "rate_limit_exceeded", "message": "Add a payment method at /account/billing"},
            ProviderUnavailableError,
        ),
        (None, {"code": 503, "message": "Loading model"}, ProviderUnavailableError),
        (None, {"code": "invalid_prompt"}, ProviderError),
    ],
)
def test_errors_are_told_apart(status, body, kind):
    assert type(classify({"error": body}, status)) is kind
