"""What holds on every wire format and engine, against a server that refuses bad requests."""

import threading
from contextlib import asynccontextmanager

import anyio
import pytest

from copilot.agent.events import CallFinished, CallStarted, Finished, RequestStarted
from copilot.tools.approval import Refuser, Verdict
from tests.support.conversations import SECRET, TICKET, talk
from tests.support.model_server import PROVIDERS, ModelServer, call, calls, error, raw, say

pytestmark = pytest.mark.anyio
DONE = say("There were 417 errors ", "[E1].")


@pytest.fixture(
    params=[(p, engine) for engine in ("raw", "pydantic-ai") for p in PROVIDERS], ids="-".join
)
def scripted(request, tmp_path):
    provider, engine = request.param

    @asynccontextmanager
    async def open_rig(script, *, refusals=0, **options):
        with ModelServer(script) as server:
            async with talk(server, provider, tmp_path, engine=engine, **options) as rig:
                yield rig
        assert len(server.refused) == refusals, server.refused

    return open_rig


async def test_a_tool_round_an_answer_and_a_follow_up(scripted):
    first = calls(("look", {"topic": "a"}), chunks=["I will look."])
    async with scripted([first, DONE, say("Still 417 [E1], not 9,999 [E7].")]) as rig:
        answer = await rig.ask()
        kinds = [type(event) for event in rig.events]
        follow_up = await rig.ask("And now?")
    assert (answer.status, answer.text) == ("answered", "There were 417 errors [E1].")
    assert answer.unverified == []
    assert [k for k in kinds if k in (RequestStarted, CallStarted, CallFinished, Finished)] == [
        *(RequestStarted, CallStarted, CallFinished, RequestStarted, Finished)
    ]
    one, two, three = rig.server.requests
    assert "2027-01-02T14:30:00Z" in one.question
    assert two.results[0] | {"untrusted": ""} == {
        "evidence": "E1",
        "untrusted": "",
        "topic": "a",
        "errors": 417,
    }
    assert "Let me see." in two.text  # the reasoning goes back
    assert three.turns[: len(two.turns)] == two.turns
    usage = answer.usage
    assert (usage.requests, usage.output_tokens, usage.cache_read_tokens) == (2, 40, 14)
    assert usage.input_tokens == len(one.raw) // 4 + len(two.raw) // 4
    assert [item.id for item in follow_up.evidence] == ["E1"]
    assert len(follow_up.unverified) == 2


async def test_calls_of_one_turn_overlap_and_come_back_in_order(scripted):
    async with scripted([calls(*(("meet", {"topic": t}) for t in "abc")), DONE]) as rig:
        await rig.ask()
    assert rig.ran == ["c", "b", "a"]
    results = rig.server.requests[1].results
    assert [(r["evidence"], r["topic"]) for r in results] == [("E1", "a"), ("E2", "b"), ("E3", "c")]


async def test_ctrl_c_in_a_tool_leaves_no_call_unanswered(scripted):
    async with scripted([calls(("look", {"topic": "a"}), ("hang", {})), DONE]) as rig:

        async def one_done_one_hanging():
            while not any(isinstance(event, CallFinished) for event in rig.events):
                await anyio.sleep(0.001)
            await rig.hanging.wait()

        stopped = await rig.interrupt(one_done_one_hanging)
        assert stopped.status == "interrupted"
        assert "interrupted" in rig.saved[-1]
        answer = await rig.ask("Go on.")
    assert (answer.status, answer.unverified) == ("answered", [])
    assert "417" in rig.server.requests[-1].question


async def test_ctrl_c_in_a_stream_keeps_nothing_of_that_turn(scripted):
    async with scripted([say("Half a thought.\n", hold=threading.Event()), say("Yes.")]) as rig:

        async def text_arrived():
            while not rig.streamed:
                await anyio.sleep(0.001)

        stopped = await rig.interrupt(text_arrived)
        assert (stopped.status, stopped.text) == ("interrupted", "")
        assert (await rig.ask("Again?")).text == "Yes."
    assert "Half a thought" not in rig.server.requests[-1].text + rig.saved[-1]


async def test_blank_text_beside_a_call_is_not_sent_back_as_a_block(scripted):
    async with scripted([calls(("look", {}), chunks=[" \n"]), DONE]) as rig:
        assert (await rig.ask()).status == "answered"


async def test_empty_arguments_run_and_broken_or_unknown_calls_do_not(scripted):
    made = calls(
        ("look", ""), ("look", '{"topic": "x'), ("look", "[1]"), ("rm", {}), ("look", {"x": 1})
    )
    async with scripted([made, DONE]) as rig:
        answer = await rig.ask()
    assert rig.ran == ["nothing"]
    assert ["error" in r for r in rig.server.requests[1].results] == [False, True, True, True, True]
    assert [item.tool for item in answer.evidence] == ["look", "rm", "look"]


async def test_reused_call_ids_lose_no_result(scripted):
    rounds = [
        calls(*(("look", {"topic": t}) for t in pair), ids=["x", "x"]) for pair in ("ab", "cd")
    ]
    async with scripted([*rounds, DONE]) as rig:
        await rig.ask()
    assert [result["topic"] for result in rig.server.requests[2].results] == list("abcd")


@pytest.mark.parametrize(
    ("reply", "complaint"),
    [
        (calls(("look", {"topic": "a"}), ("look", '{"top'), ending="cut_off"), "cut off"),
        (say("The cause is", ending="cut_off"), "cut off"),
        (say("and on ", endless=True), "cut off"),
        (calls(("look", {}), chunks=["No."], ending="refused"), "refused"),
        (say(" "), "empty"),
        (say('{"name": "look", "arguments": {"topic": "a"}}'), "as text"),
        (raw("<html>Sign in</html>", "text/html"), "--base-url"),
        (error(429, "You exceeded your current quota", "insufficient_quota"), "billing"),
    ],
    ids=["cut call", "cut text", "endless", "refused", "empty", "text call", "html", "quota"],
)
async def test_a_bad_reply_runs_nothing_and_is_no_answer(scripted, reply, complaint):
    async with scripted([reply], model={"max_output_tokens": 50}) as rig:
        answer = await rig.ask()
    assert (answer.status, answer.text, rig.ran, len(rig.server.requests)) == ("failed", "", [], 1)
    assert complaint in answer.error
    assert "\n" not in answer.error


async def test_overloads_are_retried_visibly_and_their_partial_turns_are_dropped(scripted):
    lost = calls(("look", {"topic": "lost"}), chunks=["Wrong.\n"])
    faults = [
        error(429, retry_after="0"),
        lost.but(ending="overloaded"),
        lost.but(ending="dropped"),
    ]
    async with scripted([*faults, error(529), say("Right.")]) as rig:
        answer = await rig.ask()
    assert (answer.status, answer.text, rig.ran) == ("answered", "Right.", [])
    assert len(rig.notices) == 4
    assert all("trying again" in notice for notice in rig.notices)
    assert rig.streamed[-1] == "Right."
    assert len({request.raw for request in rig.server.requests}) == 1


async def test_the_last_request_forbids_tools_and_the_answer_is_partial(scripted):
    def script(request):
        return call("look", topic="same") if request.allows_calls else DONE

    async with scripted(script, max_requests=3) as rig:
        answer = await rig.ask()
        assert rig.ran == ["same"]
        await rig.ask("More?")
    assert (answer.status, answer.text) == ("partial", "There were 417 errors [E1].")
    assert "max_requests" in answer.notes[0]
    assert [r.allows_calls for r in rig.server.requests[:4]] == [True, True, False, True]
    assert rig.server.requests[2].tools == rig.server.requests[0].tools


async def test_calls_past_the_budget_are_answered_but_not_run(scripted):
    async with scripted(
        [calls(*(("look", {"topic": t}) for t in "abc")), DONE], max_calls=2
    ) as rig:
        answer = await rig.ask()
    assert (answer.status, sorted(rig.ran)) == ("partial", ["a", "b"])
    assert "Not run" in rig.server.requests[1].results[2]["error"]


async def test_a_write_needs_a_yes(scripted):
    class Yes:
        async def review(self, request):
            return Verdict("yes", request.fields)

    script = [call("create_incident_ticket", **TICKET), say("I filed it.")]
    for approver, outcome, status in [
        (Refuser(), "declined", "answered"),
        (None, "awaiting_approval", "awaiting_approval"),
        (Yes(), "created", "answered"),
    ]:
        async with scripted(script, approver=approver) as rig:
            answer = await rig.ask("File a SEV2.")
        assert (answer.status, [ticket.status for ticket in answer.tickets]) == (status, [outcome])
        assert rig.executor.writes_sent == (outcome == "created")


async def test_no_secret_reaches_the_screen_or_the_store(scripted):
    script = [call("look", topic=SECRET), say(*f"The password is {SECRET}, I think. Bye."), DONE]
    async with scripted(script) as rig:
        answer = await rig.ask(f"Is {SECRET} it?")
        await rig.ask("Sure?")
    assert "[REDACTED" in answer.text
    assert "correct" not in repr(rig.events) + "".join(rig.saved) + rig.server.requests[0].text


async def test_a_resumed_session_carries_on_its_history(scripted):
    async with scripted([call("look", topic="a"), DONE, call("look", topic="b"), DONE]) as rig:
        await rig.ask()
        server = rig.server
        provider = server.requests[0].provider
        async with talk(server, provider, rig.folder, state=rig.state) as again:
            answer = await again.ask("And b?")
    assert again.notices == []
    assert server.requests[2].turns[:2] == server.requests[1].turns
    assert [item.id for item in answer.evidence] == ["E1", "E2"]
