"""The REPL's loop and its commands."""

import asyncio
import os
import re
import shlex
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, get_args

import typer

from copilot.agent.events import CallFinished, Event, Usage
from copilot.cli.app import flattened, new_app
from copilot.cli.failures import explain
from copilot.cli.investigation import Investigation
from copilot.cli.options import ModelOptions
from copilot.cli.places import FOLDERS
from copilot.cli.read_command import DeployOptions, HealthOptions, LogOptions, Read, RunbookOptions
from copilot.cli.reading import show_evidence
from copilot.cli.tickets_command import TicketOptions
from copilot.errors import UsageError
from copilot.providers.settings import ProviderName
from copilot.terminal import answers
from copilot.terminal.interrupts import interruptible
from copilot.terminal.repl import Prompt, banner
from copilot.terminal.text import one_line, say, write

Options = TypeVar("Options")
HELP = {
    "/triage": "[SERVICE]  run the usual reads, then explain them",
    "/health": "[SERVICE]  metrics against their baselines, or all services ranked",
    "/logs": "SERVICE  log signatures; takes --since, --level and --pattern",
    "/deploys": "SERVICE  recent deploys",
    "/runbooks": "QUERY  search the runbooks",
    "/ticket": "[TITLE]  file the last answer, after a yes; takes --severity",
    "/evidence": "[E2]  list the evidence, or open one piece",
    "/model": "[PROVIDER] [MODEL]  show or change the model",
    "/export": "[FILE]  write a postmortem draft",
    "/cost": "  this session's time, tokens and cost",
    "/new": "  start a new session",
    "/help": "  show this",
    "/exit": "  leave",
}


class Repl:
    def __init__(self, investigation: Investigation) -> None:
        self._investigation, self._workspace = investigation, investigation.workspace
        self._activity = self._workspace.activity
        self._commands: dict[str, Callable[[list[str]], Awaitable[None]]] = {
            "/triage": self._triage,
            "/health": partial(self._read, "/health", HealthOptions),
            "/logs": partial(self._read, "/logs", LogOptions),
            "/deploys": partial(self._read, "/deploys", DeployOptions),
            "/runbooks": partial(self._read, "/runbooks", RunbookOptions),
            "/ticket": self._ticket,
            "/evidence": self._evidence,
            "/model": self._model,
            "/export": self._export,
            "/cost": self._cost,
            "/new": self._new,
            "/help": self._help,
        }

    async def run(self) -> int:
        self._greet()
        history = FOLDERS.user_state_path / "history"
        prompt = Prompt(history, self._workspace.config.redactor, HELP, self._services)
        line = await prompt.read(lambda: asyncio.get_running_loop().call_later(0.05, self._preload))
        while line is not None and line.lower() not in ("/exit", "/quit", "exit", "quit"):
            try:
                await self._handle(line)
            except Exception as error:  # no failure of one line ends the session
                say(self._workspace.config.redactor.text(explain(error, line.split()[0])[0]))
            line = await prompt.read()
        if self._investigation.session.revision:
            say(f"To go on later: copilot --session {self._investigation.session.id}")
        return 0

    async def _handle(self, line: str) -> None:
        # A pasted path or log is a question, even if it begins with a slash.
        if not (command := re.fullmatch(r"(/[a-zA-Z]+)(?: +(.*))?", line)):
            if line:
                await self._answer(partial(self._investigation.conversation.ask, line))
                write("")
            return
        if (name := command[1].lower()) not in self._commands:
            raise UsageError(f"There is no command {name}; /help lists them.")
        try:
            words = shlex.split(command[2] or "")
        except ValueError:  # an apostrophe
            words = command[2].split()
        with interruptible():
            await self._commands[name](words)
        write("")

    async def _answer(self, work: Callable[..., Awaitable[object]], pictures: bool = False) -> None:
        with interruptible(), self._activity:
            await work(self._activity.on_event)
        if answer := self._activity.answer:
            answers.show(answer, self._investigation.session.id, pictures=pictures)
            if not answer.text:
                say("Interrupted." if answer.status == "interrupted" else str(answer.error))

    async def _triage(self, words: list[str]) -> None:
        service = await self._workspace.resolve(" ".join(words)) if words else None
        await self._answer(partial(self._investigation.conversation.triage, service, None), True)

    async def _read(self, name: str, options: type[Read], words: list[str]) -> None:
        if read := _parse(name, options, words):
            args = {k: v for k, v in read.args(self._workspace).items() if v is not None}

            def while_running(event: Event) -> None:
                if not isinstance(event, CallFinished):  # it is shown whole instead
                    self._activity.on_event(event)

            with self._activity:
                conversation = self._investigation.conversation
                evidence = await conversation.call(read.tool, args, while_running)
            show_evidence(evidence, named=True)

    async def _ticket(self, words: list[str]) -> None:
        from copilot.cli.ticketing import TOOL, ticket_args

        conversation = self._investigation.conversation
        if ticket := _parse("/ticket", TicketOptions, words):
            last = next((a for a in reversed(conversation.answers) if a.text), None)
            args = ticket_args(ticket, last)
            evidence = await conversation.call(TOOL, args, lambda event: None, by_hand=True)
            write(one_line(evidence.headline))

    async def _evidence(self, words: list[str]) -> None:
        from copilot.terminal import screen
        from copilot.terminal.live import finding_line

        evidence = self._workspace.executor.evidence
        if not words:
            screen.show([*map(finding_line, evidence)] or ["No evidence yet."])
        for word in words:
            name = "E" + word.strip("[],").upper().removeprefix("E")
            item = next((item for item in evidence if item.id == name), None)
            if item is None:
                raise UsageError(f"There is no evidence {word}; /evidence lists it.")
            show_evidence(item, named=True)

    async def _model(self, words: list[str]) -> None:
        conversation = self._investigation.conversation
        if words:
            current, chosen = conversation.provider, self._investigation.models
            before = current.name if current else None
            name: Any = words.pop(0) if words[0] in get_args(ProviderName) else before
            chosen = ModelOptions(
                name,
                words[0] if words else None,
                words[1] if len(words) > 1 else chosen.base_url if name == before else None,
                chosen.engine,
            )
            conversation.provider = self._workspace.config.provider(chosen)
            self._investigation.models = chosen
            if current:
                await current.close()
            self._preload()
        write(f"Model: {one_line(self._model_name())}")

    async def _export(self, words: list[str]) -> None:
        from copilot.cli.past import write_postmortem

        session = self._investigation.session
        name = " ".join(words) or f"postmortem-{session.id}.md"
        write_postmortem(self._workspace.store, session, Path(os.path.expanduser(name)))  # noqa: PTH111

    async def _cost(self, words: list[str]) -> None:
        from copilot.agent.cost import cost_usd

        done = self._investigation.conversation.answers
        usage = Usage(*(sum(getattr(a.usage, name) for a in done) for name in vars(Usage())))
        costs = [cost_usd(a.provider, a.model, a.usage) for a in done if a.usage.requests]
        dollars = None if None in costs else sum(filter(None, costs))
        seconds = sum(answer.seconds for answer in done)
        write(f"{len(done)} asked · {seconds:.1f} s · {answers.spending(usage, dollars)}")

    async def _new(self, words: list[str]) -> None:
        self._investigation.start_again()
        write("Started a new session.")

    async def _help(self, words: list[str]) -> None:
        from copilot.terminal import screen

        rows = [(f"{name} {text}".split("  ")) for name, text in HELP.items()]
        hint = "Anything else is a question. What a command finds, the model can cite."
        screen.show([screen.table(["", ""], rows), screen.text(hint, "dim")])

    def _greet(self) -> None:
        sources, services = self._workspace.executor.context.sources, self._services()
        facts = {"Model": self._model_name()}
        if sources.demo:
            facts["Sources"] = answers.DEMO_LABEL
        else:
            facts |= {kind.title(): source.label for kind, source in sources.present().items()}
        if asked := self._investigation.conversation.answers:
            facts["Resumed"] = f"{len(asked)} asked; the last: {asked[-1].question[:100]}"
        examples = ["what is wrong right now?"]
        examples += [f"why is {name} failing?" for name in services[:1]]
        examples += [f"what was deployed to {n} today?" for n in services[1:2] if sources.deploys]
        banner(facts, [] if asked else examples)

    def _model_name(self) -> str:
        provider = self._investigation.conversation.provider
        offline = "offline (built-in triage; set ANTHROPIC_API_KEY or OPENAI_API_KEY for a model)"
        return f"{provider.model} ({provider.name})" if provider else offline

    def _services(self) -> list[str]:
        return [
            s.name for s in self._workspace.data.sources.catalogue.visible(self._workspace.user)
        ]

    def _preload(self) -> None:
        """The SDK loads while the engineer types. A failure shows when the question is asked."""

        def load() -> None:
            with suppress(Exception):
                if provider := self._investigation.conversation.provider:
                    provider.preload()

        threading.Thread(target=load, daemon=True).start()


def _parse(name: str, options: type[Options], words: list[str]) -> Options | None:
    """None after --help."""

    def command(given: Any) -> Any:
        return given

    command.__annotations__["given"] = options
    app = new_app()
    app.command()(flattened(command))
    parsed = typer.main.get_command(app).main(words, name, standalone_mode=False)
    return parsed if isinstance(parsed, options) else None
