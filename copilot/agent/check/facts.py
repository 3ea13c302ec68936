"""What the evidence and the questions hold, and what plain arithmetic makes of it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import pairwise, permutations, product
from typing import Literal

from copilot.agent.check.mentions import UNITS, ClockTime, Dimension, read_mentions
from copilot.records import Evidence, Json

Derivation = Literal["change", "share", "total", "length", "interval", "elapsed", "any"]

SUBJECTS = {
    "errors": r"err|fail|\b5(?:xx|0\d)|success|availab|time.?out|timing out|reject|exception",
    "latency": r"laten|p\d\d|slow|respon",
    "traffic": r"traffic|request.rate|throughput|load|rps",
    "disk": r"disk|volume|storage|saturat|utili|resource",
    "cpu": r"cpu|saturat|utili|resource",
    "memory": r"mem|heap|saturat|utili|resource",
}
_BY_KEY: tuple[tuple[str, Dimension, float], ...] = (
    (r"percent|pct|%", "ratio", 0.01),
    (r"factor|times|multipl|change_ratio|^ratio$", "factor", 1),
    (r"per[_ ]sec|a second|request_rate|traffic|rps|qps|/s", "rate", 1),
    (r"error_rate|fraction|share|ratio\b|0 to 1", "ratio", 1),
    (r"count|total|events|checked", "count", 1),
)
_REFERENCE = r"(?i)base|before|usual|prev|prior|normal|typical|total|limit|max|capacity|threshold"
_MOST_PAIRED = 12


@dataclass(frozen=True)
class Quantity:
    number: float
    dimension: Dimension | None
    """None when the evidence does not say, so that any unit may be read into it."""
    scale: float = 1
    subject: str = ""
    derived: Derivation | None = None

    @property
    def value(self) -> float:
        return self.number * self.scale


def _subject(hints: Sequence[str]) -> str:
    """What the nearest hint is about, unless it could be about several things."""
    nearest = next(filter(None, map(subjects_in, hints)), [])
    return nearest[0] if len(nearest) == 1 else ""


def local_time(moment: float) -> datetime:
    return datetime.fromtimestamp(min(max(moment, 2**17), 2**33), UTC).astimezone()


def subjects_in(text: str) -> list[str]:
    return [name for name, words in SUBJECTS.items() if re.search(words, text.lower())]


def compare(a: Quantity, b: Quantity) -> Iterator[Quantity]:
    """How `a` stands against `b`, if they are of one kind: the difference, factor and change."""
    if (a.dimension, a.subject) != (b.dimension, b.subject) or a.dimension in ("label", "factor"):
        return
    if a.value and b.value:
        yield Quantity(abs(a.value - b.value) / a.scale, a.dimension, a.scale, a.subject, "change")
        yield Quantity(max(a.value / b.value, b.value / a.value), "factor", 1, a.subject, "any")
        yield Quantity(abs(a.value / b.value - 1), "ratio", 1, a.subject, "change")
        if a.dimension != "ratio":
            yield Quantity(a.value / b.value, "ratio", 1, a.subject, "share")


def _meaning(hints: Sequence[str]) -> tuple[Dimension | None, float]:
    """The unit that the nearest of a number's key, its `unit` field and the keys above it gives."""
    for hint in (re.sub(r"(?<=[a-z])(?=[A-Z])", "_", hint).lower() for hint in hints):
        for pattern, dimension, scale in _BY_KEY:
            if re.search(pattern, hint):
                return dimension, scale
        for word in re.split(r"[\W_]+", hint):
            if word in UNITS and (len(word) > 1 or word == "s") and word != "points":
                return UNITS[word]
    return None, 1


class Facts:
    def __init__(self, evidence: Sequence[Evidence], questions: Sequence[str]) -> None:
        self.quantities: list[Quantity] = []
        self.times: list[ClockTime] = []
        self.dates: set[tuple[int, int]] = set()
        self.texts: list[str] = []
        self.now: set[float] = set()
        self.events: set[float] = set()
        self.landmarks: set[float] = set()
        """When things began or changed, since the epoch: what an answer measures time between."""
        self.counts: list[int] = []
        self.spans: list[float] = []
        """From the first to the last time of one thing, such as a window or a signature."""
        for question in questions:
            self._read_text(question, [])
        for item in evidence:
            self._read(item)
        self.text = "\n".join(self.texts).lower()

    def has_date(self, date: tuple[int, int]) -> bool:
        """As the evidence wrote it, or as it falls in the user's zone."""
        local = (local_time(time.moment) for time in self.times if time.moment)
        return date in self.dates or any((day.month, day.day) == date for day in local)

    def _read(self, item: Evidence) -> None:
        # A model's own words, such as a ticket's summary or a search, prove nothing by their echo.
        self._echoes = {
            value
            for key, value in item.args.items()
            if isinstance(value, str) and key != "service" and not re.match(r"\d{4}-\d\d-", value)
        }
        self._walk(item.args, [])
        self._walk(item.result, [])

    def _walk(self, value: object, hints: list[str]) -> list[Quantity]:
        """Record all that is in `value`, and return it if it is itself a number."""
        if isinstance(value, dict):
            self._read_object(value, hints)
        elif isinstance(value, list | tuple):
            self.quantities.append(
                Quantity(len(value), "count", 1, "".join(hints[:1])[:5], "length")
            )
            for item in value:
                self._walk(item, hints)
        elif isinstance(value, str) and value not in self._echoes:
            self._read_text(value, hints)
        elif isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e30:
            subject, (dimension, scale) = _subject(hints), _meaning(hints)
            if not (dimension or subject) and isinstance(value, int):
                dimension = "count"
            quantity = Quantity(abs(value), dimension, scale, subject)
            self.quantities.append(quantity)
            self.texts.append(f"{hints[0] if hints else ''} {value}")
            return [quantity]
        return []

    def _read_object(self, fields: Json, hints: list[str]) -> None:
        described = [str(fields[key]) for key in ("unit", "metric", "name") if key in fields]
        numbers: list[Quantity] = []
        references: list[Quantity] = []
        moments = []
        for key, value in fields.items():
            self.texts.append(str(key))
            known = len(self.times)
            side = references if re.search(_REFERENCE, str(key)) else numbers
            side += self._walk(value, [str(key), *described, *hints])
            if isinstance(value, str) and len(value) < 40:
                moments += [time.moment for time in self.times[known:] if time.moment]
            if isinstance(value, list):
                self._read_counts(value)
        for pair in product(numbers[:_MOST_PAIRED], references[:_MOST_PAIRED]):
            self.quantities += compare(*pair)
        self.spans += [a - b for a, b in permutations(moments[:_MOST_PAIRED], 2) if a > b]
        if moments and type(count := fields.get("count")) is int and count > 1:
            gap = (max(moments) - min(moments)) / (count - 1)
            self.quantities.append(Quantity(gap, "duration", derived="interval"))

    def _read_counts(self, rows: list[object]) -> None:
        """The total of rows that each have a count, of the first few, and each row's share."""
        counts = [r["count"] for r in rows if isinstance(r, dict) and type(r.get("count")) is int]
        if total := sum(counts):
            self.counts += [total, *counts[:3]]
            sums = {total, sum(counts[:2]), sum(counts[:3]), total - max(counts)}
            self.quantities += (Quantity(n, "count", derived="total") for n in sums)
            self.quantities += (
                Quantity(n / total, "ratio", 1, "errors", "share") for n in counts[:3]
            )

    def _read_text(self, text: str, hints: list[str]) -> None:
        keys = " ".join(hints)
        self.texts.append(text)
        mentions = read_mentions(text)
        self.times += mentions.times
        self.dates.update(mentions.dates.values())
        moments = {time.moment for time in mentions.times if time.moment}
        if re.match(r"as_of|now|end\b", keys):
            self.now |= moments
        elif not re.search(r"baseline|covers|window|^start\b", keys):
            self.events |= moments
            if not re.search(r"last_seen|sample", keys):
                self.landmarks |= moments
        found = []
        for figure in mentions.figures:
            clause = re.split(r"[;\n]", text[max(0, figure.start - 40) : figure.start])[-1]
            subject = _subject([clause, *hints])
            dimension, scale = figure.dimension, figure.scale
            named = re.search(r"(\w+)\W?[=:] ?$", clause)
            if named and figure.text[-1].isdigit() and (meant := _meaning([named[1]]))[0]:
                dimension, scale = meant[0], meant[1]  # duration_ms=1840
            found.append(Quantity(figure.number, dimension, scale, subject))
        self.quantities += found
        for (a, first), (b, second) in pairwise(zip(found, mentions.figures, strict=True)):
            link = text[first.start + len(first.text) : second.start]
            if len(link) < 24 and re.search(_REFERENCE + "|from|vs|instead", link):
                self.quantities += compare(a, replace(b, subject=a.subject))  # 91% (usually 72%)
