"""A conversation with a scripted model over a few small tools, for the loop's tests."""

import json
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import anyio

from copilot.agent.conversation import Conversation
from copilot.agent.events import Notice, TextStreamed
from copilot.agent.settings import AgentSettings
from copilot.backends.catalogue import Catalogue
from copilot.backends.sources import Sources
from copilot.clock import Clock
from copilot.errors import BackendError
from copilot.providers.registry import open_provider
from copilot.records import Service, User, to_json
from copilot.redaction import Redactor
from copilot.store.database import Store
from copilot.tools.definition import Context, Finding, Input, ServiceName, tool
from copilot.tools.executor import Executor
from copilot.tools.ticket import create_incident_ticket
from tests.support.model_server import ModelServer

NOW = datetime(2027, 1, 2, 14, 30, tzinfo=UTC)
SECRET = "correct horse battery staple"
TICKET = {
    "title": "api is down",
    "severity": "SEV2",
    "summary": "It is.",
    "idempotency_key": "api-1",
}


class Topic(Input):
    topic: str = "nothing"


class One(Input):
    service: ServiceName


@dataclass
class Rig:
    server: ModelServer
    folder: Path
    ran: list = field(default_factory=list)
    events: list = field(default_factory=list)
    saved: list = field(default_factory=list)
    arrived: dict = field(default_factory=dict)
    hanging: anyio.Event = field(default_factory=anyio.Event)
    conversation: Conversation | None = None
    executor: Executor | None = None

    async def ask(self, question="What is wrong?"):
        return await self.conversation.ask(question, self.events.append)

    async def interrupt(self, when, question="What is wrong?"):
        """Ask, and press Ctrl-C once `when()` has returned."""
        async with anyio.create_task_group() as group:
            group.start_soon(self.ask, question)
            await when()
            group.cancel_scope.cancel()
        return self.events[-1].answer

    @property
    def state(self):
        return json.loads(self.saved[-1])

    @property
    def notices(self):
        return [event.text for event in self.events if isinstance(event, Notice)]

    @property
    def streamed(self):
        return [event.text for event in self.events if isinstance(event, TextStreamed)]

    def tools(self):
        @tool()
        async def look(user, args: Topic):
            """Look something up."""
            self.ran.append(args.topic)
            return Finding({"topic": args.topic, "errors": 417}, f"looked at {args.topic}")

        @tool()
        async def status(user, args: One):
            """One service's state."""
            return {"service": args.service, "state": f"{args.service} is on fire"}

        @tool()
        async def big(user, args: Topic):
            """A result that takes the whole budget."""
            rows = [{"row": n, "text": f"{args.topic} failed to connect " * 12} for n in range(45)]
            return Finding({"rows": rows}, f"many rows about {args.topic}", items="rows")

        @tool()
        async def meet(user, args: Topic):
            """Returns once three calls are running, and the last to start returns first."""
            turns = self.arrived
            mine = turns[len(turns)] = anyio.Event()
            position = len(turns) - 1
            if position < 2:
                await mine.wait()
            if position:
                turns[position - 1].set()
            self.ran.append(args.topic)
            return {"topic": args.topic}

        @tool()
        async def hang(user, args: Topic):
            """Never returns."""
            self.hanging.set()
            await anyio.sleep_forever()

        @tool()
        async def broken(user, args: Topic):
            """Its source is down."""
            raise BackendError("the source is down")

        return [look, status, big, meet, hang, broken, create_incident_ticket]


@asynccontextmanager
async def talk(
    server, provider, folder, *, model=None, user=None, demo=False, approver=None, **options
):
    """`model` changes ModelSettings; other options go to AgentSettings or the Conversation."""
    rig = Rig(server, folder)
    agent = {key: options.pop(key) for key in list(options) if key in AgentSettings.model_fields}
    sources = Sources(Catalogue([Service("api"), Service("payroll")]), demo=demo)
    context = Context(sources, Clock(NOW), Redactor(secrets=[SECRET]))
    store = Store(folder / "state.db")
    rig.executor = Executor(rig.tools(), context, store, approver=approver)
    opened = open_provider(server.settings(provider, **model or {}), server.env)
    options = {"system": "You help.", "save": lambda s: rig.saved.append(to_json(s))} | options
    rig.conversation = Conversation(
        rig.executor, user or User("sam"), opened, settings=AgentSettings(**agent), **options
    )
    try:
        yield rig
    finally:
        await opened.close()
        store.close()
