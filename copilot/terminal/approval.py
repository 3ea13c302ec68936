"""The approval prompt. It talks to the controlling terminal, so no pipe can answer it."""

import os
import select
import termios
import time
from typing import IO

import anyio

from copilot.terminal.activity import Activity
from copilot.terminal.text import inert, one_line
from copilot.terminal.tty import controlling_terminal, in_foreground
from copilot.tools.approval import Review, Verdict

PATIENCE_SECONDS = 300


class TerminalApprover:
    def __init__(self, activity: Activity) -> None:
        self._activity = activity

    async def review(self, request: Review) -> Verdict:
        with controlling_terminal() as descriptor:
            if descriptor is None:
                return Verdict("absent")
            try:
                with (
                    self._activity.paused(),
                    open(descriptor, "w", errors="replace", closefd=False) as terminal,
                ):
                    return await self._converse(request, terminal)
            except (OSError, termios.error):  # the terminal hung up
                return Verdict("absent")

    async def _converse(self, request: Review, terminal: IO[str]) -> Verdict:
        from copilot.terminal.editor import Editor

        editor = Editor(terminal)
        _show(request, terminal)
        while True:
            reply = await self._read(terminal, f"{request.question} (e to edit) [y/N] ")
            if reply is None:
                return Verdict("absent", request.fields)
            if reply in ("y", "yes"):
                return Verdict("yes", request.fields)
            if reply not in ("e", "edit"):
                return Verdict("no")
            request = await editor.edit(request)
            _show(request, terminal)

    async def _read(self, terminal: IO[str], prompt: str) -> str | None:
        descriptor, typed = terminal.fileno(), b""
        termios.tcdrain(descriptor)
        termios.tcflush(descriptor, termios.TCIFLUSH)  # typed before the prompt, so not for it
        print(prompt, end="", file=terminal, flush=True)
        deadline = time.monotonic() + PATIENCE_SECONDS
        try:
            while time.monotonic() < deadline and in_foreground(descriptor):
                # Polled, because the event loop cannot watch /dev/tty on macOS.
                await anyio.sleep(0.02)
                if select.select([descriptor], [], [], 0)[0]:
                    typed += (piece := os.read(descriptor, 1024))
                    if not piece:  # Ctrl-D, unless the terminal has hung up
                        return "" if in_foreground(descriptor) else None
                    if typed.endswith((b"\n", b"\r")):
                        return typed.decode(errors="replace").strip().lower()
            return None
        finally:
            if not typed.endswith(b"\n"):
                print(file=terminal, flush=True)


def _show(request: Review, terminal: IO[str]) -> None:
    from rich.text import Text

    from copilot.terminal import screen

    console = screen.console(terminal)
    console.print()
    console.print(Text(f"Proposed by {one_line(request.asked_by)}: {request.tool}", "bold"))
    # Every line of the text has the bar, so none of it can pose as part of the prompt.
    for name, value in request.fields.items():
        field = Text.assemble((f"{name}: ", "bold"), inert(str(value)))
        for line in field.wrap(console, max(10, console.width - 2), overflow="fold"):
            console.print(Text.assemble(("│ ", "dim"), line))
    console.print(Text.assemble(("Goes to: ", "bold"), one_line(request.destination)))
    for ticket in request.similar:
        console.print(Text.assemble(("Recent: ", "bold"), one_line(ticket)))
    for warning in request.warnings:
        console.print(Text.assemble(("Warning: ", "bad"), one_line(warning)))
    terminal.flush()
