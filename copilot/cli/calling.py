"""`copilot call`: one line out for every line in, whatever is wrong with it."""

import json
import sys

from copilot.backends.sources import KINDS
from copilot.cli.options import DataOptions, WriteOptions
from copilot.cli.workspace import Workspace, workspace_for
from copilot.records import Json
from copilot.terminal.answers import DEMO_LABEL, ticket_line
from copilot.terminal.interrupts import interruptible
from copilot.terminal.text import one_line, say, write_json

LONGEST_LINE = 1_000_000


async def serve_lines(options: DataOptions, writes: WriteOptions, service: str | None) -> int:
    """The run counts as one question, so its prompts are limited as a question's are."""
    async with workspace_for(options, writes, service=service) as workspace:
        if workspace.data.sources.demo:
            say(DEMO_LABEL)
        else:
            await workspace.load(KINDS)
        await workspace.executor.begin("")
        try:
            while line := sys.stdin.buffer.readline(LONGEST_LINE):
                with interruptible() as scope:
                    if line.strip() and not write_json(await _reply(workspace, line), pretty=False):
                        break
                if scope.cancel_called:
                    return 130
        finally:
            for ticket in workspace.executor.tickets:
                say(one_line(ticket_line(ticket)))
    return 0


async def _reply(workspace: Workspace, line: bytes) -> Json:
    if len(line) == LONGEST_LINE:
        while line and not line.endswith(b"\n"):
            line = sys.stdin.buffer.readline(LONGEST_LINE)
        return _refusal(f"The line is longer than {LONGEST_LINE:,} bytes.")
    try:
        request = json.loads(line)
    except (ValueError, RecursionError) as error:
        return _refusal(f"The line is not JSON: {error}.")
    if not isinstance(request, dict) or not isinstance(request.get("name"), str):
        return _refusal('A line must be an object such as {"name": "...", "args": {}}.')
    args = {} if request.get("args") is None else request["args"]
    evidence = await workspace.executor.execute(request["name"], args, workspace.user, reuse=False)
    return {
        "name": evidence.tool,
        "is_error": evidence.is_error,
        "evidence": evidence.id,
        "result": json.loads(evidence.for_model()),
    }


def _refusal(reason: str) -> Json:
    return {"name": None, "is_error": True, "evidence": None, "result": {"error": reason}}
