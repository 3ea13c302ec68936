"""Replays recorded replies of real model services through our providers and the real SDKs.

usage: python benchmarks/recordings.py FOLDER

Each FOLDER/*.json is a list of {"path", "request", "status", "response"}; a response that is a
string is an event stream. Where the recording has a next request, the calls that we read must be
the ones that the recorded client sent back.
"""

import json
import sys
from pathlib import Path

import anyio

sys.path.insert(0, str(Path(__file__).parent.parent))

from copilot.errors import ProviderError
from copilot.providers.registry import open_provider
from copilot.providers.turns import Request, UserTurn
from tests.support.model_server import ModelServer, raw

PROVIDERS = {"messages": "anthropic", "responses": "openai", "completions": "local"}


class Silent:
    def streamed(self, delta): ...
    def waiting(self, why): ...
    def retrying(self, why): ...


async def replay(exchange):
    response = exchange["response"]
    if isinstance(response, str):
        recorded = raw(
            response.rstrip("\n") + "\n\n"
        )  # saved streams may have lost their last line
    else:
        recorded = raw(json.dumps(response), "application/json")
    name = PROVIDERS[exchange["path"].partition("?")[0].rpartition("/")[2]]
    with ModelServer([recorded.but(status=exchange["status"])]) as server:
        provider = open_provider(server.settings(name, attempts=1), server.env)
        try:
            return await provider.complete(Request("Replay.", [], [UserTurn("Go.")]), Silent())
        finally:
            await provider.close()


def calls_in(value):
    """Every (name, arguments) in a recorded request."""
    if isinstance(value, list):
        return [call for item in value for call in calls_in(item)]
    if not isinstance(value, dict):
        return []
    made = value.get("function", value)
    if (value.get("call_id") or value.get("id")) and "name" in made:
        return [(made["name"], made.get("input") or json.loads(made.get("arguments") or "{}"))]
    return calls_in(list(value.values()))


async def judge(exchange, following):
    try:
        reply = await replay(exchange)
    except ProviderError as error:
        return exchange[
            "status"
        ] != 200, f"{type(error).__name__}: {str(error).split('): ')[1][:60]}"
    ours = [(call.name, call.args) for call in reply.turn.calls]
    right = exchange["status"] == 200 and bool(ours or reply.turn.text or reply.ending != "clean")
    right = right and all(call.id in str(exchange["response"]) for call in reply.turn.calls)
    compared = bool(following and ours)
    if compared:
        right = right and calls_in(following["request"])[-len(ours) :] == ours
    found = f"{reply.ending}, {len(ours)} calls{' compared' * compared}"
    return right, f"{found}, {len(reply.turn.text)} characters"


async def main(folder):
    verdicts = []
    for path in sorted(folder.glob("*.json")):
        exchanges = json.loads(path.read_text())
        for exchange, following in zip(exchanges, [*exchanges[1:], None], strict=True):
            right, found = await judge(exchange, following)
            verdicts.append(right)
            print(f"{'ok   ' if right else 'WRONG'} {path.stem[:48]:48} {found}")
    print(f"{sum(verdicts)} of {len(verdicts)} replies were read correctly")
    return 0 if verdicts and all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(anyio.run(main, Path(sys.argv[1])) if len(sys.argv) == 2 else __doc__)
