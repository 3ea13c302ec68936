"""What is left of a line once its values are gone, and its part in an event of many lines."""

from collections import defaultdict
from enum import IntEnum
from typing import NamedTuple

MOST_TEMPLATES = 20_000
OTHER = "(other messages, too many to tell apart)"


class Role(IntEnum):
    HEAD = 0  # It states a level, so it starts an event.
    PLAIN = 1
    BLANK = 2
    # The rest may belong with a neighbour.
    CRASH = 3  # `panic:` or `Exception in thread`, which no logger wrote
    TRACEBACK = 4
    EXCEPTION = 5
    CAUSE = 6
    BRIDGE = 7  # Python's sentence between two tracebacks
    FRAME = 8
    CALL = 9  # A Go function, above its frame
    INDENTED = 10
    DETAIL = 11
    OPENING = 12  # A bracket that starts an indented JSON document
    CLOSING = 13
    PARTIAL = 14  # The runtime cut the line here
    BATCH = 15  # One line that holds many records
    SOURCE = 16  # Node's file and line, above the code that threw


class Form(NamedTuple):
    template: str
    level: int
    role: Role = Role.HEAD
    stated: bool = False
    """The level was stated, not guessed from the words."""
    timed: bool = False
    indent: int = 0
    origin: str = ""
    """For a frame, its function. For an event, where its exception was raised."""
    in_library: bool = False
    stream: str = ""
    service: str | None = None
    is_split: bool = False
    """Carriage returns part the line into several, and this is the form of the last."""


class FormTable:
    """Numbers the forms. Past a limit for each level, new ones share one catch-all template."""

    def __init__(self) -> None:
        self.forms: list[Form] = []
        self.overflowed = False
        self._numbers: dict[Form, int] = {}
        self._templates: dict[int, set[tuple[str, str]]] = defaultdict(set)

    def number(self, form: Form) -> int:
        templates = self._templates[form.level]
        if len(templates) < MOST_TEMPLATES:
            templates.add((form.template, form.origin))
        elif (form.template, form.origin) not in templates:
            self.overflowed = True
            form = form._replace(template=OTHER, origin="")
        if form not in self._numbers:
            self._numbers[form] = len(self.forms)
            self.forms.append(form)
        return self._numbers[form]
