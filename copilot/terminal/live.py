"""The live view: a line for each running call, and the reply as it streams.

The streamed text is wiped when the question ends, so a reply that broke off leaves no trace that
could pass for an answer.
"""

import re
import sys
from contextlib import suppress
from typing import IO, cast

from rich.console import Console, ConsoleOptions, RenderResult
from rich.live import Live
from rich.segment import SegmentLines
from rich.spinner import Spinner
from rich.text import Text

from copilot.agent import events
from copilot.records import Evidence
from copilot.terminal import screen
from copilot.terminal.answers import describe_call
from copilot.terminal.text import one_line


class _Stderr:
    """A terminal that has hung up must not cost the answer, which may be going to a file."""

    def __init__(self) -> None:
        self._stream = sys.stderr
        self.isatty, self.fileno = self._stream.isatty, self._stream.fileno
        self.encoding = self._stream.encoding

    def write(self, text: str) -> None:
        with suppress(OSError):
            print(text, end="", file=self._stream, flush=True)

    def flush(self) -> None:
        pass


class LiveView:
    def __init__(self) -> None:
        self.status = "working"
        self._console = screen.console(cast(IO[str], _Stderr()))
        # A cursor that is never hidden cannot be left hidden by a kill or Ctrl-Z.
        self._console.show_cursor = lambda show=True: False  # type: ignore[method-assign]
        self._spinner = Spinner("dots", style="cite")
        self._running: dict[int, str] = {}
        self._reply = ""
        self._held: list[Text] | None = []
        self.resume()

    def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.RequestStarted):
            self.status, self._reply = "asking the model", ""
        elif isinstance(event, events.TextStreamed):
            self._reply = event.text
        elif isinstance(event, events.CallStarted):
            self.status, self._reply = "working", ""
            self._running[event.number] = describe_call(event.tool, event.args)
        elif isinstance(event, events.CallFinished):
            self._running.pop(event.number, None)
            self._print(finding_line(event.evidence))

    def notice(self, text: str) -> None:
        self._print(screen.text(text, "warn"))

    def pause(self) -> None:
        self._live.stop()
        self._held = []

    def resume(self) -> None:
        self._live = Live(self, console=self._console, transient=True, refresh_per_second=12)
        held, self._held = self._held or [], None
        for line in held:
            self._print(line)
        if not self._console.is_dumb_terminal:
            self._live.start()

    def close(self) -> None:
        self._live.stop()

    def _print(self, line: Text) -> None:
        if self._held is None:
            self._console.print(line, no_wrap=line.no_wrap, overflow=line.overflow)
        else:
            self._held.append(line)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        if reply := self._reply:
            from copilot.terminal.markdown import Markdown

            # Room for an echoed ^C, which would otherwise wrap and leave a line unwiped.
            room = options.update(width=options.max_width - 3, height=None)
            lines = console.render_lines(Markdown(reply), room, pad=False)
            yield SegmentLines(lines[-max(1, console.height - 3) :], new_lines=True)
            return
        frame = self._spinner.render(console.get_time())
        for label in list(self._running.values()) or [self.status]:
            line = Text.assemble(str(frame), " ", one_line(label), style="dim")
            line.truncate(options.max_width, overflow="ellipsis")
            yield line


def finding_line(evidence: Evidence) -> Text:
    style = "bad" if evidence.is_error else "warn" if evidence.partial else "cite"
    mark = "✗" if evidence.is_error else "✓"
    service = evidence.args.get("service")
    subject = " ".join(str(part) for part in (evidence.tool, service) if part)
    finding = one_line(evidence.headline.removeprefix(f"{service}: ") or "done")
    return Text.assemble(
        (f"{mark} {evidence.id} ", style),
        (f"{_short(one_line(subject))}: ", "dim"),
        finding,
        no_wrap=True,
        overflow="ellipsis",
    )


def _short(call: str) -> str:
    """The line is for the finding, so get_recent_deploys is just deploys."""
    return re.sub(r"^(?:get|query|search|create)_(?:[a-z]+_)*", "", call)
