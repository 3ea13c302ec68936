"""How times are spelled in logs, and where each field of a spelling lies."""

import re
from dataclasses import dataclass
from datetime import tzinfo
from typing import Literal

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
MONTH = (
    "(?i:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t(?:ember)?)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
WEEKDAY = "(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)"
ZONE_HOURS: dict[str, float] = {
    "Z": 0,
    "UTC": 0,
    "GMT": 0,
    "WET": 0,
    "WEST": 1,
    "BST": 1,
    "CET": 1,
    "CEST": 2,
    "EET": 2,
    "EEST": 3,
    "SAST": 2,
    "MSK": 3,
    "IST": 5.5,
    "SGT": 8,
    "HKT": 8,
    "AWST": 8,
    "JST": 9,
    "KST": 9,
    "ACST": 9.5,
    "AEST": 10,
    "AEDT": 11,
    "NZST": 12,
    "NZDT": 13,
    "BRT": -3,
    "EST": -5,
    "EDT": -4,
    "CST": -6,
    "CDT": -5,
    "MST": -7,
    "MDT": -6,
    "PST": -8,
    "PDT": -7,
    "AKST": -9,
    "AKDT": -8,
    "HST": -10,
}
AMBIGUOUS_ZONES = ("CST", "IST", "BST")
ZONE = "|".join(ZONE_HOURS)

# A group's name is its field, then a digit that only makes the name unique.
_DATES = (
    r"(?P<year0>[12]\d{3})[-/.](?P<month0>\d\d?)[-/.](?P<day0>\d\d?)",
    rf"(?P<day1>\d\d?)[-/ ](?P<name1>{MONTH})[-/ ](?P<year1>\d{{4}}|\d\d)",
    rf"(?P<name2>{MONTH}) {{1,2}}(?P<day2>\d\d?)(?:,? (?P<year2>\d{{4}}))?",
    r"(?P<day3>\d\d?)\.(?P<month3>\d\d?)\.(?P<year3>\d{4})",
    r"(?P<first4>\d\d?)[-/](?P<middle4>\d\d?)[-/](?P<last4>\d{4}|\d\d(?=,? +\d\d?:))",
    r"(?P<first5>\d\d)[-/](?P<middle5>\d\d)[-/](?P<last5>\d\d)",
    r"(?P<year6>(?:20)?\d\d)(?P<month6>[01]\d)(?P<day6>[0-3]\d)",
    r"(?P<month7>[01]\d)[-./]?(?P<day7>[0-3]\d)(?=[ |]\d\d:)",
)
_CLOCK = (
    r"(?:(?P<hour0>\d\d?)(?::|[.-](?=\d\d[.-]\d))(?P<minute0>\d\d?)(?:[:.-](?P<second0>\d\d?))?"
    r"|(?P<hour1>[0-2]\d)(?P<minute1>[0-5]\d)(?P<second1>[0-6]\d))"
    r"(?:[.,:]\d{1,9})?(?!\d)(?: ?(?P<half0>[AaPp])[Mm]\b)?"
)
_OFFSET = (
    r"(?: ?(?:UTC|GMT)?(?P<sign0>[+-])(?P<hours0>[01]\d|\d(?=:[03]0))"
    r"(?::?(?P<minutes0>[0134][05]))?(?![\w-])"
    rf"(?: [A-Z]{{3,4}}(?= m=))?| ?(?P<zone0>{ZONE}|z)\b"
    r"| (?P<region0>(?:Africa|America|Asia|Atlantic|Australia|Europe|Pacific|US)/[A-Za-z_/-]+))?"
)
STAMP = re.compile(
    rf"(?=\d|[A-Za-z]{{3,9}}  ?\d)(?<!\d)(?:{'|'.join(_DATES)})"
    rf"(?:[Tt_:|\t-]|,? {{1,2}}| - ){_CLOCK}{_OFFSET}"
    r"(?(name2)(?(year2)|(?: (?P<year8>(?:19|20)\d\d)\b)?))",
    re.ASCII,
)
EPOCH = re.compile(r"(?:[12]\d{9}(?:(?:\d{3}){1,3}|\.\d+)?|1\.\d{9,}[eE]\+?0?9)(?![\w.])", re.ASCII)


@dataclass(frozen=True)
class Layout:
    """One spelling of a time. It fits every text that differs from `text` only in its digits."""

    text: bytes
    digits: dict[str, tuple[int, ...]]
    """The offsets of each numeric field's digits."""
    month: int | None = None
    half: Literal["a", "p"] | None = None
    sign: int = 0
    zone: str | None = None
    region: tzinfo | None = None


def layout_at(text: str) -> Layout | None:
    """The layout of the time that `text` starts with, and of the character after it."""
    match = STAMP.match(text) or EPOCH.match(text)
    if not match:
        return None
    spelled = text[: match.end() + 1].encode("ascii", "ignore")
    if match.re is EPOCH:
        places = [at for at, character in enumerate(match[0]) if character != "."]
        return Layout(spelled, {"epoch": tuple(places[:10])})
    groups = {name[:-1]: name for name, value in match.groupdict().items() if value}
    words = {field: match[name] for field, name in groups.items() if not match[name].isdigit()}
    return Layout(
        spelled,
        {field: tuple(range(*match.span(groups[field]))) for field in groups.keys() - words},
        month=MONTHS.index(words["name"][:3].lower()) + 1 if "name" in words else None,
        half=None if "half" not in words else "a" if words["half"] in "Aa" else "p",
        sign={"+": 1, "-": -1}.get(words.get("sign", ""), 0),
        zone=words.get("zone", "").upper() or None,
        region=_region(words["region"]) if "region" in words else None,
    )


def _region(name: str) -> tzinfo | None:
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return None
