"""The base of a source that is read by running a program."""

import subprocess
from collections.abc import Sequence

import anyio

from copilot.backends.settings import Site
from copilot.errors import BackendError, TransientBackendError
from copilot.records import Progress

_TRANSIENT = (
    "was refused",
    "connection refused",
    "connection reset",
    "unable to connect",
    "timeout",
    "deadline exceeded",
    "unable to handle the request",
    "too many requests",
)


class ProgramSource:
    def __init__(self, label: str, site: Site) -> None:
        self.label, self._site = label, site

    def load(self, progress: Progress) -> None:
        """There is nothing to prepare."""

    async def close(self) -> None:
        """Each program ends with its call."""

    async def run(self, command: Sequence[str]) -> str:
        """Its output. No shell is involved, and it cannot read our stdin."""
        try:
            done = await anyio.run_process(
                command, stdin=subprocess.DEVNULL, check=False, env=self._site.environ
            )
        except OSError as error:
            problem = f"cannot run {command[0]} ({error.strerror}); install it or put it on PATH"
            raise BackendError(f"{self.label}: {problem}") from None
        if done.returncode:
            lines = done.stderr.decode(errors="replace").strip().splitlines()
            fatal = [line for line in lines if line.startswith("fatal:")]
            complaint = (fatal or lines or [f"{command[0]} exited with {done.returncode}"])[-1]
            transient = any(sign in complaint.lower() for sign in _TRANSIENT)
            raise (TransientBackendError if transient else BackendError)(
                f"{self.label}: {complaint}"
            )
        return done.stdout.decode(errors="replace")
