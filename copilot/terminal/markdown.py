"""Markdown on screen, with nothing hidden: no HTML, images, entities or link targets."""

from typing import ClassVar

from markdown_it import MarkdownIt
from rich import markdown
from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from copilot.terminal.text import inert

_PARSER = MarkdownIt("commonmark", {"html": False}).enable("table")
_PARSER.disable(["entity", "image", "reference"])


class _Code(markdown.CodeBlock):
    """Unpadded, so that a command can be copied as it stands."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield Text(str(self.text).rstrip(), "markdown.code_block", overflow="fold")


class _Heading(markdown.Heading):
    LEVEL_ALIGN: ClassVar = {}


class Markdown(markdown.Markdown):
    elements: ClassVar = {
        **markdown.Markdown.elements,
        "fence": _Code,
        "code_block": _Code,
        "heading_open": _Heading,
    }

    def __init__(self, source: str) -> None:
        super().__init__("", hyperlinks=False)
        self.parsed = _PARSER.parse(inert(source))
