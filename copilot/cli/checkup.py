"""The checks behind `copilot doctor`."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from typing import Literal

import anyio

from copilot.backends.sources import KINDS, Kind
from copilot.backends.together import each
from copilot.cli.options import DataOptions, ModelOptions, WriteOptions
from copilot.cli.workspace import Workspace, workspace_for
from copilot.errors import BackendError, CopilotError
from copilot.records import LogQuery

PATIENCE_SECONDS = 20
_SERVICES_TRIED = 3
_LATELY = timedelta(minutes=15)


@dataclass(frozen=True)
class Check:
    name: str
    status: Literal["ok", "none", "warn", "fail"]
    detail: str


async def examine(data: DataOptions, model: ModelOptions) -> list[Check]:
    async with workspace_for(data, WriteOptions(read_only=True, no_input=True)) as workspace:
        path = workspace.config.path
        config = Check("config", "ok", str(path))
        if not path.exists():
            config = Check("config", "none", f"there is no {path}; `copilot init` writes one")
        steps: dict[str, Callable[[], Awaitable[Check]]] = {
            "model": partial(_model, workspace, model),
            **{str(kind): partial(_source, workspace, kind) for kind in KINDS},
            "store": partial(_store, workspace),
        }
        checks = await each(lambda name: _attempt(name, steps[name]), steps)
        # Only now are the services known that the other sources should have heard of.
        checks = await each(partial(_with_services, workspace), checks)
        redact = workspace.config.redactor.text
        return [replace(check, detail=redact(check.detail)) for check in (config, *checks)]


async def _attempt(name: str, step: Callable[[], Awaitable[Check]]) -> Check:
    try:
        with anyio.move_on_after(PATIENCE_SECONDS):
            return await step()
    except CopilotError as error:
        return Check(name, "fail", str(error))
    return Check(
        name, "fail", f"no answer in {PATIENCE_SECONDS} s; check the address and any proxy"
    )


async def _model(workspace: Workspace, options: ModelOptions) -> Check:
    provider = workspace.config.provider(options)
    if provider is None:
        advice = "set ANTHROPIC_API_KEY or OPENAI_API_KEY, or fill in [model]"
        return Check("model", "none", f"offline, so built-in triage answers; for a model, {advice}")
    try:
        return Check("model", "ok", f"{provider.name}: {await provider.probe()}")
    finally:
        with anyio.CancelScope(shield=True):
            await provider.close()


async def _source(workspace: Workspace, kind: Kind) -> Check:
    """A source that talks to a server has a `check`. For the others, loading is the test."""
    sources = workspace.data.sources
    source = sources.present().get(kind)
    if source is None:
        effect = "tickets stay on this machine" if kind == "tickets" else "its tool is not offered"
        return Check(kind, "none", f"no source in [{kind}], so {effect}")
    await workspace.executor.loader.load(kind)
    if sources.demo:
        return Check(kind, "none", "demo data, as no real source is in use")
    found = await source.check() if hasattr(source, "check") else "read"
    return Check(kind, "ok", f"{source.label}: {found}")


async def _store(workspace: Workspace) -> Check:
    with workspace.store.writing():
        return Check("store", "ok", str(workspace.store.path))


async def _with_services(workspace: Workspace, check: Check) -> Check:
    """The usual mistake is a source that works, but knows the services by other names."""
    if check.name not in ("logs", "deploys") or check.status != "ok":
        return check
    services = workspace.data.sources.catalogue.visible(workspace.user)[:_SERVICES_TRIED]
    tried = await each(
        lambda s: _attempt(check.name, partial(_read, workspace, check.name, s.name)), services
    )
    if not (failed := [result for result in tried if result.status == "fail"]):
        return check
    return replace(failed[0], status="fail" if len(failed) == len(tried) else "warn")


async def _read(workspace: Workspace, kind: str, service: str) -> Check:
    sources, now = workspace.data.sources, workspace.now
    if kind == "deploys" and sources.deploys:
        await sources.deploys.deploys(service, now - _LATELY, now)
    elif sources.logs:
        report = await sources.logs.search(LogQuery(service, now - _LATELY, now))
        if report.gaps:
            raise BackendError(report.gaps[0])
    return Check(kind, "ok", service)
