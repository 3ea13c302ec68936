"""What a pipe or file on stdin turns out to be: logs, an alert, the question, or nothing."""

import os
import re
import stat
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from copilot.cli.options import DataOptions
from copilot.errors import UsageError
from copilot.terminal.text import say

if TYPE_CHECKING:
    from copilot.agent.alert import Alert
    from copilot.backends.piped import PipedInput

QUESTION_BYTES = 4000


@dataclass(frozen=True)
class Stdin:
    logs: "PipedInput | None" = None
    alert: "Alert | None" = None
    question: str | None = None
    empty: bool = False
    calm: bool = False
    """An Alertmanager payload that holds no alert."""


def read_stdin(options: DataOptions, *, alert: bool = False, question: bool = False) -> Stdin:
    """`alert` and `question` say whether the command has a use for one."""
    named = "-" in (options.logs or ())
    if named and options.no_stdin:
        raise UsageError("--logs - reads stdin, which --no-stdin forbids")
    if options.no_stdin or not (named or _redirected()) or (options.demo and not question):
        return Stdin()
    piped = _open_stdin()
    head = piped.peek()
    text = head.decode("utf-8-sig", errors="replace")
    if piped.ended and not text.strip():
        return Stdin(empty=True)
    if not named and question and piped.ended and len(head) <= QUESTION_BYTES:
        from copilot.analysis.logs.recognise import looks_like_logs

        if not looks_like_logs(text) and not text.lstrip().startswith(("{", "[{")):
            return Stdin(question=text.strip())
    if options.demo:
        return Stdin()
    if not named and alert and text.lstrip().startswith(("{", "[")):
        return _as_alert(text) or Stdin(logs=piped)
    return Stdin(logs=piped)


def read_alert(path: Path) -> Stdin:
    try:
        raw = _open_stdin().readall() if str(path) == "-" else path.read_bytes()
    except OSError as error:
        raise UsageError(f"cannot read the alert {path}: {error.strerror}") from None
    if found := _as_alert(raw.decode("utf-8-sig", errors="replace")):
        return found
    raise UsageError(f"{path} is not an Alertmanager webhook or API payload")


def _as_alert(text: str) -> Stdin | None:
    from copilot.agent.alert import parse_alert

    if re.fullmatch(r'(?s)\s*(?:\[\s*]|\{[^\[]*"alerts"\s*:\s*\[\s*][^\[]*})\s*', text):
        return Stdin(calm=True)
    alert = parse_alert(text)
    return Stdin(alert=alert) if alert else None


def _open_stdin() -> "PipedInput":
    from copilot.backends.piped import PipedInput

    return PipedInput(0, on_wait=lambda: say("Waiting for stdin; pass --no-stdin to skip it."))


def _redirected() -> bool:
    try:
        return not stat.S_ISCHR(os.fstat(0).st_mode)  # a terminal or /dev/null
    except OSError:
        return False
