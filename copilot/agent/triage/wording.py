"""Writes outside text into Markdown so that it stays text."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime

from copilot.clock import parse_time
from copilot.records import Evidence

_CODE_SPAN = r"(?<![`\\])(`+)(?!`)(.+?)(?<!`)\1(?!`)"


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall(r"`+", text))])


def code(text: object, most: int = 160) -> str:
    """A code span on one line, which nothing inside it can close."""
    line = " ".join(str(text).split()) or "?"
    shown = line if len(line) <= most else line[: most + 1].rsplit(" ", 1)[0][:most]
    ticks, pad = _ticks(shown, 1), " " * ("`" in shown)
    return f"{ticks}{pad}{shown}{pad}{ticks}" + "…" * (shown != line)


def fence(text: str, language: str = "") -> str:
    ticks = _ticks(text, 3)
    return f"{ticks}{language}\n{text}\n{ticks}"


def plain(text: object) -> str:
    """One line of prose in which nothing is markup."""
    line = " ".join(str(text).split())
    marks = r"[\\`*\[\]~]|<(?=\S)|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])|^[#>+=|-]"
    return re.sub(marks, r"\\\g<0>", line)


def prose(text: str) -> str:
    """Like `plain`, but code spans stay code. Bold loses its marks, and a link shows its target."""
    spans: list[str] = []

    def hold(match: re.Match[str]) -> str:
        spans.append(code(match[2], len(match[2])))
        return "\0"

    held = re.sub(_CODE_SPAN, hold, " ".join(text.replace("\0", "").split()))
    held = re.sub(r"!?\[([^\[\]]*)\]\(([^()\s]*)\)", r"\1 (\2)", held.replace("**", ""))
    return re.sub("\0", lambda _: spans.pop(0), plain(held))


def name(service: str) -> str:
    simple = re.fullmatch(r"[^\W_]+(?:[-_][^\W_]+)*", service)
    return service if simple else code(service, 200)


def names(services: Sequence[str], most: int = 6) -> str:
    shown = [name(service) for service in services[:most]]
    return listed(shown + ["others"] * (len(services) > most))


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def cite(*evidence: Evidence | None) -> str:
    return "".join(f"[{item}]" for item in dict.fromkeys(e.id for e in evidence if e))


def when(moment: str | datetime, now: datetime) -> str:
    """In UTC, with the date unless it is today's."""
    time = parse_time(moment) if isinstance(moment, str) else moment
    return f"{time:%H:%M}" if time.date() == now.date() else f"{time:%Y-%m-%d %H:%M}"


def section(title: str, items: Iterable[str]) -> str:
    lines = [f"- {item}" for item in dict.fromkeys(items)]
    return "\n".join([f"**{title}**", "", *lines]) if lines else ""


def sentences(*parts: str) -> str:
    return " ".join(f"{part}." for part in parts if part)


def paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))
