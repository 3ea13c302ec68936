"""`eval`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from copilot.cli.options import AsJson, ModelOptions, StoreOptions
from copilot.errors import CopilotError, UsageError
from copilot.records import Json
from copilot.terminal.text import say, write_json

if TYPE_CHECKING:
    from copilot.cli.config import Config
    from copilot.evaluation.cases import Case
    from copilot.evaluation.scores import Outcome
    from copilot.providers.protocol import Provider


def evaluate(
    models: ModelOptions,
    options: StoreOptions,
    cases: Annotated[
        Path | None, Option(metavar="FILE", help="JSON Lines of cases. Default: the bundled 40.")
    ] = None,
    min_accuracy: Annotated[
        float, Option(min=0, max=1, metavar="SHARE", help="Fail below this first-tool accuracy.")
    ] = 0.95,
    concurrency: Annotated[
        int, Option(min=1, max=64, metavar="N", help="How many cases run at once.")
    ] = 4,
    as_json: AsJson = False,
) -> None:
    """Measure how well a model picks tools.

    The cases run on the demo system, with the real prompt and tools. No ticket is filed.

    \b
    Examples:
      copilot eval --provider anthropic
      copilot eval --provider local --base-url http://localhost:11434/v1 --model qwen3 --json
    """
    from copilot.cli.config import load_config
    from copilot.evaluation import scores
    from copilot.evaluation.cases import load_cases
    from copilot.terminal.interrupts import run

    if options.fixtures:
        raise UsageError("the eval runs on the demo system; drop --fixtures")
    config, loaded = load_config(options.config), load_cases(cases)
    provider = config.provider(models)
    if provider is None:
        raise UsageError("the eval measures a model, and offline has none; choose a --provider")
    outcomes = run(_run, loaded, provider, config, models, concurrency)
    failure = scores.failure(outcomes, min_accuracy)
    report = _report(outcomes, provider, config.agent(models).engine) | {"passed": not failure}
    if as_json:
        write_json(report)
    else:
        _show(report, outcomes)
    if failure:
        raise CopilotError(failure)


async def _run(
    cases: "Sequence[Case]",
    provider: "Provider",
    config: "Config",
    models: ModelOptions,
    concurrency: int,
) -> "list[Outcome]":
    from copilot.evaluation.runner import run_cases
    from copilot.terminal.interrupts import interruptible

    done = 0

    def report(outcome: "Outcome") -> None:
        nonlocal done
        done += 1
        verdict = "error" if outcome.error else "miss" if outcome.misses else "ok"
        if sys.stderr.isatty() or done % 10 == 0 or done == len(cases):
            say(f"[{done}/{len(cases)}] {outcome.case.id}: {verdict}")

    try:
        with interruptible():
            return await run_cases(
                cases,
                provider,
                settings=config.agent(models),
                redactor=config.redactor,
                concurrency=concurrency,
                on_outcome=report,
                on_notice=say,
            )
        raise KeyboardInterrupt
    finally:
        await provider.close()


def _report(outcomes: "Sequence[Outcome]", provider: "Provider", engine: str) -> Json:
    from copilot.agent.cost import cost_usd
    from copilot.evaluation import scores

    usage = scores.usage(outcomes)
    return {
        "provider": provider.name,
        "model": provider.model,
        "engine": engine,
        "cases": len(outcomes),
        **{name: rate.value for name, rate in scores.rates(outcomes).items()},
        **scores.counts(outcomes),
        "tokens": vars(usage),
        "cost_usd": cost_usd(provider.name, provider.model, usage),
        "misses": [{"id": o.case.id, "why": o.misses} for o in outcomes if o.misses],
        "errors": [{"id": o.case.id, "error": o.error} for o in outcomes if o.error],
    }


def _show(report: Json, outcomes: "Sequence[Outcome]") -> None:
    from copilot.evaluation import scores
    from copilot.terminal import screen

    tokens, cost = report["tokens"], report["cost_usd"]
    rows = [
        *(
            (name, f"{rate.value:.1%}" if rate.of else "n/a", f"{rate.count} of {rate.of}")
            for name, rate in scores.rates(outcomes).items()
        ),
        *((name, count, "") for name, count in scores.counts(outcomes).items()),
        ("tokens", f"{tokens['input_tokens']:,} in", f"{tokens['output_tokens']:,} out"),
        ("cost", "unknown" if cost is None else f"${cost:.4f}", ""),
    ]
    title = "{cases} cases on {provider} {model}, {engine} engine".format_map(report)
    screen.show([screen.text(title, "bold"), screen.table(["", "", ""], rows)])
    if misses := [(miss["id"], "; ".join(miss["why"])) for miss in report["misses"]]:
        screen.show([screen.text(""), screen.table(["miss", "why"], misses)])
