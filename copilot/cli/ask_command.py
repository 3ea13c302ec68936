"""`ask`, the REPL and `triage`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from copilot.cli.options import (
    AsJson,
    DataOptions,
    LogService,
    ModelOptions,
    SessionOptions,
    WriteOptions,
)


def ask(
    data: DataOptions,
    models: ModelOptions,
    writes: WriteOptions,
    sessions: SessionOptions,
    question: Annotated[
        list[str] | None, Argument(metavar="QUESTION", help="Without one, the REPL opens.")
    ] = None,
    service: LogService = None,
    as_json: AsJson = False,
) -> int:
    """Answer one question, or open the REPL.

    Piped text is read as logs or an alert, or as the question if there is none.

    \b
    Examples:
      copilot --demo "why is booking-api failing?"
      kubectl logs deploy/api | copilot "what is wrong?"
      copilot --continue "file a SEV2 for that"
      copilot ask --json --no-input --incident-key api-5xx "is api healthy?"
    """
    from copilot.cli.asking import Request, answer

    text = None if question is None else " ".join(question)
    return answer(Request(data, models, writes, sessions, as_json, service, question=text))


def triage(
    data: DataOptions,
    models: ModelOptions,
    writes: WriteOptions,
    sessions: SessionOptions,
    name: Annotated[
        str | None, Argument(metavar="SERVICE", help="Default: the alert's, else all of them.")
    ] = None,
    alert: Annotated[
        Path | None,
        Option(metavar="FILE", help="An Alertmanager webhook or API payload; - is stdin."),
    ] = None,
    service: LogService = None,
    as_json: AsJson = False,
) -> int:
    """Run the usual reads, then explain them.

    Code reads health, logs, deploys and runbooks first, so a model needs one request.

    \b
    Examples:
      copilot triage booking-api --demo
      curl -s localhost:9093/api/v2/alerts | copilot triage
    """
    from copilot.cli.asking import Request, answer

    request = Request(data, models, writes, sessions, as_json, name or service, True, alert=alert)
    return answer(request)
