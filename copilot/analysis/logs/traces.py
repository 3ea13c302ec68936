"""Recognises the lines of stack traces, and joins lines into events."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from copilot.analysis.logs.forms import Form, Role
from copilot.analysis.logs.levels import ERROR, WARN
from copilot.analysis.logs.masking import EXCEPTION_NAME

_ROLES = re.compile(
    r"(?P<FRAME>\s*(?:at (?:async |new )?(?P<function>[^\s(]+)(?: \[as \w+\])?(?: ?\(.*|(?<=\d))"
    r"|File \"(?P<file>[^\"]+)\", line \d+(?:, in (?P<scope>\S+))?.*"
    r"|(?:from )?(?P<script>\S+\.rb):\d+:in (?!.*': .*\)$).*"
    r"|#\d+ (?:\{main\}|\S+\(\d+\): (?P<call>[^(]+).*)"
    r"|\.\.\. \d+ (?:more|common frames omitted)|--- End of .*)$|\s+\S+\.(?:go|s):\d+(?: .*)?$)"
    r"|(?P<TRACEBACK>[\s+]*(?:Exception Group )?Traceback \(most recent call last\))"
    r"|(?P<CRASH>panic: |fatal error: |Exception in thread |Unhandled exception\b"
    r"|thread '.*' panicked at|\S+\.rb:\d+:in )"
    r"|(?P<SOURCE>(?:/|file:|[A-Z]:\\)\S+\.[cm]?[jt]s:\d+$|node:\S+:\d+$)"
    r"|(?P<CAUSE>\s*(?:Caused by: |---> |\[cause\]: ))"
    r"|(?P<BRIDGE>During handling of the above|The above exception was the direct)"
    r"|(?P<DETAIL>goroutine \d+ .*\]:$|\[signal |exit status \d+$|Node\.js v\d|[Ss]tack ?\w*trace:$"
    r"|runtime stack:|(?:DETAIL|HINT|STATEMENT|CONTEXT|QUERY):  |-----END |[A-Za-z0-9+/=]{60,}$"
    r"|\[SQL: |\[parameters: |\(Background on this error|\s*\^+$|note: .*RUST_BACKTRACE)"
    rf"|(?P<EXCEPTION>\s*(?:Uncaught )?{EXCEPTION_NAME}(?: \[\w+\]| \(\w+\))?(?::|$)"
    r"|(?:[a-z_]\w*\.)+[A-Z][\w$]*: |KeyboardInterrupt$|SystemExit\b)"
    r"|(?P<CALL>(?:created by )?(?P<go>panic(?=\()|[\w./@%-]+\.(?:\(\*?[\w\[\].]+\)\.)?[\w.\[\]-]+)"
    r"(?:\([^()]*\))?(?: in goroutine \d+)?$)"
    r"|(?P<OPENING>[{\[]$)|(?P<CLOSING>[}\]],?$)"
)
_LIBRARY = re.compile(
    r"site-packages|dist-packages|/lib/python|<frozen|node_modules|node:|\(internal/|/gems/|/vendor/"
    r"|/rustc/|/\.cargo/"
    r"|^\s*at (?:java|javax|jakarta|jdk|sun|com\.sun|scala|kotlin|System|Microsoft"
    r"|org\.(?:springframework|hibernate|postgresql)|com\.zaxxer)[./]"
    r"|^(?:created by |panic\(|(?:runtime|net/http|sync|reflect|testing)[./])"
)
_LONGEST_DOCUMENT = 500_000
_IN_TRACE = (Role.FRAME, Role.TRACEBACK, Role.CRASH)
_STARTS = (Role.HEAD, Role.CRASH, Role.SOURCE, Role.OPENING, Role.PARTIAL, Role.BATCH)


def role_of(message: str) -> tuple[Role, str, bool]:
    """A line's role; for a frame, also its function and whether that is in a library."""
    text = message[:1000].rstrip()
    if not text:
        return Role.BLANK, "", False
    match = _ROLES.match(text)
    if not match or not match.lastgroup:
        return Role.INDENTED if text.startswith(("  ", "\t")) else Role.PLAIN, "", False
    path = match["file"] or match["script"] or match["function"] or match["call"] or match["go"]
    origin = re.sub(r"^.*[/\\]|(?::\d+)+$|\$\d+|\.func\d+", "", path or "")
    if match["scope"]:
        origin += f":{match['scope']}"
    return Role[match.lastgroup], origin, bool(origin and _LIBRARY.search(text))


@dataclass
class Event:
    """An event that is taking in lines."""

    head: Form
    size: int = 0
    last: Role = Role.HEAD
    is_trace: bool = False
    in_traceback: bool = False
    """Between Python's `Traceback` and the exception that ends it."""
    is_python: bool = False
    is_document: bool = False
    detail: str = ""
    exception: str = ""
    cause: str = ""
    frames: list[Form] = field(default_factory=list)

    def takes(self, line: Form, following: Role | None) -> bool:
        role = line.role
        if self.last is Role.PARTIAL:
            return True
        if self.head.role is Role.OPENING:
            is_open = self.last is not Role.CLOSING and self.size < _LONGEST_DOCUMENT
            return is_open and (line.indent > 0 or role is Role.CLOSING)
        if role in _STARTS:
            return False
        if self.head.role is Role.SOURCE and not self.exception:
            return following is Role.DETAIL if self.size == 1 else role is not Role.PLAIN
        if self._awaits_message():
            return True
        if self.in_traceback:
            return role is not Role.TRACEBACK
        if role is Role.TRACEBACK:
            announced = self.head.level >= WARN and (not self.is_trace or self.size == 1)
            return self.last is Role.BRIDGE or (announced and not self.exception)
        if role is Role.EXCEPTION:
            if self.exception:  # A message of several lines may quote another exception.
                return self.last is Role.INDENTED and not self.is_python and self._is_open()
            is_expected = self.head.stated or following in (Role.FRAME, Role.INDENTED)
            is_inside = line.indent > self.head.indent
            return not self.frames and (is_inside or (is_expected and self.head.level >= WARN))
        if role is Role.PLAIN:
            return bool(self.exception) and self._is_open() and following is Role.FRAME
        if role is Role.CALL:
            return following is Role.FRAME
        if role is Role.CLOSING:
            return self.size > 1
        if role is Role.DETAIL:
            return self.is_trace or self.head.stated or line.level <= self.head.level
        if role is Role.INDENTED and not self.is_trace:
            hides_error = line.level >= ERROR > self.head.level and not self.head.stated
            is_own_line = line.timed and not self.head.stated
            return line.indent > self.head.indent and not hides_error and not is_own_line
        return True

    def _awaits_message(self) -> bool:
        """Rust gives the reason for a panic on the next line."""
        return self.size == 1 and self.last is Role.CRASH and self.head.template.endswith(":")

    def _is_open(self) -> bool:
        return not self.frames or bool(self.cause)

    def add(self, line: Form) -> None:
        role = line.role
        self.is_document |= line.is_split or role in (Role.OPENING, Role.PARTIAL, Role.BATCH)
        self.is_trace |= role in _IN_TRACE or (self.head.role is Role.SOURCE and self.size > 0)
        if role is Role.TRACEBACK:
            self.in_traceback = self.is_python = True
            self.cause, self.frames = self.cause or self.exception, []
        elif self.in_traceback and line.indent == 0 and role is not Role.FRAME:
            self.in_traceback, self.exception = False, line.template
        elif role in (Role.EXCEPTION, Role.CRASH) and not self.exception:
            self.exception = line.template
        elif role is Role.CAUSE:
            self.cause = line.template
        elif self._awaits_message() or (role is Role.INDENTED and self.size == 1):
            self.detail = line.template
        if line.origin and (self.size or role is Role.FRAME):
            self.frames.append(line)
        self.last = role
        self.size += 1

    def form(self) -> Form:
        """A trace is known by its message, its exception, its root cause and its origin."""
        head = self.head
        if self.is_document:
            return head._replace(role=Role.BATCH)
        title = "" if head.role is Role.TRACEBACK and self.exception else head.template
        lead = () if head.role is Role.SOURCE and self.exception else (title, self.detail)
        parts = dict.fromkeys(filter(None, (*lead, self.exception, self.cause)))
        frames = self.frames[::-1] if self.is_python else self.frames
        own = [frame for frame in frames if not frame.in_library] or frames
        return head._replace(
            template=" | ".join(parts),
            level=max(head.level, ERROR) if self.is_trace else head.level,
            role=Role.HEAD,
            origin=own[0].origin if own else "",
        )


def join_lines(lines: Sequence[Form]) -> Iterator[Event]:
    """The events of consecutive lines, none of them blank."""
    event = None
    for index, line in enumerate(lines):
        following = lines[index + 1].role if index + 1 < len(lines) else None
        if event is None or not event.takes(line, following):
            if event:
                yield event
            event = Event(line)
        event.add(line)
    if event:
        yield event
