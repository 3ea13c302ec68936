"""Ctrl-C: the first cancels the work in hand, and a later one leaves at once."""

import asyncio
import os
import signal
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import anyio

from copilot.terminal.text import say

Result = TypeVar("Result")
_BOUNCE_SECONDS = 0.3  # a double press is one wish, and cancelling takes less than this


def run(function: Callable[..., Awaitable[Result]], *args: Any) -> Result:
    """Outside `interruptible`, Ctrl-C raises KeyboardInterrupt, even in a blocking read."""

    async def guarded() -> Result:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        return await function(*args)

    return anyio.run(guarded)


@contextmanager
def interruptible() -> Iterator[anyio.CancelScope]:
    """A scope that Ctrl-C cancels. Shielded work, which is a ticket being sent, gets to finish."""
    loop = asyncio.get_running_loop()
    first: float | None = None

    def interrupt(number: int, frame: object) -> None:
        nonlocal first
        if first is None:
            first = time.monotonic()
            loop.call_soon_threadsafe(scope.cancel)
            loop.call_soon_threadsafe(loop.call_later, _BOUNCE_SECONDS, still_busy)
        elif time.monotonic() - first > _BOUNCE_SECONDS:
            os._exit(130)

    def still_busy() -> None:
        if running:
            say("Finishing what is under way. Ctrl-C again leaves now.")

    with anyio.CancelScope() as scope:
        running, earlier = True, signal.signal(signal.SIGINT, interrupt)
        try:
            yield scope
        finally:
            running = False
            signal.signal(signal.SIGINT, earlier)
