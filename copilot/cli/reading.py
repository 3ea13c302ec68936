"""Runs one read for a person, and prints it."""

import sys
from contextlib import suppress
from dataclasses import asdict

from copilot.cli.options import DataOptions, WriteOptions
from copilot.cli.read_command import Read
from copilot.cli.stdin import read_stdin
from copilot.cli.workspace import Workspace, workspace_for
from copilot.errors import BackendError, CopilotError, UsageError
from copilot.records import Evidence
from copilot.terminal.answers import DEMO_LABEL, describe_call
from copilot.terminal.interrupts import run
from copilot.terminal.text import say, write_json

_READING = WriteOptions(read_only=True, no_input=True)


def run_read(read: Read, options: DataOptions, *, as_json: bool, check: bool = False) -> int:
    async def work() -> int:
        async with workspace_for(options, _READING) as workspace:
            evidence = await _read(workspace, read, as_json)
        unhealthy = check and evidence.result.get("status") != "healthy"
        return 5 if unhealthy else 4 if evidence.partial else 0

    return run(work)


def run_logs(
    read: Read, options: DataOptions, service: str | None, *, as_json: bool, annotate: bool
) -> int:
    async def work() -> int:
        stdin = read_stdin(options)
        async with workspace_for(options, _READING, stdin, service) as workspace:
            if annotate:
                return await _annotate(workspace, read)
            return 4 if (await _read(workspace, read, as_json)).partial else 0

    return run(work)


def list_services(options: DataOptions, *, as_json: bool) -> int:
    async def work() -> int:
        async with workspace_for(options, _READING) as workspace:
            await workspace.executor.discover(again=True)
            sources = workspace.data.sources
            services = sources.catalogue.visible(workspace.user)
        if as_json:
            if sources.demo:
                say(DEMO_LABEL)
            write_json([asdict(service) for service in services])
            return 0
        from copilot.terminal import screen

        rows = [(s.name, s.team, ", ".join(s.depends_on)) for s in services]
        listing = screen.table(["SERVICE", "TEAM", "DEPENDS ON"], rows)
        none = "No service is known; name some under [services] in the config."
        screen.show([*screen.demo_label(sources.demo), listing if rows else none])
        return 0

    return run(work)


def show_evidence(evidence: Evidence, *, demo: bool = False, named: bool = False) -> None:
    from copilot.terminal import findings, screen

    call = f"{evidence.id} {describe_call(evidence.tool, evidence.args)}"
    name = [screen.text(call, "dim")] if named else []
    screen.show([*screen.demo_label(demo), *name, *findings.draw(evidence)])


async def _read(workspace: Workspace, read: Read, as_json: bool) -> Evidence:
    executor, demo = workspace.executor, workspace.data.sources.demo
    await workspace.prepare(read.tool)
    with suppress(BackendError):  # the read will say so, if it is affected
        await executor.discover()
    args = {key: value for key, value in read.args(workspace).items() if value is not None}
    evidence = await executor.execute(read.tool, args, workspace.user)
    for remark in workspace.data.remarks:
        say(remark)
    if evidence.is_error:
        if as_json:
            write_json(evidence.result)
        raise (CopilotError if evidence.partial else UsageError)(evidence.headline)
    if as_json:
        write_json({"demo": True, **evidence.result} if demo else evidence.result)
    else:
        show_evidence(evidence, demo=demo)
    return evidence


async def _annotate(workspace: Workspace, read: Read) -> int:
    files = workspace.data.files
    if files is None:
        raise UsageError("--annotate needs log files or piped logs; pass --logs PATH")
    await workspace.prepare(read.tool)
    await workspace.resolve(read.args(workspace)["service"])
    with suppress(BrokenPipeError):
        files.annotate(sys.stdout.buffer)
        sys.stdout.buffer.flush()
    return 0
