"""The groups of options that commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

SWITCHES = (
    "--demo",
    "--no-stdin",
    "--read-only",
    "--no-input",
    "--continue",
    "--json",
    "--help",
    "--check",
    "--annotate",
    "--stats",
    "--all",
    "--force",
)
"""The options that take no value, so that the word after one may be the command."""

ConfigFile = Annotated[
    Path | None,
    Option("--config", metavar="FILE", help="The config file.", envvar="INCIDENT_COPILOT_CONFIG"),
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
LogService = Annotated[
    str | None,
    Option("--service", metavar="NAME", help="The service that piped logs or --logs belong to."),
]


@dataclass(frozen=True)
class DataOptions:
    demo: Annotated[bool, Option("--demo", help="Use the built-in demo system.")] = False
    fixtures: Annotated[
        Path | None, Option(metavar="DIR", help="A folder of recorded data.", file_okay=True)
    ] = None
    logs: Annotated[
        list[str] | None,
        Option(metavar="PATH", help="A log file, folder or glob; - is stdin. Repeatable."),
    ] = None
    log_timezone: Annotated[
        str | None,
        Option(metavar="ZONE", help="The zone of log times that name none. Default: local."),
    ] = None
    runbooks: Annotated[
        Path | None, Option(metavar="DIR", help="A folder of Markdown runbooks.")
    ] = None
    config: ConfigFile = None
    now: Annotated[
        str | None, Option(metavar="TIME", help="Read the data as of this ISO 8601 time.")
    ] = None
    no_stdin: Annotated[bool, Option("--no-stdin", help="Do not read stdin.")] = False

    @property
    def names_a_source(self) -> bool:
        return bool(self.fixtures or self.logs or self.runbooks)


@dataclass(frozen=True)
class ModelOptions:
    provider: Annotated[
        Literal["anthropic", "openai", "local", "offline"] | None,
        Option(help="Default: the config, else whichever API key is set, else offline."),
    ] = None
    model: Annotated[str | None, Option(metavar="NAME", help="The model to ask.")] = None
    base_url: Annotated[str | None, Option(metavar="URL", help="The model's server.")] = None
    engine: Annotated[
        Literal["raw", "pydantic-ai"] | None, Option(help="What drives the loop. Default: raw.")
    ] = None


@dataclass(frozen=True)
class WriteOptions:
    read_only: Annotated[bool, Option("--read-only", help="Offer no write tool.")] = False
    no_input: Annotated[
        bool, Option("--no-input", help="Never prompt: a ticket is saved as a draft.")
    ] = False
    incident_key: Annotated[
        str | None, Option(metavar="KEY", help="One ticket for this key, however many runs.")
    ] = None


@dataclass(frozen=True)
class SessionOptions:
    resume: Annotated[
        bool, Option("--continue", help="Resume the last session that had a terminal.")
    ] = False
    session: Annotated[str | None, Option(metavar="ID", help="Resume this session.")] = None


@dataclass(frozen=True)
class StoreOptions:
    """For commands that see the whole store. An alias may hold a source option, so it is taken."""

    config: ConfigFile = None
    demo: Annotated[bool, Option("--demo", hidden=True)] = False
    fixtures: Annotated[Path | None, Option(hidden=True)] = None
    no_stdin: Annotated[bool, Option("--no-stdin", hidden=True)] = False


@dataclass(frozen=True)
class QuietOptions:
    """A command that neither writes nor prompts already does what these ask for."""

    read_only: Annotated[bool, Option("--read-only", hidden=True)] = False
    no_input: Annotated[bool, Option("--no-input", hidden=True)] = False
