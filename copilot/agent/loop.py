"""The raw loop: ask, run the calls together, hand back their results, and ask again."""

from collections.abc import Sequence

import anyio

from copilot.agent.run import Run
from copilot.providers.turns import Call, Result


async def drive(run: Run) -> str:
    while (turn := await run.request()).calls:
        run.record(turn, await _execute_together(run, turn.calls))
    return turn.text


async def _execute_together(run: Run, calls: Sequence[Call]) -> list[Result]:
    results: dict[str, Result] = {}

    async def execute(call: Call) -> None:
        results[call.id] = await run.execute(call)

    async with anyio.create_task_group() as group:
        for call in calls:
            group.start_soon(execute, call)
    return [results[call.id] for call in calls]
