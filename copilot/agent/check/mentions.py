"""Reads the times, names and figures in a text. The answer and the evidence are read alike."""

import re
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Literal

Dimension = Literal["ratio", "duration", "bytes", "rate", "flow", "factor", "count", "label"]
"""A `flow` is bytes a second. A `label` names something: a status code, a port, a line."""
PER_TIME: dict[Dimension, Dimension] = {"count": "rate", "bytes": "flow"}


def _units(dimension: Dimension, scales: dict[str, float]) -> dict[str, tuple[Dimension, float]]:
    return {
        unit: (dimension, scale) for names, scale in scales.items() for unit in names.split("|")
    }


UNITS = {
    **_units(
        "ratio", {"%|percent|per cent|pct|percentage points|percentage point|pp|points": 0.01}
    ),
    **_units("factor", {"x|\u00d7|times|fold": 1}),
    **_units("count", {"k|thousand": 1e3, "million": 1e6, "billion": 1e9}),
    **_units("duration", {"ns": 1e-9, "us|µs|μs|microseconds": 1e-6}),
    **_units("duration", {"ms|msec|millis|millisecond|milliseconds": 1e-3}),
    **_units("duration", {"s|sec|secs|second|seconds": 1, "m|min|mins|minute|minutes": 60}),
    **_units("duration", {"h|hr|hrs|hour|hours": 3600, "d|day|days": 86400, "week|weeks": 604800}),
    **_units("bytes", {"b|bytes": 1, "kb": 1e3, "mb": 1e6, "gb|g": 1e9, "tb": 1e12}),
    **_units("bytes", {"kib|ki": 2**10, "mib|mi": 2**20, "gib|gi": 2**30, "tib|ti": 2**40}),
    **_units("flow", {"kbps": 1e3 / 8, "mbps": 1e6 / 8, "gbps": 1e9 / 8}),
    **_units("rate", {"rps|qps|tps": 1, "rpm": 1 / 60}),
}
_SPELLED_TEXT = "two three four five six seven eight nine ten eleven twelve"
_SPELLED = {word: value for value, word in enumerate(_SPELLED_TEXT.split(), 2)}
_SPELLED |= {"fifteen": 15, "twenty": 20, "thirty": 30, "forty": 40, "fifty": 50, "ninety": 90}
_ZONES: dict[str, float] = {
    "Z": 0,
    "UTC": 0,
    "GMT": 0,
    "BST": 1,
    "CET": 1,
    "CEST": 2,
    "EET": 2,
    "EEST": 3,
    "JST": 9,
}
_ZONES |= {"IST": 5.5, "SGT": 8, "AEST": 10, "AEDT": 11, "EST": -5, "EDT": -4, "CST": -6}
_ZONES |= {"CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    "(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?"
    r"|Sep(?:t|tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)\b"
)
_UNIT = "|".join(sorted(UNITS, key=len, reverse=True))
_CLOCK = (
    r"(?:(?P<iso>\d{4}-\d\d-\d\d)[T ]|(?<![\w:.]))(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d)(?:[.,]\d{1,9})?)?(?!\d)(?: ?(?P<half>(?i:[ap]\.?m\b)))?"
    rf"(?: ?\(?(?P<zone>{'|'.join(_ZONES)})\b)?"
    r"(?P<offset>(?:(?<=UTC)|(?<=GMT))[+-]\d\d?(?::\d\d)?(?![\d:])|\+\d\d:?\d\d"
    r"|(?(iso)(?<=:\d\d:\d\d)-\d\d:[03]0(?!:)|(?!)))?"
)
_DATE = (
    rf"\b\d{{4}}[-/](?P<month>\d\d)[-/](?P<day>\d\d)(?!\d)|\b(?P<named>{_MONTH}\.? {{1,2}}\d\d?"
    rf"(?:st|nd|rd|th)?\b(?!%|[:.]\d)|\d\d?(?:st|nd|rd|th)?[ /]{_MONTH})(?:[,/]? ?20\d\d\b)?"
)
_VERSION = (
    r"(?<![\w.])(?:[vV]\d+(?:\.\d+)*|\d+(?:\.\d+){2,})"
    r"(?:-(?:rc|alpha|beta|hotfix)(?:\.?\d+)?)?(?!\w)"
)
_FIGURE = (
    r"(?:(?<![\w.])|(?<=\b[x\u00d7])|(?<=\u00d7))(?:(?P<digits>\d{1,3}(?:,\d{3}){1,6}(?!\d)|\d{1,20}|(?=\.\d))"
    r"(?P<decimals>\.\d{1,20})?"
    rf"(?P<exponent>e-\d\d?)?"
    rf"|(?P<spelled>(?i:(?<!-)(?:{'|'.join(_SPELLED)}))(?=[ -]?(?:{_UNIT})\b)))"
    rf"(?P<plus>\+)?(?:[ -]?(?P<unit>(?i:{_UNIT}))(?![a-zA-Z]))?"
    r"(?:(?:(?<=h)|(?<=m)|(?<=hour)|(?<=hours)|(?<=min)|(?<=minutes)|(?<=days))(?: and)? ?"
    r"(?P<more>\d\d?) ?(?P<smaller>h|hours?|m|mins?|minutes?|s|seconds?)\b)?"
    r"(?P<per>(?: [a-z]+){0,2}(?: ?/ ?| per | an? | each | every )"
    r"(?P<period>s|sec|second|min|minute|h|hr|hour|day)\b)?(?!\w|\.\d)"
)
_NAME = r"(?<![\w-])(?=[\w-]{0,80}?\d)[^\W_][\w-]*+"
_MENTION = (
    f"(?P<clock>{_CLOCK})|(?P<date>{_DATE})|(?P<version>{_VERSION})"
    rf"|(?=[^\W\d]|[\da-f]{{8}}-)(?!x[\d.]+\b){_NAME}|(?P<figure>{_FIGURE})|(?=\d){_NAME}"
)
_RANGE = r" ?(?:-|\u2013|→|->|to|of|out of|/|vs\.?) ?~?"
_PREFIX = r"(?i)\b(sub|pre|post|mid|top|last|near|over|under)-(?=v?\d)"
_LABELLED = (
    r"(?:(?i:\b(?:http|status|code|port|line|pid|exit|signal|id|imo|errno|build|revision|pr))"
    r"[ :=#]{1,2}"
    r"|[\w\]]:|[^\W\d]/|#)$"
)


@dataclass(frozen=True)
class Figure:
    text: str
    start: int
    number: float
    """As written, before its unit."""
    step: float
    """The place of the last digit written: 0.1 for 7.2."""
    dimension: Dimension
    scale: float

    @property
    def value(self) -> float:
        """In seconds, bytes, events a second or as a fraction."""
        return self.number * self.scale

    @property
    def is_round(self) -> bool:
        """Whether it has one significant digit, as guesses tend to."""
        return len(f"{self.number:f}".replace(".", "").strip("0")) < 2


@dataclass(frozen=True)
class ClockTime:
    text: str
    start: int
    seconds: int
    """Since midnight, as written."""
    has_seconds: bool
    offset: float | None
    """Of its zone, in seconds; None if it names none."""
    moment: float | None
    """Since the epoch, if it has a date."""


@dataclass
class Mentions:
    times: list[ClockTime] = field(default_factory=list)
    dates: dict[str, tuple[int, int]] = field(default_factory=dict)
    """Month and day, by the text that gave them."""
    versions: list[str] = field(default_factory=list)
    """Addresses too, which are written alike."""
    names: list[str] = field(default_factory=list)
    """Words with digits in them: hashes, pods, tickets."""
    figures: list[Figure] = field(default_factory=list)


def read_mentions(text: str) -> Mentions:
    """Each digit belongs to one mention, so a time or an id never lends digits to a figure."""
    found = Mentions()
    text = re.sub(_PREFIX, r"\1 ", text)
    for match in re.finditer(_MENTION, text):
        if match["clock"]:
            found.times.append(_clock_time(match))
            if match["iso"]:
                found.dates[match["iso"]] = int(match["iso"][5:7]), int(match["iso"][8:])
        elif match["date"]:
            found.dates[match[0]] = _month_and_day(match)
        elif match["version"]:
            found.versions.append(match[0])
        elif match["figure"]:
            found.figures.append(_figure(match))
            _share_unit(found.figures, text)
        else:
            found.names.append(match[0])
    return found


def _share_unit(figures: list[Figure], text: str) -> None:
    """In 'from 210 to 1,840 ms', the first figure is in milliseconds too."""
    if len(figures) > 1 and (first := figures[-2]).dimension == "count" and first.scale == 1:
        last = figures[-1]
        if re.fullmatch(_RANGE, text[first.start + len(first.text) : last.start]):
            figures[-2] = replace(first, dimension=last.dimension, scale=last.scale)


def _clock_time(match: re.Match[str]) -> ClockTime:
    hour = int(match["hour"])
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"][0] in "pP")
    seconds = hour * 3600 + int(match["minute"]) * 60 + int(match["second"] or 0)
    offset = _ZONES[match["zone"]] * 3600 if match["zone"] else None
    if shift := re.fullmatch(r"([+-])(\d\d?):?(\d\d)?", match["offset"] or ""):
        offset = int(f"{shift[1]}1") * (int(shift[2]) * 3600 + int(shift[3] or 0) * 60)
    try:
        midnight = datetime.fromisoformat(match["iso"] or "").replace(tzinfo=UTC).timestamp()
        moment = midnight + seconds - (offset or 0)
    except ValueError:
        moment = None
    return ClockTime(match[0], match.start(), seconds, bool(match["second"]), offset, moment)


def _month_and_day(match: re.Match[str]) -> tuple[int, int]:
    if not match["named"]:
        return int(match["month"]), int(match["day"])
    month = re.findall(_MONTH, match["named"])[0][:3].lower()
    return _MONTHS.index(month) + 1, int(re.findall(r"\d+", match["named"])[0])


def _figure(match: re.Match[str]) -> Figure:
    decimals = match["decimals"] or ""
    if match["spelled"]:
        number = float(_SPELLED[match["spelled"].casefold()])
    else:
        number = float(match["digits"].replace(",", "") + decimals + (match["exponent"] or ""))
    step = float(f"1{match['exponent'] or ''}") * 10.0 ** -max(len(decimals) - 1, 0)
    dimension, scale = UNITS.get((match["unit"] or "").lower(), ("count", 1))
    before = match.string[max(0, match.start() - 12) : match.start()]
    if not match["unit"] and before.endswith(("x", "\u00d7")):
        dimension = "factor"
    if match["unit"] == "M":
        dimension, scale = UNITS["million"]
    if match["more"]:
        smaller = UNITS[match["smaller"]][1]
        number, scale = number * scale / smaller + int(match["more"]), smaller
    if match["per"] and dimension in PER_TIME:
        dimension, scale = PER_TIME[dimension], scale / UNITS[match["period"]][1]
    elif not match["unit"] and re.search(_LABELLED, before):
        dimension = "label"
    return Figure(match[0], match.start(), number, step, dimension, scale)
