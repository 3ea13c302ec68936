"""The same run, with a Pydantic AI agent deciding when to ask, what to call and when to stop.

The agent's model and tools are the Run's steps. Its own model classes are not used, because they
would run the calls of a cut-off reply and keep a history that a session could not resume.
"""

from typing import Any

import pydantic_ai
from pydantic_ai import Agent, RunContext, Tool, UsageLimits
from pydantic_ai.messages import ModelMessage, ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import AgentInfo, FunctionModel

from copilot.agent.run import Run
from copilot.providers.turns import ModelTurn, Result
from copilot.records import ToolSpec

_UNLISTED = ToolSpec("unlisted_tool", "Any name that the model made up.", {"type": "object"})
"""Takes those calls to the executor too, which refuses and audits them."""


class _Bridge:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._turn = ModelTurn("", ())

    async def respond(self, messages: list[ModelMessage], info: AgentInfo) -> ModelResponse:
        if self._turn.calls:
            parts = [part for part in messages[-1].parts if isinstance(part, ToolReturnPart)]
            results = {part.tool_call_id: part.metadata for part in parts}
            self._run.record(self._turn, [results[call.id] for call in self._turn.calls])
        self._turn = await self._run.request()
        known = {tool.name for tool in info.function_tools}
        calls = [
            ToolCallPart(call.name if call.name in known else _UNLISTED.name, call.args, call.id)
            for call in self._turn.calls
        ]
        return ModelResponse(parts=calls if calls else [TextPart(self._turn.text)])

    async def execute(self, context: RunContext[Any], /, **_: object) -> pydantic_ai.ToolReturn:
        call = next(call for call in self._turn.calls if call.id == context.tool_call_id)
        result: Result = await self._run.execute(call)
        return pydantic_ai.ToolReturn(result.text, metadata=result)


async def drive(run: Run) -> str:
    pydantic_ai.BANNER_ENABLED = False  # it would write to the terminal and check for updates
    bridge = _Bridge(run)
    tools = [
        Tool.from_schema(bridge.execute, spec.name, spec.description, spec.schema, takes_ctx=True)
        for spec in (*run.window.tools, _UNLISTED)
    ]
    agent = Agent(FunctionModel(bridge.respond), instructions=run.window.system, tools=tools)
    # The Run holds the budgets, and ends with the findings so far rather than with an exception.
    result = await agent.run(
        run.window.turns[-1].text, usage_limits=UsageLimits(request_limit=None)
    )
    return result.output
