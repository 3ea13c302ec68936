"""Runs a command on a pty and saves its screen as SVG. It needs the test extra.

python scripts/screenshot.py docs/triage.svg triage booking-api --demo
"""

import argparse
import io
import os
import shlex
import sys
import tempfile
from pathlib import Path

import pexpect
import pyte
from rich import terminal_theme
from rich.console import Console
from rich.style import Style
from rich.text import Text


class Screen(pyte.Screen):
    def select_graphic_rendition(self, *codes: int, **options: bool) -> None:
        # pyte has no dim attribute, so it travels as italic, which the product hardly uses.
        super().select_graphic_rendition(*(3 if code == 2 else code for code in codes))


def run(words: list[str], columns: int) -> pyte.Screen:
    screen = Screen(columns, 500)
    with tempfile.TemporaryDirectory() as home:
        env = {"TERM": "xterm", **os.environ, "XDG_CONFIG_HOME": home, "XDG_STATE_HOME": home}
        command = shlex.join([sys.executable, "-m", "copilot", *words])
        output = pexpect.run(command, env=env, dimensions=(50, columns), encoding="utf-8")
    pyte.Stream(screen).feed(f"$ {shlex.join(['copilot', *words])}\r\n{output}")
    return screen


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--columns", type=int, default=110)
    parser.add_argument("--light", action="store_true")
    parser.add_argument("file")
    parser.add_argument("words", nargs=argparse.REMAINDER)
    args = parser.parse_args()
    screen = run(args.words, args.columns)
    console = Console(record=True, width=args.columns, file=io.StringIO())
    for row in range(screen.cursor.y):
        line = Text()
        for cell in (screen.buffer[row][column] for column in range(args.columns)):
            colour = {"default": None, "brown": "yellow"}.get(cell.fg, cell.fg)
            line.append(cell.data, Style(color=colour, bold=cell.bold, dim=cell.italics))
        line.rstrip()
        console.print(line)
    theme = terminal_theme.DEFAULT_TERMINAL_THEME if args.light else terminal_theme.SVG_EXPORT_THEME
    svg = console.export_svg(title="", theme=theme, unique_id="screen")
    # Rich's template fetches a web font, which a picture in a README has no need to do.
    start, end = svg.index("@font-face"), svg.index(".screen-matrix")
    svg = svg[:start] + svg[end:].replace("Fira Code, ", "DejaVu Sans Mono, Menlo, ")
    Path(args.file).write_text(svg, encoding="utf-8")


if __name__ == "__main__":
    main()
