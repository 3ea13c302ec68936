"""The table of commands, and how they become a Typer application.

A command's module imports little at its top, because `--help` loads them all.
"""

import inspect
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import wraps
from importlib import import_module
from typing import Annotated, Any

import typer

from copilot.cli.options import SWITCHES

COMMANDS = {
    "ask": "ask_command:ask",
    "triage": "ask_command:triage",
    "health": "read_command:health",
    "logs": "read_command:logs",
    "deploys": "read_command:deploys",
    "runbooks": "read_command:runbooks",
    "services": "read_command:services",
    "call": "serve_command:call",
    "mcp": "serve_command:mcp",
    "tickets": "tickets_command:COMMANDS",
    "sessions": "history_command:sessions",
    "export": "history_command:export",
    "audit": "history_command:audit",
    "eval": "eval_command:evaluate",
    "init": "init_command:init",
    "doctor": "doctor_command:doctor",
}


def build(only: str | None = None) -> Any:
    """The whole application, or as much of it as one command needs."""
    app = new_app(add_completion=only is None)
    app.callback()(_copilot)
    for name in [only] if only else COMMANDS:
        module_name, attribute = COMMANDS[name].split(":")
        module = import_module(f"copilot.cli.{module_name}")
        target = getattr(module, attribute)
        if isinstance(target, dict):
            group = new_app(help=module.__doc__, no_args_is_help=False)
            for subcommand, function in target.items():
                group.command(subcommand)(flattened(function))
            app.add_typer(group, name=name)
        else:
            app.command(name)(flattened(target))
    return typer.main.get_command(app)


def new_app(*, add_completion: bool = False, **settings: Any) -> typer.Typer:
    return typer.Typer(
        add_completion=add_completion,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
        **settings,
    )


def takes_value(word: str) -> bool:
    return word.startswith("--") and "=" not in word and word not in ("--", *SWITCHES)


def flattened(command: Callable[..., Any]) -> Callable[..., Any]:
    """Typer has no groups of options, so a dataclass parameter is spread into its fields."""
    parameters = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        n: p.annotation for n, p in parameters.items() if is_dataclass(p.annotation)
    }
    spread = [
        inner.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name, outer in parameters.items()
        for inner in (
            inspect.signature(groups[name]).parameters.values() if name in groups else [outer]
        )
    ]

    @wraps(command)
    def gather(**values: Any) -> Any:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})
        return command(**values)

    gather.__signature__ = inspect.Signature(spread)  # type: ignore[attr-defined]
    gather.__annotations__ = {parameter.name: parameter.annotation for parameter in spread}
    return gather


def version() -> str:
    from importlib import metadata

    return metadata.version("incident-copilot")


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"incident-copilot {version()}")
        raise typer.Exit


def _copilot(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Ask why a service is failing, and get an answer that cites its evidence.

    With no command, the arguments are a question; with none at all, the REPL opens.
    `copilot ask --help` lists the options of both.

    \b
    Examples:
      copilot --demo "why is booking-api failing?"
      kubectl logs deploy/api | copilot "what is wrong?"
      copilot triage booking-api
      copilot health
    """
