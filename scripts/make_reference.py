"""Writes docs/commands.md from the commands' own help: python scripts/make_reference.py"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from copilot.cli.app import build

PAGE = Path(__file__).parents[1] / "docs/commands.md"
INTRODUCTION = """# Commands

Generated from `--help` by `python scripts/make_reference.py`. `incident-copilot` is another name
for `copilot`. [The terminal](terminal.md) lists the REPL's commands."""


def sections(command: Any, name: str, parent: Any = None) -> Iterator[str]:
    context = command.context_class(
        command, parent, name.split()[-1], terminal_width=100, **command.context_settings
    )
    yield f"## {name}\n\n```text\n{command.get_help(context)}\n```"
    for child_name, child in getattr(command, "commands", {}).items():
        yield from sections(child, f"{name} {child_name}", context)


def reference() -> str:
    return "\n\n".join([INTRODUCTION, *sections(build(), "copilot")]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
