"""The Python API: the same wiring as the commands', with your tools or with ours."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import anyio

from copilot.agent.conversation import Conversation
from copilot.agent.events import Answer, Listener
from copilot.backends.sources import KINDS
from copilot.cli.config import load_config
from copilot.cli.data import choose_data
from copilot.cli.options import DataOptions, ModelOptions, WriteOptions
from copilot.cli.stdin import Stdin
from copilot.cli.workspace import Workspace, open_workspace
from copilot.providers.settings import ProviderName
from copilot.records import Evidence, Json, User
from copilot.store.ledger import Ledger
from copilot.tools.approval import Approver
from copilot.tools.builtin import TOOLS
from copilot.tools.definition import Tool


@dataclass(frozen=True)
class Copilot:
    """One conversation. Ask it one question at a time."""

    _workspace: Workspace
    _conversation: Conversation

    async def ask(self, question: str, on_event: Listener = lambda event: None) -> Answer:
        return await self._conversation.ask(question, on_event)

    async def call(self, tool: str, args: Json) -> Evidence:
        """Run one tool through the executor. The model may cite the result later."""
        return await self._conversation.call(tool, args, lambda event: None)

    async def approve(self, draft: str) -> Evidence:
        """Put a saved draft to the approver."""
        workspace = self._workspace
        await workspace.executor.begin("")
        return await workspace.executor.resume(Ledger(workspace.store).get(draft), workspace.user)


@asynccontextmanager
async def connect(
    *,
    tools: Sequence[Tool] = TOOLS,
    system: str | None = None,
    user: User | None = None,
    approver: Approver | None = None,
    store: str | Path | None = None,
    config: str | Path | None = None,
    provider: ProviderName | None = None,
    model: str | None = None,
    base_url: str | None = None,
    engine: Literal["raw", "pydantic-ai"] | None = None,
    demo: bool = False,
    fixtures: str | Path | None = None,
    logs: Sequence[str | Path] = (),
    service: str | None = None,
    runbooks: str | Path | None = None,
    now: str | None = None,
    read_only: bool = False,
    no_input: bool = False,
    incident_key: str | None = None,
) -> AsyncIterator[Copilot]:
    """From `config` on, the arguments are the command line's options."""
    settings = load_config(_path(config))
    paths = [str(path) for path in ([logs] if isinstance(logs, str | Path) else logs)]
    options = DataOptions(demo, _path(fixtures), paths, runbooks=_path(runbooks), now=now)
    reads_ours = any(tool.needs for tool in tools)
    data = choose_data(options, settings, Stdin(), service, demo_allowed=reads_ours)
    models = ModelOptions(provider, model, base_url, engine)
    writes = WriteOptions(read_only, no_input, incident_key)
    async with open_workspace(
        settings, data, writes, tools=tools, user=user, approver=approver, store=_path(store)
    ) as workspace:
        await workspace.load(() if data.sources.demo else KINDS)
        conversation = workspace.converse(settings.provider(models), models, system=system)
        yield Copilot(workspace, conversation)


def ask(question: str, **options: Any) -> Answer:
    """One question, from code that is not async. It takes the options of `connect`."""

    async def work() -> Answer:
        async with connect(**options) as copilot:
            return await copilot.ask(question)

    return anyio.run(work)


def _path(path: str | Path | None) -> Path | None:
    return None if path is None else Path(path)
