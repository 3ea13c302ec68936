"""The entry point: picks the command, and turns every failure into one line and an exit code."""

import gc
import io
import os
import sys
from contextlib import suppress
from typing import NoReturn

from typer import Abort, TyperException

from copilot.cli.app import COMMANDS, build, takes_value
from copilot.errors import CopilotError, UsageError
from copilot.terminal.text import say

_TOP_LEVEL = ("-h", "--help", "--version", "--install-completion", "--show-completion")


def main() -> NoReturn:
    gc.set_threshold(200_000, 50, 50)  # imports make many objects and no garbage
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy would start a thread for each core
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    code = run(sys.argv[1:])
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, AttributeError):
            stream.flush()
    os._exit(code)  # all is closed by now, and tearing down an SDK's modules is slow


def run(argv: list[str]) -> int:
    name = None
    try:
        name, argv = _route(argv)
        code = build(name).main(argv, standalone_mode=False) or 0
    except KeyboardInterrupt:
        code = 130
    except Exception as error:
        if "INCIDENT_COPILOT_DEBUG" in os.environ:
            raise
        message, code = _explain(error, name)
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


def _explain(error: Exception, command: str | None) -> tuple[str, int]:
    from copilot.redaction import Redactor

    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, CopilotError):
        message, code = str(error), error.exit_code
    elif isinstance(error, TyperException):
        page = " ".join(filter(None, ["copilot", command, "--help"]))
        message, code = f"{error.format_message()} (see `{page}`)", error.exit_code
    elif isinstance(error, Abort):
        message, code = "stopped", 130
    else:
        hint = "set INCIDENT_COPILOT_DEBUG=1 for a traceback"
        message, code = f"unexpected {type(error).__name__}: {error} ({hint})", 1
    return " ".join(Redactor().text(message).split()), code


def _keep_json_promise(command: str | None, argv: list[str], message: str) -> None:
    if command in ("ask", "triage") and "--json" in argv:
        from copilot.terminal.answers import unanswered
        from copilot.terminal.text import write_json

        with suppress(CopilotError):
            write_json(unanswered("failed", message))
