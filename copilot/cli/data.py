"""Chooses a run's sources and clock from the options, stdin and the config."""

import os
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import TYPE_CHECKING

from copilot.backends.catalogue import Catalogue
from copilot.backends.sources import Sources
from copilot.bundle import bundled
from copilot.cli.config import READ_KINDS, Config
from copilot.cli.options import DataOptions
from copilot.cli.places import FOLDERS
from copilot.cli.stdin import Stdin
from copilot.clock import parse_time
from copilot.errors import UsageError
from copilot.records import Service

if TYPE_CHECKING:
    from copilot.backends.log_files import LogFiles


@dataclass
class Data:
    sources: Sources
    now: datetime | None = None
    files: "LogFiles | None" = None
    """The logs, when they are files or a pipe and not a fixture's."""
    own_services: tuple[str, ...] = ()
    """Names that we made up for logs that the user handed us. No role can know them."""
    remarks: list[str] = field(default_factory=list)


def choose_data(
    options: DataOptions,
    config: Config,
    stdin: Stdin,
    service: str | None,
    *,
    demo_allowed: bool = True,
) -> Data:
    now = _parse_now(options.now)
    if options.demo and options.names_a_source:
        raise UsageError("--demo is never mixed with real data; drop it, or the other source")
    if "-" in (options.logs or ()) and not (stdin.logs or stdin.empty):
        raise UsageError("this command does not read logs from stdin; pass --logs a file")
    if "" in (options.logs or ()):
        raise UsageError("--logs is empty; is a shell variable unset?")
    paths = [path for path in options.logs or () if path != "-"] + ["-"] * bool(stdin.logs)
    real = config.has_sources or paths or options.fixtures or options.runbooks
    if stdin.empty and not real and not options.demo:
        raise UsageError(
            "stdin was empty (did the command before the pipe fail?) and there is no other "
            "source; use --demo or --no-stdin for the demo system"
        )
    remarks = ["The payload holds no alert, so none is firing."] * stdin.calm
    if options.demo or (not real and demo_allowed):
        from copilot.backends.fixtures import open_fixtures

        sources, recorded = open_fixtures(bundled("fixtures"), now=now)
        alert = None if options.demo else stdin.alert
        if alert and not any(map(sources.catalogue.find, alert.candidates)):
            raise UsageError(
                "there is no source to check this alert against, and it is not about the demo "
                "system; run `copilot init`, or pass --logs or --fixtures"
            )
        return Data(replace(sources, demo=True), now or recorded, remarks=remarks)
    data = _base(options, config, now)
    data.remarks += remarks
    if options.runbooks:
        from copilot.backends.markdown import MarkdownRunbooks

        data.sources.runbooks = MarkdownRunbooks(options.runbooks)
    if paths:
        _use_files(data, paths, options, stdin, service)
    if stdin.empty:
        data.remarks.append("stdin was empty, so no piped logs were read.")
    return data


def open_config_sources(config: Config, now: datetime | None = None, *drop: str) -> Sources:
    from copilot.backends.registry import open_configured

    return open_configured(
        config.settings.model_copy(update=dict.fromkeys(drop)),
        os.environ,
        origin=str(config.path),
        base=config.path.parent,
        cache=FOLDERS.user_cache_path,
        now=now,
    )


def _base(options: DataOptions, config: Config, now: datetime | None) -> Data:
    if options.fixtures:
        from copilot.backends.fixtures import open_fixtures

        sources, recorded = open_fixtures(options.fixtures, now=now)
        if config.settings.tickets:
            sources.tickets = open_config_sources(config, now, *READ_KINDS).tickets
        return Data(sources, now or recorded)
    data = Data(open_config_sources(config, now), now)
    if config.settings.logs and config.settings.logs.kind.lower() == "files":
        data.files = data.sources.logs  # type: ignore[assignment]
    return data


def _use_files(
    data: Data, paths: list[str], options: DataOptions, stdin: Stdin, service: str | None
) -> None:
    from copilot.backends.log_files import LogFiles

    sources = data.sources
    sources.logs = data.files = LogFiles(
        paths,
        service=service,
        timezone=options.log_timezone,
        now=data.now,
        stdin=stdin.logs,
    )
    [name] = data.files.services
    known = sources.catalogue.find(name)
    if known:
        data.files.services = [known.name]
    elif not service:
        data.own_services = (name,)
    if not (sources.metrics or sources.deploys):
        sources.catalogue = Catalogue([known or Service(name)])
    elif not known:
        sources.catalogue.include([Service(name)])


def _parse_now(text: str | None) -> datetime | None:
    try:
        now = None if text is None else parse_time(text)
    except ValueError as error:
        raise UsageError(f"--now: {error}") from None
    if now and not 1971 <= now.year <= 2200:
        raise UsageError("--now: the year must be from 1971 to 2200")
    return now
