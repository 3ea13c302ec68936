"""Runs the command: in this process, as a process with no terminal, or on a real pty."""

import io
import json
import os
import shlex
import subprocess
import sys
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import pexpect
import pyte

from copilot.cli.main import run

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "copilot"]
TICKET = {
    "title": "booking-api: bookings fail",
    "severity": "SEV2",
    "summary": "Bookings fail since the last deploy.",
    "idempotency_key": "booking-1",
}


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


def environment(extra=None):
    dropped = ("COLUMNS", "NO_COLOR", "PYTHONDONTWRITEBYTECODE")
    base = {key: value for key, value in os.environ.items() if key not in dropped}
    return base | {"PYTHONPATH": str(ROOT), "TERM": "xterm", "TZ": "UTC"} | (extra or {})


def inline(*args):
    """Quick, for commands that neither read stdin nor prompt."""
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        code = run([str(arg) for arg in args])
    return Ran(code, out.getvalue(), err.getvalue())


def detached(*args, stdin=None, env=None, **options):
    """As cron runs it: with no controlling terminal."""
    given = {"stdin": subprocess.DEVNULL} if stdin is None else {"input": stdin}
    done = subprocess.run(
        [*COMMAND, *map(str, args)],
        **given | {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options,
        env=environment(env),
        start_new_session=True,
        text=True,
        timeout=60,
    )
    return Ran(done.returncode, done.stdout, done.stderr)


def call_lines(*calls):
    return "".join(json.dumps({"name": name, "args": args}) + "\n" for name, args in calls)


def tickets():
    return inline("tickets", "list", "--json").json


def write_config(folder, text):
    path = folder / "config.toml"
    path.write_text(text)
    return path


class Terminal(pexpect.spawn):
    def finish(self):
        self.expect(pexpect.EOF)
        self.wait()
        return self.exitstatus

    @property
    def raw(self):
        return self.logfile_read.getvalue()

    @property
    def screen(self):
        """What a person would see, on a screen too tall to scroll."""
        screen = pyte.Screen(self.columns, 400)
        pyte.Stream(screen).feed(self.raw)
        return "\n".join(line.rstrip() for line in screen.display).strip()

    def ask(self, line, until):
        """Type a line at the REPL's prompt, and wait for some of the output."""
        self.expect_exact("\x1b[?2004h")
        self.send(line + "\r")
        self.expect_exact(until)


@contextmanager
def terminal(*args, shell="exec {}", env=None, columns=100):
    line = shell.format(shlex.join([*COMMAND, *map(str, args)]))
    child = Terminal(
        "/bin/bash",
        ["-c", line],
        env=environment({"PROMPT_TOOLKIT_NO_CPR": "1"} | (env or {})),
        encoding="utf-8",
        timeout=30,
        dimensions=(40, columns),
    )
    child.columns, child.logfile_read, child.delaybeforesend = columns, io.StringIO(), None
    child.ptyproc.delayafterclose = 0
    try:
        yield child
    finally:
        if child.isalive():
            child.kill(9)
            child.wait()
        child.close()
