"""Running requests at the same time."""

from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

import anyio

from copilot.errors import CopilotError

Item = TypeVar("Item")
Result = TypeVar("Result")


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
