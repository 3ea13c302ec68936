"""Shows on stderr what is going on, and keeps the answer when it comes."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Self

from copilot.agent import events
from copilot.redaction import Redactor
from copilot.terminal.text import say
from copilot.terminal.tty import in_foreground

if TYPE_CHECKING:
    from copilot.terminal.live import LiveView

PROGRESS_SECONDS = 2.0


class Activity:
    """Within `with`, a terminal gets a live view; anything else gets only notices."""

    def __init__(self, redactor: Redactor) -> None:
        self.streams_text = True
        self.answer: events.Answer | None = None
        self._redactor = redactor
        self._view: LiveView | None = None
        self._active = False
        self._warned: set[str] = set()
        self._quiet_until = 0.0

    def __enter__(self) -> Self:
        self._active, self.answer = True, None
        self._quiet_until = time.monotonic() + PROGRESS_SECONDS
        return self

    def __exit__(self, *error: object) -> None:
        self._active = False
        if self._view:
            self._view.close()
            self._view = None

    def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Finished):
            self.answer = event.answer
        elif isinstance(event, events.Notice):
            self._notice(event.text)
        elif (view := self._live()) and (
            self.streams_text or not isinstance(event, events.TextStreamed)
        ):
            view.on_event(event)

    def progress(self, text: str) -> None:
        if view := self._live():
            view.status = self._redactor.text(text)
        elif time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + PROGRESS_SECONDS
            say(self._redactor.text(text))

    def warn(self, text: str) -> None:
        """Each warning is said once."""
        if text not in self._warned:
            self._warned.add(text)
            self._notice(self._redactor.text(text))

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Leave the screen to a prompt. What happens meanwhile is shown afterwards."""
        view = self._live()
        if view:
            view.pause()
        try:
            yield
        finally:
            if view:
                view.resume()

    def _notice(self, text: str) -> None:
        if self._view:
            self._view.notice(text)
        else:
            say(text)

    def _live(self) -> "LiveView | None":
        if self._active and not self._view and sys.stderr.isatty() and in_foreground(2):
            from copilot.terminal.live import LiveView

            self._view = LiveView()
        return self._view
