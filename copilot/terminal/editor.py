"""Lets the operator change a ticket in their editor before approving it."""

import os
import shlex
import shutil
import tempfile
from pathlib import Path
from subprocess import CalledProcessError
from typing import IO

import anyio

from copilot.errors import ToolError
from copilot.records import Json
from copilot.terminal.text import inert, one_line
from copilot.tools.approval import Review


class Editor:
    """For one prompt. An edit that was refused is kept, so that editing again goes on from it."""

    def __init__(self, terminal: IO[str]) -> None:
        self._terminal = terminal
        self._refused: str | None = None

    async def edit(self, request: Review) -> Review:
        """The edited review, or the same one if the edit cannot be used."""
        fields = request.fields
        text = self._refused or "".join(f"{name}: {inert(str(fields[name]))}\n" for name in fields)
        try:
            self._refused = await _run_editor(text, self._terminal)
            request, self._refused = request.revise(parse_fields(self._refused, list(fields))), None
        except (ToolError, OSError, CalledProcessError, ValueError) as error:
            print(f"The edit was not applied: {one_line(error)}", file=self._terminal, flush=True)
        return request


def parse_fields(text: str, names: list[str]) -> Json:
    """Each name begins a field once, so a summary may hold a line such as 'title: x'."""
    values: dict[str, list[str]] = {}
    current: list[str] = []
    for line in text.splitlines():
        name, colon, rest = line.partition(":")
        if colon and (name := name.strip().lower()) in names and name not in values:
            current = values[name] = [rest]
        elif values or not line.strip():
            current.append(line)
        else:
            raise ToolError(f"the text must begin with '{names[0]}:'")
    for name in (name for name in names if name not in values):
        raise ToolError(f"the line that begins with '{name}:' is missing")
    return {name: "\n".join(lines).strip() for name, lines in values.items()}


async def _run_editor(text: str, terminal: IO[str]) -> str:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or shutil.which("nano") or "vi"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "ticket.txt")
        path.write_text(text, encoding="utf-8")
        command, descriptor = [*shlex.split(editor), str(path)], terminal.fileno()
        await anyio.run_process(command, stdin=descriptor, stdout=descriptor, stderr=descriptor)
        return path.read_text(encoding="utf-8-sig")
