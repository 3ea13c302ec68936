"""Times whole processes, ours and llm's in turn, against one instant scripted model on loopback.

python -m venv peer && peer/bin/pip install llm==0.36 llm-anthropic
python -m benchmarks.speed peer/bin/llm
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import anyio
import pexpect

import copilot
from tests.support.model_server import KEY, ModelServer, Received, Reply, call, calls, say

QUESTION = "why is booking-api failing?"
ANSWER = "booking-api is degraded [E1]."
FUNCTIONS = '''
def get_service_health(service: str, window_minutes: int) -> dict:
    """Health of a service."""
    return {"service": service, "status": "degraded"}
'''
EXTRA_MODELS = """
- {{model_id: chat, model_name: scripted, api_base: "{url}/v1", supports_tools: true}}
- {{model_id: responses, model_name: scripted, api_base: "{url}/v1", supports_tools: true,
    responses: true}}
"""
LLM_MODELS = {"anthropic": "claude-sonnet-5", "openai": "responses", "local": "chat"}
Timer = Callable[[], float]


def one_tool_round(request: Received) -> Reply:
    answered = any(mark in request.text for mark in ("tool_result", "_call_output", "tool_call_id"))
    return say(ANSWER) if answered else call("get_service_health", **ARGS)


ARGS = {"service": "booking-api", "window_minutes": 30}


def process(command: list[str], env: dict[str, str], expected: str) -> Timer:
    def timed() -> float:
        started = time.perf_counter()
        done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True)
        seconds = time.perf_counter() - started
        if done.returncode or expected not in done.stdout.decode():
            sys.exit(f"{command} failed:\n{done.stdout.decode()}\n{done.stderr.decode()}")
        return seconds

    return timed


def first_prompt(command: list[str], env: dict[str, str]) -> Timer:
    def timed() -> float:
        started = time.perf_counter()
        with pexpect.spawn(command[0], command[1:], env=env | {"TERM": "xterm"}) as child:
            child.expect_exact("copilot>")
            return time.perf_counter() - started

    return timed


def contestants(llm: str, server: ModelServer, home: Path) -> dict[str, Timer]:
    env = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"} | server.env
    env |= {f"XDG_{kind}_HOME": str(home) for kind in ("CONFIG", "STATE", "CACHE")}
    env["LLM_USER_PATH"] = str(home)
    (home / "extra-openai-models.yaml").write_text(EXTRA_MODELS.format(url=server.url))
    ours = str(Path(sys.executable).with_name("copilot"))
    timers = {}
    for provider, model in LLM_MODELS.items():
        theirs = [llm, "-m", model, "--key", KEY, "--functions", FUNCTIONS, QUESTION]
        timers[f"llm {provider}"] = process(theirs, env, ANSWER)
        timers[provider] = process(
            [ours, "--demo", QUESTION, *server.options(provider)], env, ANSWER
        )
    return timers | {
        "import anthropic": process([sys.executable, "-c", "import anthropic"], env, ""),
        "offline": process(
            [ours, "--demo", QUESTION, "--provider", "offline"], env, "Likely cause"
        ),
        "--help": process([ours, "--help"], env, "Usage"),
        "first prompt": first_prompt([ours, "--demo"], env),
    }


class Pause(copilot.Input):
    number: int


@copilot.tool()
async def pause(user: copilot.User, args: Pause) -> dict[str, int]:
    """Takes one second."""
    await anyio.sleep(1)
    return {"number": args.number}


def turn_of(count: int, home: Path) -> float:
    script = [calls(*(("pause", {"number": n}) for n in range(count))), say("Done.")]
    with ModelServer(script) as server:
        options = {"provider": "local", "base_url": server.url, "store": home / "store.db"}
        answer = copilot.ask("Go.", tools=[pause], system="Help.", **options)
    assert len(answer.evidence) == count
    return answer.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("llm", help="the llm program, in an environment of its own")
    parser.add_argument("--rounds", type=int, default=9)
    args = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        ModelServer(one_tool_round, checks=False) as server,
    ):
        timers = contestants(args.llm, server, Path(folder))
        rounds = [{name: time() for name, time in timers.items()} for _ in range(args.rounds + 1)]
        largest = max(len(r.raw) for r in server.requests if len(r.tools) == 5 and not r.results)
        _, one, four = (turn_of(count, Path(folder)) for count in (1, 1, 4))
    seconds = {name: statistics.median(r[name] for r in rounds[1:]) for name in timers}
    seconds |= {"four calls of 1 s": four, "one call of 1 s": one}
    fastest = min((f"llm {provider}" for provider in LLM_MODELS), key=seconds.__getitem__)
    print(f"{'':18}{'ours':>8}  {'against':18}{'':>8}{'ratio':>7}{'target':>8}")
    for name, peer, target in (
        ("openai", "llm openai", 0.5),
        ("local", "llm local", 0.5),
        ("anthropic", "llm anthropic", None),
        ("anthropic", "import anthropic", 1.2),
        ("offline", fastest, 0.3),
        ("--help", fastest, 0.15),
        ("first prompt", fastest, 0.2),
        ("four calls of 1 s", "one call of 1 s", 1.1),
    ):
        ours, theirs = seconds[name], seconds[peer]
        print(
            f"{name:18}{ours:7.2f}s  {peer:18}{theirs:7.2f}s{ours / theirs:7.2f}{target or '':>8}"
        )
    print(f"The largest first request is {largest:,} bytes; the target is 8,700.")


if __name__ == "__main__":
    main()
