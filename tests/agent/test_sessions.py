"""Resuming, and long sessions in a small context."""

import json

import pytest

from copilot.agent.history import read_session
from copilot.errors import StoreError
from copilot.records import User
from tests.support.conversations import SECRET, talk
from tests.support.model_server import PROVIDERS, ModelServer, call, calls, say

pytestmark = pytest.mark.anyio
BOTH = calls(("status", {"service": "api"}), ("status", {"service": "payroll"}))


@pytest.fixture
def server():
    with ModelServer(
        [BOTH, say("Both burn, payroll worst [E1][E2]."), call("look"), say("Yes.")]
    ) as s:
        yield s


async def first_part(server, folder, **options):
    async with talk(server, "anthropic", folder, **options) as rig:
        await rig.ask("How is payroll?")
    return rig.state


@pytest.mark.parametrize(
    ("provider", "change"),
    [
        ("openai", {}),
        ("local", {}),
        ("anthropic", {"model": {"model": "another"}}),
        ("anthropic", {"system": "You help more."}),
        ("anthropic", {"user": User("sam", may_write=False)}),
    ],
)
async def test_a_change_of_set_up_starts_a_fresh_history_and_says_so(
    server, tmp_path, provider, change
):
    state = await first_part(server, tmp_path)
    async with talk(server, provider, tmp_path, state=state, **change) as rig:
        answer = await rig.ask("Still?")
    sent = server.requests[2]
    assert (answer.status, server.refused, len(sent.turns)) == ("answered", [], 1)
    assert all(text in sent.question for text in ("How is payroll?", "Both burn", "api is on fire"))
    assert "Let me see" not in sent.text  # one model's reasoning is not for another
    assert ["fresh history" in notice for notice in rig.notices] == [True]


@pytest.mark.parametrize(
    ("before", "after", "kept"),
    [
        ({}, {"user": User("sam", services=frozenset({"api"}))}, True),
        ({}, {"user": User("sam", tools=frozenset({"look"}))}, False),
        ({"demo": True}, {}, False),
        ({}, {"demo": True}, False),
    ],
)
async def test_what_is_out_of_scope_reaches_no_model_but_stays_saved(
    server, tmp_path, before, after, kept
):
    state = await first_part(server, tmp_path, **before)
    async with talk(server, "anthropic", tmp_path, state=state, **after) as rig:
        answer = await rig.ask("Still?")
    said = " ".join(text for request in server.requests[2:] for _, text in request.turns)
    assert "payroll" not in said + repr(rig.conversation.answers)
    assert ("api is on fire" in said) == kept
    assert "left out" in answer.notes[0]
    answers, evidence = read_session(rig.state)
    assert (len(answers), [item.id for item in evidence]) == (2, ["E1", "E2", "E3"])
    assert [item.id for item in answers[0].evidence] == ["E1", "E2"]


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
async def test_reasoning_that_the_server_refuses_is_dropped_once(server, tmp_path, provider):
    async with talk(server, provider, tmp_path) as rig:
        await rig.ask()
        server.rules.salt = "rotated"
        assert (await rig.ask("Still?")).text == "Yes."
    assert len(server.refused) == len(rig.notices) == 1


async def test_a_saved_call_without_its_result_is_repaired_on_load(server, tmp_path):
    state = await first_part(server, tmp_path)
    state["thread"]["turns"][1]["results"].pop()
    async with talk(server, "anthropic", tmp_path, state=state) as rig:
        assert (await rig.ask("Still?")).status == "answered"
    assert server.refused == []


async def test_a_kill_between_rounds_keeps_the_evidence(server, tmp_path):
    async with talk(server, "openai", tmp_path) as rig:
        await rig.ask()
    (answer,), evidence = read_session(json.loads(rig.saved[0]))
    assert (answer.status, len(evidence)) == ("interrupted", 2)


@pytest.mark.parametrize("provider", PROVIDERS)
async def test_a_secret_in_the_models_reasoning_is_not_saved(tmp_path, provider):
    with ModelServer([say("Fine.", thinking=f"It is {SECRET}"), say("Yes.")]) as server:
        async with talk(server, provider, tmp_path) as rig:
            await rig.ask()
        async with talk(server, provider, tmp_path, state=rig.state) as again:
            await again.ask("Sure?")
    assert SECRET not in "".join(rig.saved)
    assert "Fine." in server.requests[1].question


@pytest.mark.parametrize(
    ("state", "complaint"),
    [({"version": 99}, "another version"), ({"version": 1, "parts": 3}, "damaged")],
)
def test_a_state_that_cannot_be_read_is_one_line(state, complaint):
    with pytest.raises(StoreError, match=complaint):
        read_session(state)


def investigator(width):
    def script(request):
        topic = request.question.split()[-1]
        if request.results:
            return say(f"It is {topic} [{request.results[0]['evidence']}]. " + "And so on. " * 40)
        return calls(*(("big", {"topic": f"{topic}{n}"}) for n in range(width)))

    return script


@pytest.mark.parametrize("turns", [6, pytest.param(200, marks=pytest.mark.slow)])
async def test_a_long_investigation_fits_a_small_context(tmp_path, turns):
    states = []
    # 6,400 tokens are left beside the reply; no tokenizer gets less than 3.3 bytes from one here.
    with ModelServer(investigator(3), context_bytes=6400 * 7 // 2) as server:
        async with talk(server, "local", tmp_path, save=states.append) as rig:
            for turn in range(turns):
                answer = await rig.ask(f"Look at topic-{turn}-")
                assert answer.status == "answered", answer.error
    last = server.requests[-1]
    assert server.refused == []
    assert all(result["rows"] and "left out" in result["notice"] for result in last.results)
    assert len(last.results) == 3
    assert f"It is topic-{turns - 2}-" in last.question
    assert "older results" in last.question or turns < 10
    assert "shortened" in answer.notes[0]
    assert len(json.dumps(states[-1])) < 40_000 * turns


@pytest.mark.parametrize("provider", PROVIDERS)
async def test_a_context_smaller_than_we_thought_is_learned(tmp_path, provider):
    with ModelServer(investigator(3), context_bytes=25_000) as server:
        async with talk(server, provider, tmp_path, model={"context_tokens": 100_000}) as rig:
            assert (await rig.ask()).status == "answered"
    assert 1 <= len(server.refused) <= 2
    assert all("context size" in refusal for refusal in server.refused)


async def test_forty_calls_in_one_round_fit_a_small_context(tmp_path):
    script = [calls(*(("big", {"topic": f"t{n}"}) for n in range(39))), say("Many.")]
    with ModelServer(script, context_bytes=6400 * 7 // 2) as server:
        async with talk(server, "local", tmp_path) as rig:
            assert (await rig.ask()).text == "Many."
    assert server.refused == []
    assert all(f"many rows about t{n}" in server.requests[-1].question for n in range(20, 39))


async def test_a_question_that_cannot_fit_fails_clearly(server, tmp_path):
    async with talk(server, "local", tmp_path) as rig:
        answer = await rig.ask("why " * 9000)
    assert (answer.status, server.requests) == ("failed", [])
    assert "context_tokens" in answer.error


async def test_a_call_by_hand_goes_with_the_next_question_once(tmp_path):
    with ModelServer([say("417 errors [E1].")]) as server:
        async with talk(server, "anthropic", tmp_path) as rig:
            await rig.conversation.call("look", {"topic": "db"}, rig.events.append)
            answer = await rig.ask()
            await rig.ask("Sure?")
    assert (answer.unverified, [item.id for item in answer.evidence]) == ([], ["E1"])
    assert ["untrusted" in request.question for request in server.requests] == [True, False]
