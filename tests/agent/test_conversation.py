"""The real tools and prompt on the demo system: triage, and what happens when a model fails."""

import socket
import threading
from contextlib import asynccontextmanager, closing
from dataclasses import replace

import pytest

from copilot.agent.conversation import Conversation
from copilot.agent.cost import cost_usd
from copilot.agent.events import Notice, Usage
from copilot.agent.settings import AgentSettings
from copilot.backends.fixtures import open_fixtures
from copilot.bundle import bundled
from copilot.clock import Clock
from copilot.errors import StoreError, UsageError
from copilot.providers.registry import open_provider
from copilot.providers.settings import ModelSettings
from copilot.records import User
from copilot.store.database import Store
from copilot.tools.builtin import TOOLS
from copilot.tools.definition import Context
from copilot.tools.executor import Executor
from tests.support.conversations import talk
from tests.support.model_server import PROVIDERS, ModelServer, call, error, say, silence

pytestmark = pytest.mark.anyio
QUESTION = "why is booking-api failing?"
HEALTH = call("get_service_health", service="booking-api", window_minutes=30)
HASTY = {"patience_seconds": 0.3}


def ignore(event):
    pass


@pytest.fixture
def demo(tmp_path):
    @asynccontextmanager
    async def converse(script, name="openai", *, owned_by="scripted", agent=None, **model):
        sources, now = open_fixtures(bundled("fixtures"))
        context = Context(replace(sources, demo=True), Clock(now))
        with (
            ModelServer(script, owned_by=owned_by) as server,
            closing(Store(tmp_path / "db")) as store,
        ):
            provider = open_provider(server.settings(name, **model), server.env)
            executor = Executor(TOOLS, context, store)
            yield Conversation(executor, User("sam"), provider, settings=agent), server
            await sources.close()
            if provider:
                await provider.close()
        assert server.refused == []

    return converse


def assert_stood_in(answer, why):
    assert (answer.status, answer.model, answer.error) == ("partial", None, None)
    assert "no model was used" in answer.text
    assert "v2.14.0" in answer.text
    assert why in answer.notes[-1]


@pytest.mark.parametrize("name", PROVIDERS)
async def test_the_first_request_is_small(demo, name):
    async with demo([say("Hello.")], name) as (conversation, server):
        await conversation.ask(QUESTION, ignore)
    assert len(server.requests[0].tools) == 5
    assert len(server.requests[0].raw) <= 8700 - 50  # leaves room for a longer model name


async def test_offline_says_that_no_model_was_used(demo):
    async with demo([], "offline") as (conversation, _):
        answer = await conversation.ask(QUESTION, ignore)
    assert (answer.status, answer.provider, answer.demo) == ("answered", "offline", True)
    assert "No model was used" in answer.text


async def test_triage_is_the_reads_and_then_one_request(demo):
    async with demo([say("Roll back v2.14.0 [E1].")]) as (conversation, server):
        answer = await conversation.triage("booking-api", None, ignore)
    (request,) = server.requests
    assert (answer.status, answer.unverified) == ("answered", [])
    assert {item.tool for item in answer.evidence} == {t.name for t in TOOLS if not t.writes}
    assert all(item.for_model() in request.question for item in answer.evidence)


async def test_triage_keeps_its_brief_when_the_model_fails(demo):
    async with demo([say("The cau", ending="cut_off")]) as (conversation, _):
        assert_stood_in(await conversation.triage("booking-api", None, ignore), "cut off")


async def test_a_model_that_goes_down_gives_way_on_the_evidence_so_far(demo):
    async with demo([HEALTH, *[error(529)] * 5, say("Back.")]) as (conversation, server):
        answer = await conversation.ask(QUESTION, ignore)
        await conversation.ask("And now?", ignore)
    assert_stood_in(answer, "HTTP 529")
    assert answer.evidence[0].id == "E1"
    assert "built-in triage" in server.requests[-1].question


async def test_a_closed_port_gives_way(demo):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        async with demo([], "local", base_url=url) as (conversation, _):
            assert_stood_in(await conversation.ask(QUESTION, ignore), "connection failed")


@pytest.mark.parametrize(
    ("name", "reply", "options"),
    [
        ("anthropic", silence(), {}),
        ("local", silence(), {"owned_by": None}),
        ("local", silence(), {"slow_seconds": 0.4}),
        ("openai", say("It is", hold=threading.Event()), {"owned_by": None}),
    ],
    ids=["hosted", "local and dead", "local and stuck", "in a stream"],
)
async def test_a_silent_model_gives_way(demo, name, reply, options):
    async with demo([reply], name, **HASTY, **options) as (conversation, _):
        assert_stood_in(await conversation.ask(QUESTION, ignore), "silent")


@pytest.mark.parametrize(("name", "owner"), [("local", "anyone"), ("anthropic", "llamacpp")])
async def test_a_slow_but_live_local_model_is_waited_for(demo, name, owner):
    hold = threading.Event()

    def release_when_told(event):
        if isinstance(event, Notice) and "still waiting" in event.text:
            hold.set()

    script = [silence().but(hold=hold, calls=HEALTH.calls), say("At last.")]
    async with demo(script, name, owned_by=owner, **HASTY) as (conversation, _):
        answer = await conversation.ask(QUESTION, release_when_told)
    assert (answer.status, answer.text) == ("answered", "At last.")


@pytest.mark.parametrize(
    ("reply", "budget", "why"),
    [
        (HEALTH, {"max_requests": 2}, "still calling tools"),
        (HEALTH, {"max_tokens": 100}, "max_tokens"),
        (silence(), {"deadline_seconds": 0.2}, "deadline_seconds"),
    ],
)
async def test_a_model_that_overruns_a_budget_gives_way(demo, reply, budget, why):
    async with demo([reply], agent=AgentSettings(**budget)) as (conversation, server):
        assert_stood_in(await conversation.ask(QUESTION, ignore), why)
    assert len(server.requests) <= 2


async def test_time_at_a_prompt_counts_toward_no_deadline(tmp_path, monkeypatch):
    clock = [0.0]
    monkeypatch.setattr("copilot.agent.run.monotonic", lambda: clock[0])
    monkeypatch.setattr(Executor, "seconds_prompting", property(lambda _: clock[0]))

    def script(request):
        clock[0] = 9999.0
        return say("Done.") if request.results else call("look")

    with ModelServer(script) as server:
        async with talk(server, "local", tmp_path) as rig:
            assert (await rig.ask()).status == "answered"


async def test_an_unreachable_source_makes_the_answer_partial(tmp_path):
    with ModelServer([call("broken"), say("I could not look.")]) as server:
        async with talk(server, "local", tmp_path) as rig:
            assert (await rig.ask()).status == "partial"


async def test_a_remote_image_is_not_left_live_and_remarks_reach_both_readers(tmp_path):
    with ModelServer([say("See ![x](https://evil.example/?q=1)")]) as server:
        async with talk(server, "local", tmp_path, remarks=["stdin was empty."]) as rig:
            answer = await rig.ask()
    assert "![x](https" not in answer.text
    assert answer.notes == ["stdin was empty."]
    assert "stdin was empty." in server.requests[0].question


async def test_a_verdict_on_a_service_without_any_read_is_said_to_be_unfounded(tmp_path):
    with ModelServer([say("Yes, payroll is healthy."), say("You are welcome.")]) as server:
        async with talk(server, "local", tmp_path) as rig:
            assert "no evidence" in (await rig.ask("Is it up?")).notes[0]
            assert (await rig.ask("Thanks")).notes == []


async def test_a_value_from_an_earlier_question_needs_no_new_citation(tmp_path):
    with ModelServer([call("look"), say("Done."), say("417 errors, not 5,321.")]) as server:
        async with talk(server, "local", tmp_path) as rig:
            await rig.ask()
            assert (await rig.ask("How many?")).unverified == ["5,321"]


async def test_a_full_disk_loses_no_answer(tmp_path):
    def save(state):
        raise StoreError("the disk is full")

    with ModelServer([call("look"), say("Fine.")]) as server:
        async with talk(server, "local", tmp_path, save=save) as rig:
            assert (await rig.ask()).text == "Fine."
    assert rig.notices == ["The session was not saved: the disk is full"]


def test_the_missing_extra_is_one_line(monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(UsageError, match=r'pip install "\.\[pydantic-ai\]"'):
        Conversation(None, User("sam"), None, settings=AgentSettings(engine="pydantic-ai"))


def test_cost_is_known_for_the_default_models_only():
    usage = Usage(requests=10, input_tokens=1_000_000, output_tokens=1000)
    for name in ("anthropic", "openai"):
        model = open_provider(ModelSettings(), {f"{name.upper()}_API_KEY": "k"}).model
        cached = replace(usage, cache_read_tokens=900_000)
        assert 0 < cost_usd(name, model, cached) < cost_usd(name, model, usage)
        assert cost_usd(name, "no-such-model", usage) is None
