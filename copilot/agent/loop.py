"""The raw loop: ask, run the calls together, hand back their results, and ask again."""

import anyio

from copilot.agent.run import Run


async def drive(run: Run) -> str:
    while (turn := await run.request()).calls:
        run.record(turn, await anyio.gather(*map(run.execute, turn.calls)))
    return turn.text
