"""Levels, as positions in `LEVELS`: from a name, a number, an HTTP status or a line's words."""

import re

DEBUG, INFO, WARN, ERROR, FATAL = range(5)

_SPELLINGS = (
    "debug trace dbg dbug trc trce fine finer finest verbose vrb silly debug1 debug2 debug3",
    "info information informational inf notice note log config system success",
    "warn warning wrn",
    "error err eror erro severe fail failure",
    "fatal ftl fata crit critical alert emerg emergency panic dpanic",
)
NAMES = {name: level for level, names in enumerate(_SPELLINGS) for name in names.split()}
LETTERS = {"V": DEBUG, "T": DEBUG, "D": DEBUG, "I": INFO, "W": WARN, "E": ERROR, "F": FATAL}
_SYSLOG = (FATAL, FATAL, FATAL, ERROR, WARN, INFO, INFO, DEBUG)

_FATAL = re.compile(r"\b(?:fatal|panic|panicked|segfault|segmentation fault)\b")
_ERROR = re.compile(
    r"(?:error|exception)\b|\b(?:err|traceback|failed|failure|fails|failing|refused|denied|unable"
    r"|cannot|can't|could not|couldn't|timed out|deadline exceeded|unreachable|unavailable"
    r"|out of memory|oom\w*|killed|no space left|crash(?:ed|loop\w*)?|abort(?:ed|ing)|deadlock"
    r"|corrupt\w*|abnormally|critical|core dumped|broken pipe|connection reset|unhandled|uncaught"
    r"|too many open|econn\w+|etimedout|enospc|eaddrinuse|sigsegv|sigabrt|bad gateway"
    r"|gateway time-?out|no such (?:host|file)|command not found|terminate called"
    r"|certificate has expired)\b|: not found$"
)
_WARN = re.compile(r"warning\b|\b(?:warn|deprecated|timeout(?! ?[=:])|retrying|invalid|fail)\b")
_HARMLESS = re.compile(
    r"\b(?:no|without|on|zero)[ _-](?:error|exception|failure)\b"
    r"|\b(?:err|error|exception|failed|failure)\"? ?[=:] ?\"?(?:<?nil>?|null|none|false|\"(?!\w))"
)
_COUNTED = re.compile(
    r"(?<![\w.:/-])(\d{1,9}) (?:failed|errors|failures)(?=[,;.)]|\s*$| \d| in \d)"
    r"|\b(?:failed|failures|errors?|err)\"?(?:=|: ?)(\d{1,9})(?=[,;)}]|\s*$| \w+[=:])",
    re.IGNORECASE,
)
_EXIT = re.compile(r"\bexit(?:ed)?,? (?:with )?(?:exit )?(?:code|status)[ =:]+(\d{1,3})\b")


def named(text: str, key: str = "level") -> int | None:
    """The level that a field spells. The scale of a number is told by its key and its size."""
    text = text.strip()
    if not (text.isascii() and text.isdigit() and len(text) < 4):
        name = re.sub(r"^severity_number_|[+-]\d+$", "", text.lower())  # slog writes ERROR+2.
        return NAMES.get(name, LETTERS.get(text))
    number = int(text)
    if "number" in key:  # OpenTelemetry: four steps to a level, from TRACE at 1.
        return min(max((number - 5) // 4, DEBUG), FATAL) if number else None
    if number < len(_SYSLOG):
        return _SYSLOG[number]
    if number >= 100:  # Monolog and Google Cloud.
        return min(number // 100 - 1, FATAL)
    return min(max(number // 10 - (1 if key == "levelno" else 2), DEBUG), FATAL)


def of_status(status: str) -> int:
    """A proxy logs 0 when it sent no reply."""
    code = int(status)
    return ERROR if 500 <= code < 600 else WARN if 400 <= code < 500 or code == 0 else INFO


def of_words(template: str, message: str) -> tuple[int, list[str]]:
    """The level of a line that states none, and the numbers (`0 failed`) that had a say."""
    words = template.lower()
    if "exit" in words and (ending := _EXIT.search(message.lower())):
        return max(_of_vocabulary(words), ERROR if int(ending[1]) else INFO), [ending[1]]
    if "err" not in words and "fail" not in words and "exception" not in words:
        return _of_vocabulary(words), []
    words = _HARMLESS.sub("", words)
    counts = [a or b for a, b in _COUNTED.findall(message)]
    if any(int(count) for count in counts):
        return ERROR, counts
    if counts:
        words = re.sub(r"\b(?:failed|error|err)\b", "", words, count=len(counts))
    return _of_vocabulary(words), counts


def _of_vocabulary(words: str) -> int:
    if _FATAL.search(words):
        return FATAL
    return ERROR if _ERROR.search(words) else WARN if _WARN.search(words) else INFO
