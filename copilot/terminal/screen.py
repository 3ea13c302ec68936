"""Rich, set up so that outside text is never read as markup."""

import sys
from collections.abc import Iterable, Sequence
from typing import IO

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text
from rich.theme import Theme

from copilot.records import Json
from copilot.terminal.answers import DEMO_LABEL
from copilot.terminal.text import inert, one_line, write

# The terminal's own colours, and no backgrounds, so that light and dark themes both work.
THEME = Theme(
    {
        "bad": "bold red",
        "warn": "magenta",
        "good": "green",
        "cite": "cyan",
        "markdown.code": "cyan",
        "markdown.code_block": "cyan",
        "markdown.item.bullet": "dim",
        "markdown.item.number": "dim",
        "markdown.block_quote": "none",
        **{f"markdown.h{level}": "bold" for level in range(1, 7)},
    }
)
UNWRAPPED = 10_000


def console(file: IO[str] | None = None) -> Console:
    file = file or sys.stdout
    width = None if file.isatty() else UNWRAPPED
    return Console(file=file, theme=THEME, width=width, markup=False, emoji=False, highlight=False)


def text(content: object, style: str = "") -> Text:
    return Text(inert(str(content)), style)


def show(parts: Iterable[RenderableType]) -> None:
    """Print to stdout, without the padding that would follow each line into a file or a paste."""
    screen = console()
    screen.begin_capture()
    for part in parts:
        screen.print(part)
    screen.quiet = True  # ending a capture would touch stdout, whose faults `write` handles
    write("\n".join(line.rstrip(" ") for line in screen.end_capture().splitlines()))


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], *, wrap: int = -1) -> Table:
    """Only the column at `wrap` gives way when the screen is narrow."""
    grid = Table(box=None, pad_edge=False, padding=(0, 2, 0, 0), header_style="dim")
    grid.show_header = any(headers)
    for position, header in enumerate(headers):
        grid.add_column(header, no_wrap=position != wrap % len(headers), overflow="fold")
    for row in rows:
        grid.add_row(*(c if isinstance(c, Text) else Text(_cell(c)) for c in row))
    return grid


def _cell(value: object) -> str:
    return "" if value is None else one_line(value)


def demo_label(demo: bool) -> list[RenderableType]:
    return [Text(DEMO_LABEL, "warn"), ""] if demo else []


def field(name: str, value: Text | str) -> Text:
    return Text.assemble((f"{name}: ", "dim"), value if isinstance(value, Text) else _cell(value))


def moment(time: str | None, result: Json) -> str:
    """An ISO time to the minute, without its date if that is the result's own."""
    if not time:
        return "?"
    return (
        time[11:16] if time[:10] == str(result.get("as_of"))[:10] else f"{time[:10]} {time[11:16]}"
    )


def window(span: Json) -> str:
    start, end = span["start"], span["end"]
    return f"{moment(start, {})} to {moment(end, {'as_of': start})} UTC"
