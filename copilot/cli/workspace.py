"""Wires one run together: the config, the sources, the store, the user and the executor."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import anyio

from copilot.backends.sources import Kind
from copilot.cli.config import Config, load_config
from copilot.cli.data import Data, choose_data
from copilot.cli.options import DataOptions, ModelOptions, WriteOptions
from copilot.cli.places import open_store
from copilot.cli.stdin import Stdin
from copilot.clock import Clock
from copilot.errors import CopilotError, UnknownServiceError, UsageError
from copilot.records import User
from copilot.store.database import Store
from copilot.terminal.activity import Activity
from copilot.terminal.approval import TerminalApprover
from copilot.tools.approval import Approver
from copilot.tools.arguments import resolve_service
from copilot.tools.builtin import TOOLS
from copilot.tools.definition import Context, Tool
from copilot.tools.executor import Executor

if TYPE_CHECKING:
    from copilot.agent.conversation import Conversation
    from copilot.providers.protocol import Provider


@dataclass
class Workspace:
    config: Config
    data: Data
    store: Store
    user: User
    executor: Executor
    activity: Activity
    log_span: tuple[datetime, datetime] | None = None
    conversation: "Conversation | None" = None

    def converse(
        self, provider: "Provider | None", models: ModelOptions, **options: Any
    ) -> "Conversation":
        """Start a conversation, whose provider is closed with the workspace."""
        from copilot.agent.conversation import Conversation

        self.conversation = Conversation(
            self.executor,
            self.user,
            provider,
            settings=self.config.agent(models),
            log_span=self.log_span,
            remarks=self.data.remarks,
            **options,
        )
        return self.conversation

    @property
    def now(self) -> datetime:
        return self.executor.context.clock.now()

    async def resolve(self, service: str) -> str:
        """The catalogue's name for a service that the user typed."""
        await self.executor.begin("")
        try:
            return resolve_service(service, self.user, self.executor.context)
        except UnknownServiceError as error:
            raise UsageError(str(error)) from None

    def only_log_service(self) -> str:
        names = [service.name for service in self.data.sources.catalogue.visible(self.user)]
        names = list(self.data.files.services) if self.data.files else names
        if len(names) != 1:
            listed = ", ".join(names) if 0 < len(names) <= 15 else "`copilot services` lists them"
            raise UsageError(f"name a service: {listed}")
        return names[0]

    async def prepare(self, name: str) -> None:
        """Load what one tool needs, if the user may use it."""
        if refusal := self.executor.refusal(name, self.user):
            raise UsageError(refusal)
        await self.load([tool.needs for tool in TOOLS if tool.name == name and tool.needs])

    async def load(self, kinds: Sequence[Kind]) -> None:
        """Read files now, so that a broken one is a usage error and not a failed call."""
        with self.activity:
            for kind in kinds:
                await self.executor.loader.load(kind)
        data = self.data
        if data.files and "logs" in kinds:
            self.log_span = data.files.span()
            alone = not (data.now or data.sources.metrics or data.sources.deploys)
            if alone and self.log_span:
                clock = Clock(self.log_span[1])
                self.executor.context = replace(self.executor.context, clock=clock)


def workspace_for(
    options: DataOptions,
    writes: WriteOptions,
    stdin: Stdin | None = None,
    service: str | None = None,
) -> AbstractAsyncContextManager[Workspace]:
    config = load_config(options.config)
    return open_workspace(config, choose_data(options, config, stdin or Stdin(), service), writes)


@asynccontextmanager
async def open_workspace(
    config: Config,
    data: Data,
    writes: WriteOptions,
    *,
    tools: Sequence[Tool] = TOOLS,
    user: User | None = None,
    approver: Approver | None = None,
    store: Path | None = None,
) -> AsyncIterator[Workspace]:
    _check_roles(config, {tool.name for tool in (*TOOLS, *tools)})
    activity, user = Activity(config.redactor), user or config.user()
    if user.services is not None:
        user = replace(user, services=user.services.union(data.own_services))
    database = Store(store) if store else open_store()
    executor = Executor(
        tools,
        Context(data.sources, Clock(data.now), config.redactor),
        database,
        approver=None if writes.no_input else approver or TerminalApprover(activity),
        settings=config.settings.tools,
        read_only=writes.read_only,
        incident_key=writes.incident_key,
        progress=activity.progress,
        warn=activity.warn,
    )
    workspace = Workspace(config, data, database, user, executor, activity)
    try:
        yield workspace
    except CopilotError as error:
        error.args = (config.redactor.text(str(error)),)
        raise
    finally:
        with anyio.CancelScope(shield=True):
            await data.sources.close()
            if workspace.conversation and workspace.conversation.provider:
                await workspace.conversation.provider.close()
        database.close()


def _check_roles(config: Config, tools: set[str]) -> None:
    for name, role in config.settings.permissions.roles.items():
        for unknown in sorted(set(role.tools or ()) - tools):
            raise UsageError(
                f"{config.path}: permissions.roles.{name}.tools: "
                f"{unknown!r} is not one of {', '.join(sorted(tools))}"
            )
