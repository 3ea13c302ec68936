"""Running requests at the same time, and within the caller's deadline."""

from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

import anyio

from copilot.errors import CopilotError

Item = TypeVar("Item")
Result = TypeVar("Result")
_SPARE_SECONDS = 0.3  # for writing the result


def time_share(share: float) -> anyio.CancelScope:
    """Gives up quietly after this share of the time that the caller has left."""
    left = anyio.current_effective_deadline() - anyio.current_time() - _SPARE_SECONDS
    return anyio.move_on_after(share * max(0.0, left))


async def each(run: Callable[[Item], Awaitable[Result]], items: Iterable[Item]) -> list[Result]:
    """The results in order. The first expected failure stops the rest, and is raised as itself."""
    results: dict[int, Result] = {}
    failures: list[CopilotError] = []

    async def keep(position: int, item: Item) -> None:
        try:
            results[position] = await run(item)
        except CopilotError as error:
            failures.append(error)
            group.cancel_scope.cancel()

    async with anyio.create_task_group() as group:
        for position, item in enumerate(items):
            group.start_soon(keep, position, item)
    if failures:
        raise failures[0]
    return [results[position] for position in sorted(results)]
