"""Splits a line of text into its header (time, level, thread, logger) and its message."""

import re
from typing import NamedTuple

from copilot.analysis.logs import levels
from copilot.analysis.logs.stamps import EPOCH, STAMP, WEEKDAY

_REACH = 200
"""How far into a line its time or level may be."""

_WRAPPER = re.compile(
    r"(?:\[(?P<pod>pod/[^\]\s]+)\] |(?P<container>(?:\d+\|)?[a-z][\w.@-]*) +\|(?: |$)"
    r"|(?P<stern>(?P<app>[a-z][a-z-]{0,40})-[a-z\d-]+ (?P=app)) )?"
    r"(?:(?P<stamp>\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d))"
    r"(?: (?P<pipe>std(?:out|err)) (?P<flag>[FP]))?(?: |$))?"
)
_PROSE = re.compile(rf"(?<![^\s(\[])(?!{WEEKDAY}\b)[^\W\d_]{{2,}}(?=[\s:,]|$)")
_CLOCK = re.compile(r"\[?\d\d:\d\d:\d\d(?:[.,]\d+)?\b|\[ *\d+\.\d+\]")
_EARLY_EPOCH = re.compile(
    rf"(?:\S+\s+){{1,3}}?(?:\[|(?P<audit>msg=audit\())?(?=1[4-9])(?P<epoch>{EPOCH.pattern})"
    r"(?(audit)|(?=[\]:]?\s))"
)
_TIME_KEY = re.compile(r"\W*(?:time|timestamp|ts|date)['\"]?[:=] ?['\"]?", re.IGNORECASE)
_AFTER_LETTER = re.compile(r"[/!]|  | [A-Z]{3}| \S+:\d+\]")
_PRIORITY = re.compile(r"<(\d{1,3})>(?:1 )?")
_PROGRAM = re.compile(
    r" ?[^\s\[|]+ (?P<name>[^\s:\[]+(?: [^\s:\[]+){0,2}(?=\[\d)|[^\s:\[]+(?: \d[\d.]*)?)"
    r"(?:\[\d+\])?(?: \([^)]*\))?:(?: |$)(?:\[ *\d+\.\d+\] )?"
)
_RFC5424 = re.compile(r" \S+ (?P<name>\S+) \S+ \S+ (?:-|(?:\[[^\]]*\])+) ?")
_GROUP = r"\[(?:[^\[\]]|\[[^\[\]]*\])*+\]"
_TOKEN = re.compile(
    rf"[\s|,;\":\]-]*+({_GROUP}|\([^()]*\)|<\w+>|[A-Z]+(?=/\w)"
    r"|[^\s|:\[\]]+?(?=-[A-Za-z]|[\s|,;\"!:\[\]]|$))"
)
_LOGGER = re.compile(
    rf"[\s|:,-]*+(?:{_GROUP}(?=[\s:\[])|\([^()]*\)(?=[\s:])|\d+(?:#\d+:(?: \*\d+)?|(?= +---))"
    r"|[\w./@-]+\.\w+:\d+\]?:?(?=\s)|[\w$.]+:[\w<>]+:\d+(?= -)|\S+(?= +: )|[\w.$-]+(?= - )"
    r"|(?<=:)[\w.]+(?=:\S)|[A-Za-z][\w$]*(?:(?:\.|::)[A-Za-z][\w$]*)+(?:#\d+)?(?=:? |\[\d+\]))"
)
_NOT_A_LOGGER = re.compile(
    r"(?:Error|Exception)\b|Errno|SQLSTATE|[\[(][a-z]+(?: [a-z]+)+[\])]"
    r"|^\W*(?i:timeout|deadlock|failed|failure|refused|denied|aborted|unavailable)$"
)
_BARE_NAMES = frozenset(("debug", "trace", "info", "notice", "warn", "warning", "error", "fatal"))
_EVERYDAY_WORDS = frozenset(("log", "note", "config", "system", "success", "fine", "failure"))
_INTRODUCES = frozenset(("at", "on", "since", "until", "from", "to", "by", "after", "before"))
_REDIS_MARKS = {". ": levels.DEBUG, "* ": levels.INFO, "# ": None}


class Wrapper(NamedTuple):
    """What Compose, PM2, kubectl, stern or a container runtime put before a program's own line."""

    stream: str
    stamp: str
    is_partial: bool
    inner: str


class Header(NamedTuple):
    message: str
    stamp: str = ""
    level: int | None = None
    clue: str = ""
    """The text that gave the level."""
    program: str = ""


def unwrap(line: str) -> Wrapper:
    match = _WRAPPER.match(line)
    if not match or match["container"] in levels.NAMES:
        return Wrapper("", "", False, line)
    stream = " ".join(filter(None, match.group("pod", "container", "stern", "pipe")))
    return Wrapper(stream, match["stamp"] or "", match["flag"] == "P", line[match.end() :])


def split_header(line: str, *, timed: bool = False) -> Header:
    """`timed` says that a time was already taken from the start of the line."""
    priority = _PRIORITY.match(line)
    line = line[priority.end() :] if priority else line
    before, stamp, rest = _split_at_stamp(line)
    program = ""
    if (stamp or timed) and (named := _program(before, stamp, rest, bool(priority))):
        program, rest = named["name"], rest[named.end() :]
    elif before or stamp:
        rest = rest.removeprefix("]").removeprefix(" ")
    header = _level_before(before, rest) or _level_in(rest, bool(stamp or timed) and not program)
    header = header or Header(rest)
    if priority and header.level is None:
        level = levels.named(str(int(priority[1]) % 8))
        header = header._replace(level=None if level == levels.INFO else level, clue=priority[1])
    return header._replace(stamp=stamp, program=program)


def _split_at_stamp(line: str) -> tuple[str, str, str]:
    """A time after some prose is part of the message: `expired on 2024-08-03 17:00`."""
    start = len(line) - len(line.lstrip("[ -"))
    match = STAMP.search(line, 0, _REACH) or EPOCH.match(line, start)
    if match and (following := STAMP.match(line, match.end() + 1)) and match.start() > start:
        match = following  # The first was in a file's name, as grep prints it.
    if match:
        before = line[: match.start()]
        prose = _prose_in(before)
        if not prose or (len(prose) == 1 and _is_tag(prose[0], match)) or _leads_level(match):
            return before, match[0], line[match.end() :]
        if re.search(rf"[^a-z] \[(?:{WEEKDAY} )?$", before):
            return "", match[0], line
        if epoch := EPOCH.match(line, start):
            return line[:start], epoch[0], line[epoch.end() :]
    elif early := _EARLY_EPOCH.match(line, 0, _REACH):
        before = line[: early.start("epoch")]
        if early["audit"]:
            return "", early["epoch"], line
        if not _prose_in(before) or _leads_level(early):
            return before, early["epoch"], line[early.end() :]
    clock = _CLOCK.match(line)
    return (clock[0], "", line[clock.end() :]) if clock else ("", "", line)


def _prose_in(text: str) -> list[str]:
    if _TIME_KEY.fullmatch(text):
        return []
    return [word for word in _PROSE.findall(text) if word.lower() not in levels.NAMES]


def _leads_level(stamp: re.Match[str]) -> bool:
    """Whether a level follows, so that the words before it are names, as of a pod."""
    word = re.match(r"\]?\s+\[?([A-Z]{3,})\b", stamp.string[stamp.end() :])
    return bool(word and word[1].lower() in levels.NAMES)


def _is_tag(word: str, stamp: re.Match[str]) -> bool:
    """Whether the one word before a time is a field, such as a user, and does not introduce it."""
    before, after = stamp.string[: stamp.start()], stamp.string[stamp.end() :]
    if before.endswith(f"{word} "):
        return word.lower() not in _INTRODUCES and len(after.split()) > 2
    return not before.rstrip().endswith((":", "="))


def _program(before: str, stamp: str, rest: str, has_priority: bool) -> re.Match[str] | None:
    """Syslog's `host program[pid]:`."""
    if has_priority and stamp[:1].isdigit():
        return _PROGRAM.match(rest) or _RFC5424.match(rest)
    match = _PROGRAM.match(rest)
    if not match or any(word.strip(":").lower() in levels.NAMES for word in match[0].split()[:2]):
        return None
    is_syslog = stamp[:1].isalpha() or "]" in match[0] or match["name"] == "kernel"
    return match if is_syslog and not before.endswith("[") else None


def _level_before(before: str, rest: str) -> Header | None:
    """klog's `E0102`, Redis's marks, or a name that precedes the time."""
    letter = before[1:-1] if before[:1] + before[2:] == "[ " else before
    if letter in levels.LETTERS:
        message = rest.partition("] ")[2] or rest
        return Header(message, "", levels.LETTERS[letter], letter)
    if re.fullmatch(r"\d+:[A-Z] ", before) and rest[:2] in _REDIS_MARKS:
        return Header(rest[2:], "", _REDIS_MARKS[rest[:2]])
    for word in re.findall(r"[A-Za-z]+", before):
        if word.lower() in levels.NAMES and (word.isupper() or word in _BARE_NAMES):
            return Header(_without_loggers(rest), "", levels.NAMES[word.lower()], word)
    return None


def _level_in(text: str, timed: bool) -> Header | None:
    """A level among the first fields, before any prose."""
    position = words = 0
    for index in range(12):
        token = _TOKEN.match(text, position, _REACH)
        if not token:
            break
        position = token.end()
        level = _level_of(token, first=index == 0, timed=timed, after_words=words > 0)
        if level is not None:
            return Header(_without_loggers(text[position:]), "", level, token[1])
        words += token[1].isalpha() and not (timed and token[1].isupper())
        if words > (2 if timed else 0):
            break
    return None


def _level_of(token: re.Match[str], *, first: bool, timed: bool, after_words: bool) -> int | None:
    text, following = token[1], token.string[token.end() : token.end() + 2]
    enclosed = text[0] in "[(<"
    # Apache writes [core:error], and Monolog app.ERROR.
    name = re.split(r"[:.]", text.strip("[]()<> "))[-1] if following != "(" else ""
    if name in levels.LETTERS:
        is_set_off = not first or bool(_AFTER_LETTER.match(token.string, token.end()))
        is_field = enclosed or (timed and not after_words and is_set_off)
        is_field &= token.string[token.end() :][:3] != "/O "
        return levels.LETTERS[name] if is_field and name == text.strip("[]") else None
    level = levels.NAMES.get(name.lower())
    if name.lower() in _EVERYDAY_WORDS:  # Only as Postgres and MySQL write them.
        return level if timed and text + following[:1] in ("LOG:", "[Note] ", "[System] ") else None
    if level is None or enclosed or name.isupper():
        return level
    if name != text or after_words or name in ("panic", "Error"):
        return level if name == text == "Error" and timed and following == "  " else None
    spaced = following[:1] in ("\t", "|") or following in ("  ", " |", " -", " [")
    spaced |= timed and following[:1] in (",", ";", '"') and following[1:] != " "
    plain = timed and first and name in ("debug", "info", "warn", "Information")
    return level if spaced or plain or (first and following.startswith(":")) else None


def _without_loggers(text: str) -> str:
    """Drop the threads, loggers and source lines between a level and its message."""
    text = re.sub(r"^(?:/[^\s\]]+| +\w+(?:::\w+)*)?\]|^!", "", text)
    for _ in range(6):
        match = _LOGGER.match(text)
        if not match or _NOT_A_LOGGER.search(match[0]):
            break
        if _is_the_message(match[0], text[match.end() :]):
            break
        text = text[match.end() :]
        if text.lstrip(" ").startswith((": ", "- ")) and not match[0].endswith(("]", ")")):
            break
    return re.sub(r'^"?[,;]"?', "", text).lstrip(" \t|:-")


def _is_the_message(field: str, rest: str) -> bool:
    """Only more bracketed fields follow it, or it is the subject of `db.connect failed`."""
    if not any(map(str.isalpha, re.sub(_GROUP, "", rest))):
        return True
    return field[-1].isalpha() and field.islower() and bool(re.fullmatch(r" [a-z]+", rest))
