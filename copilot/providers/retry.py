"""The one retry policy: how long a failing or silent server is given."""

import math
import random
from collections.abc import Awaitable, Callable
from typing import TypeVar

import anyio

from copilot.errors import ProviderUnavailableError
from copilot.providers.protocol import Observer
from copilot.providers.settings import ModelSettings

Value = TypeVar("Value")

_PROBE_SECONDS = 2


class Patience:
    """One request's allowance, counted from the server's last sign of progress.

    Counting from there bounds the wait for a dead server and never cuts off a slow reply.
    """

    def __init__(
        self,
        settings: ModelSettings,
        slow_seconds: float,
        observer: Observer,
        is_working: Callable[[bool], Awaitable[bool]],
    ) -> None:
        self._settings = settings
        self._slow_seconds = slow_seconds
        self._observer = observer
        self._is_working = is_working
        self._heard_at = anyio.current_time()
        self._failed_at = math.inf
        self._begun = False

    def heard(self) -> None:
        self._heard_at = anyio.current_time()
        self._begun = True

    async def retry(self, attempt: Callable[[], Awaitable[Value]]) -> Value:
        number = 1
        while True:
            try:
                return await self._watched(attempt)
            except ProviderUnavailableError as error:
                delay = self._delay(error, number)
                number += 1
                self._observer.retrying(
                    f"{error}; trying again in {delay:.1f} s "
                    f"(attempt {number} of {self._settings.attempts})"
                )
            await anyio.sleep(delay)

    def _delay(self, error: ProviderUnavailableError, number: int) -> float:
        """The wait before the next attempt. Raises if there is to be none."""
        backoff = self._settings.backoff_seconds * 2.0 ** (number - 1) * random.uniform(0.75, 1)
        delay = max(backoff, error.retry_after or 0)
        # A fifth of the allowance is kept for the attempt itself.
        self._failed_at = min(self._failed_at, anyio.current_time())
        waited = anyio.current_time() - min(self._failed_at, self._heard_at)
        too_late = waited + delay > 0.8 * self._settings.patience_seconds
        if too_late and delay > backoff:
            raise ProviderUnavailableError(f"{error}; it asks for a wait of {delay:.0f} s")
        if too_late or number >= self._settings.attempts:
            raise error
        return delay

    def _silence(self) -> float:
        return anyio.current_time() - self._heard_at

    async def _watched(self, attempt: Callable[[], Awaitable[Value]]) -> Value:
        self._begun = False
        failure: Exception | None = None
        async with anyio.create_task_group() as group:
            group.start_soon(self._cancel_when_dead, group.cancel_scope)
            try:
                return await attempt()
            except Exception as error:  # raised below, where no exception group wraps it
                failure = error
            finally:
                group.cancel_scope.cancel()
        raise failure or ProviderUnavailableError(
            f"it was silent for {self._silence():.0f} s (model.patience_seconds)"
        )

    async def _cancel_when_dead(self, scope: anyio.CancelScope) -> None:
        patience = self._settings.patience_seconds
        told = False
        while True:
            if self._silence() < patience:
                await anyio.sleep(patience - self._silence())
                continue
            working = False
            if self._silence() < self._slow_seconds:
                with anyio.move_on_after(_PROBE_SECONDS):
                    working = await self._is_working(self._begun)
            if not working and self._silence() >= patience:
                scope.cancel()
                return
            if not told:
                self._observer.waiting("The model is slow, but its server is up; still waiting.")
                told = True
            await anyio.sleep(patience)
