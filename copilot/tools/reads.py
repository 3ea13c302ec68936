"""Runs a read: its source is loaded first, then it has one deadline and three attempts."""

import random
import threading

import anyio
from pydantic import BaseModel

from copilot.backends.sources import Kind, Sources
from copilot.errors import TransientBackendError
from copilot.records import Progress, User
from copilot.store import audit
from copilot.tools.budget import plain_json
from copilot.tools.definition import Context, Finding, Tool

ATTEMPTS = 3
BACKOFF_SECONDS = 0.2


class Loader:
    """Loads each source once. A load outlives a cancelled question, and the next waits for it."""

    def __init__(self, sources: Sources, progress: Progress) -> None:
        self._sources = sources.present()
        self._progress = progress
        self._locks = {kind: threading.Lock() for kind in self._sources}
        self._loaded: set[Kind] = set()

    async def load(self, kind: Kind) -> None:
        if kind in self._sources and kind not in self._loaded:
            await anyio.to_thread.run_sync(self._load, kind, abandon_on_cancel=True)

    def _load(self, kind: Kind) -> None:
        with self._locks[kind]:
            if kind not in self._loaded:
                self._sources[kind].load(self._progress)
                self._loaded.add(kind)


async def read(
    tool: Tool, args: BaseModel, user: User, context: Context, seconds: float, row: audit.Entry
) -> Finding:
    """Raises TimeoutError once `seconds` have passed."""
    with anyio.fail_after(seconds):
        while True:
            try:
                result = await tool(user, args, context)
                break
            except TransientBackendError:
                pause = BACKOFF_SECONDS * 2**row.retries * random.uniform(0.5, 1.5)
                late = anyio.current_time() + pause >= anyio.current_effective_deadline()
                if late or row.retries + 1 >= ATTEMPTS:
                    raise
                row.retries += 1
                await anyio.sleep(pause)
    if isinstance(result, Finding):
        return result
    data = plain_json(result)
    return Finding(data if isinstance(data, dict) else {"result": data})
