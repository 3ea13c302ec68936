"""The entry point: picks the command, and turns every failure into one line and an exit code."""

import gc
import io
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from copilot.cli.app import COMMANDS, build, takes_value
from copilot.cli.failures import explain
from copilot.errors import CopilotError, UsageError
from copilot.terminal.text import say

_TOP_LEVEL = ("-h", "--help", "--version", "--install-completion", "--show-completion")


def main() -> NoReturn:
    gc.set_threshold(200_000, 50, 50)  # imports make many objects and no garbage
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy would start a thread for each core
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # closed, so the next file opened would take its place
            setattr(sys, name, Path(os.devnull).open(mode))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    code = run(sys.argv[1:])
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    os._exit(code)  # all is closed by now, and tearing down an SDK's modules is slow


def run(argv: list[str]) -> int:
    name = None
    try:
        name, argv = _route(argv)
        code = build(name).main(argv, standalone_mode=False) or 0
    except KeyboardInterrupt:
        code = 130
    except SystemExit as leaving:  # Typer's way out of a help page whose reader has gone
        code = 0 if isinstance(leaving.__context__, BrokenPipeError) else leaving.code or 0
    except Exception as error:
        if "INCIDENT_COPILOT_DEBUG" in os.environ:
            raise
        message, code = explain(error, f"copilot {name or ''}".strip())
        say(f"copilot: {message}")
        _keep_json_promise(name, argv, message)
    return int(code)


def _route(argv: list[str]) -> tuple[str | None, list[str]]:
    """Anything that does not name a command is a question. Options may come before the name."""
    completing = any(key.endswith("COPILOT_COMPLETE") for key in os.environ)
    if completing or (argv and argv[0].partition("=")[0] in _TOP_LEVEL):
        return None, argv
    words = [
        position
        for position, word in enumerate(argv)
        if not word.startswith("-") and not (position and takes_value(argv[position - 1]))
    ]
    if not words or "--" in argv[: words[0]]:
        return "ask", ["ask", *argv]
    first = argv[words[0]]
    if first == "help" and all(argv[at] in COMMANDS for at in words[1:2]):
        return None, [*(argv[at] for at in words[1:]), "--help"]
    if first == "tickets" and len(words) == 1 and not set(argv) & set(_TOP_LEVEL):
        return first, [first, "list", *argv[: words[0]], *argv[words[0] + 1 :]]
    if first in COMMANDS:
        return first, [*argv[words[0] :], *argv[: words[0]]]
    if len(words) <= 2 and first.isalpha():
        _refuse_typo(first)
    return "ask", ["ask", *argv]


def _refuse_typo(word: str) -> None:
    from difflib import get_close_matches

    for nearest in get_close_matches(word.lower(), [*COMMANDS, "help"], 1, 0.72):
        raise UsageError(
            f"there is no command {word!r}. Did you mean `copilot {nearest}`? "
            f"To ask it as a question: copilot ask {word}"
        )


def _keep_json_promise(command: str | None, argv: list[str], message: str) -> None:
    if command in ("ask", "triage") and "--json" in argv:
        from copilot.terminal.answers import unanswered
        from copilot.terminal.text import write_json

        with suppress(CopilotError):
            write_json(unanswered("failed", message))
