"""Takes a question from the command line to its answer and exit code."""

import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from copilot.agent.events import Answer
from copilot.backends.sources import KINDS
from copilot.cli.config import load_config
from copilot.cli.data import choose_data
from copilot.cli.investigation import Investigation, find_session, recall_sources
from copilot.cli.options import DataOptions, ModelOptions, SessionOptions, WriteOptions
from copilot.cli.stdin import Stdin, read_alert, read_stdin
from copilot.cli.workspace import open_workspace
from copilot.errors import UsageError
from copilot.terminal import answers
from copilot.terminal.interrupts import interruptible, run
from copilot.terminal.text import say, write_json

if TYPE_CHECKING:
    from copilot.agent.alert import Alert

EXIT_CODES = {"answered": 0, "failed": 1, "awaiting_approval": 3, "partial": 4, "interrupted": 130}
QUESTION_FOR_LOGS = "What is wrong?"


@dataclass(frozen=True)
class Request:
    data: DataOptions
    models: ModelOptions
    writes: WriteOptions
    sessions: SessionOptions
    as_json: bool
    service: str | None
    triage: bool = False
    question: str | None = None
    alert: Path | None = None

    @property
    def open_ended(self) -> bool:
        return self.question is None and not self.triage


def answer(request: Request) -> int:
    if request.question is not None and not request.question.strip():
        raise UsageError("the question is empty")
    try:
        return run(_answer, request)
    except KeyboardInterrupt:  # before the question was put: stdin or files were being read
        if request.as_json:
            write_json(answers.unanswered("interrupted", "interrupted"))
        raise


async def _answer(request: Request) -> int:
    resumed = find_session(request.sessions)
    config = load_config(request.data.config)
    stdin = _read_input(request)
    options, service = recall_sources(
        request.data, request.service, resumed, piped=bool(stdin.logs)
    )
    if options.config != request.data.config:
        config = load_config(options.config)
    elif request.data.config and not request.data.demo and config.has_sources:
        options = replace(
            options, demo=False
        )  # a config that was asked for outranks a recalled demo
    question = request.question or stdin.question
    repl = request.open_ended and not (question or stdin.logs or stdin.alert or stdin.calm)
    provider = config.provider(request.models)
    data = choose_data(options, config, stdin, service, demo_allowed=not resumed or resumed.demo)
    if repl and (request.as_json or not sys.stdin or not sys.stdin.isatty()):
        raise UsageError('there is no question; give one, as in: copilot "why is api failing?"')
    if resumed and not data.sources.present():
        data.remarks.append("No source is connected: only this session's evidence is available.")
    async with open_workspace(config, data, request.writes) as workspace:
        await workspace.load(() if data.sources.demo else KINDS)
        investigation = Investigation(
            workspace, options, service, request.models, provider, resumed
        )
        if repl:
            from copilot.cli.slash import Repl

            return await Repl(investigation).run()
        result = await _one_answer(investigation, request, question, stdin.alert)
        _print(result, investigation.session.id, request)
        return EXIT_CODES[result.status]


async def _one_answer(
    investigation: Investigation, request: Request, question: str | None, alert: "Alert | None"
) -> Answer:
    conversation, workspace = investigation.conversation, investigation.workspace
    activity = workspace.activity
    activity.streams_text = not request.as_json and sys.stdout.isatty()
    with interruptible(), activity:
        if request.triage or (alert and not question):
            service = request.service and await workspace.resolve(request.service)
            await conversation.triage(service, alert, activity.on_event)
        else:
            await conversation.ask(question or QUESTION_FOR_LOGS, activity.on_event, alert)
    if activity.answer is None:
        raise KeyboardInterrupt
    return activity.answer


def _print(result: Answer, session: str, request: Request) -> None:
    if request.as_json:
        write_json(answers.as_json(result, session))
    else:
        answers.show(result, session, pictures=request.triage)
    if result.error:
        say(f"copilot: {result.error}")


def _read_input(request: Request) -> Stdin:
    if request.alert is None:
        return read_stdin(request.data, alert=True, question=request.open_ended)
    given = read_alert(request.alert)
    return replace(given, logs=None if str(request.alert) == "-" else read_stdin(request.data).logs)
