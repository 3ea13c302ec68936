"""What the evidence and the questions hold, and what is commonly worked out from one result."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from itertools import combinations, pairwise, permutations

from copilot.agent.check.mentions import PER_TIME, UNITS, ClockTime, Dimension, read_mentions
from copilot.agent.check.quantities import Quantity, compare
from copilot.records import Evidence, Json

SUBJECTS = {
    "errors": r"err|fail|\b5(?:xx|0\d)|success|availab|time.?out|timing out|reject|exception",
    "latency": r"laten|p\d\d|slow|respon",
    "traffic": r"traffic|request.rate|throughput|load|[rq]ps|req\w*(?:/| per )s",
    "disk": r"disk|volume|storage|saturat|utili|resource",
    "cpu": r"cpu|cores?\b|saturat|utili|resource",
    "memory": r"mem|heap|oom|\bram\b|rss|saturat|utili|resource",
}
_BY_KEY: tuple[tuple[str, Dimension, float], ...] = (
    (r"percent|pct|%", "ratio", 0.01),
    (r"factor|times|multipl|change_ratio|^ratio$", "factor", 1),
    (r"a second|request_rate|traffic|rps|qps|/s", "rate", 1),
    (r"error_rate|fraction|share|ratio\b|0 to 1", "ratio", 1),
    (r"count|total|events|checked", "count", 1),
)
_REFERENCE = r"(?i)base|before|usual|prev|prior|normal|typical|total|limit|max|capacity|threshold"
_MOST_PAIRED = 12


def _subject(hints: Sequence[str]) -> str:
    """What the nearest hint is about, unless it could be about several things."""
    nearest = next(filter(None, map(subjects_in, hints)), [])
    return nearest[0] if len(nearest) == 1 else ""


def local_time(moment: float) -> datetime:
    return datetime.fromtimestamp(min(max(moment, 2**17), 2**33), UTC).astimezone()


def subjects_in(text: str) -> list[str]:
    return [name for name, words in SUBJECTS.items() if re.search(words, text.lower())]


def _meaning(hints: Sequence[str]) -> tuple[Dimension | None, float]:
    """The unit that the nearest of a number's key, its `unit` field and the keys above it gives."""
    for hint in (re.sub(r"(?<=[a-z])(?=[A-Z])", "_", hint).lower() for hint in hints):
        if per := re.search(r"per[_ ](sec|min|hour|day)", hint):
            dimension, scale = _meaning([hint[: per.start()]])
            return PER_TIME.get(dimension or "count", dimension), scale / UNITS[per[1]][1]
        for pattern, dimension, scale in _BY_KEY:
            if re.search(pattern, hint):
                return dimension, scale
        for word in re.split(r"[\W_]+", re.sub(r"(?:last|past)_(?:hour|day|week)\b", "", hint)):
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
        self.events: set[tuple[float, str]] = set()
        """Seconds since the epoch, each with the id of its evidence."""
        self.landmarks: set[tuple[float, str]] = set()
        """The events at which things began or changed: what an answer measures time between."""
        self._source = ""
        self.questions = questions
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
        self._source, known = item.id, len(self.quantities)
        self._walk(item.args, [])
        self._walk(item.result, [])
        found = self.quantities[known:]
        # The first span in a result is its window, over which its counts make rates.
        if window := next((q.value for q in found if q.derived == "elapsed"), None):
            counts = [q.value for q in found if q.dimension == "count" and not q.derived]
            found += (Quantity(n / window, "rate", derived="any") for n in counts[:_MOST_PAIRED])
        self.quantities[known:] = [replace(q, source=item.id) for q in found]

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
            self._read_columns([row for row in value if isinstance(row, dict)])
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
        for a, b in permutations([*numbers[:_MOST_PAIRED], *references[:_MOST_PAIRED]], 2):
            # Two sizes or rates side by side are comparable; two counts may count anything.
            if (a in numbers and b in references) or a.dimension in ("bytes", "rate", "flow"):
                self.quantities += compare(a, b)
        spans = [a - b for a, b in permutations(moments[:_MOST_PAIRED], 2) if a > b]
        self.quantities += (Quantity(span, "duration", derived="elapsed") for span in spans)
        if spans and type(count := fields.get("count")) is int and 1 < count < 1e30:
            self.quantities += (
                Quantity(max(spans) / (count - 1), "duration", derived="interval"),
                Quantity(count / max(spans), "rate", derived="any"),
            )

    def _read_columns(self, rows: list[Json]) -> None:
        """Of each column of amounts: totals, and the shares and factors of its largest rows."""
        for key in rows[0] if len(rows) > 1 else ():
            column = [row.get(key) for row in rows]
            amounts = sorted((n for n in column if type(n) is int and 0 <= n < 1e30), reverse=True)
            dimension, scale = _meaning([str(key)])
            if len(amounts) < len(rows) or not all(amounts[:2]):
                continue
            for a, b in combinations(filter(None, amounts[:3]), 2):
                self.quantities.append(Quantity(a / b, "factor", derived="any"))
            if dimension in (None, "count", "bytes", "rate"):
                total, pairs = sum(amounts), set(map(sum, combinations(amounts[:3], 2)))
                sums = {total, total - amounts[0], sum(amounts[:3]), *pairs} - {*amounts}
                self.quantities += (
                    Quantity(n, dimension or "count", scale, derived="total") for n in sums
                )
                self.quantities += (
                    Quantity(n / total, "ratio", derived="share") for n in {*amounts[:3], *pairs}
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
            events = {(moment, self._source) for moment in moments}
            self.events |= events
            if not re.search(r"last_seen|sample", keys):
                self.landmarks |= events
        found = []
        for figure in mentions.figures:
            clause = re.split(r"[;\n]", text[max(0, figure.start - 40) : figure.start])[-1]
            subject = _subject([clause, *hints])
            dimension: Dimension | None = figure.dimension
            scale = figure.scale
            named = re.search(r"(\w+)\W?[=:] ?$", clause)
            if named and figure.text[-1].isdigit() and (meant := _meaning([named[1]]))[0]:
                dimension, scale = meant[0], meant[1]  # duration_ms=1840
            elif named and figure.text[-1].isdigit() and figure.step < 1:
                dimension = None  # timeout=3.0 counts nothing
            if subject == "cpu" and figure.text.endswith("m"):  # millicores
                self.quantities.append(Quantity(figure.number / 1000, "count", 1, subject))
            is_change = figure.text.endswith(("points", "pp"))
            found.append(
                Quantity(figure.number, dimension, scale, subject, "change" if is_change else None)
            )
        self.quantities += found
        for (a, first), (b, second) in pairwise(zip(found, mentions.figures, strict=True)):
            link = text[first.start + len(first.text) : second.start]
            if len(link) < 24 and re.search(_REFERENCE + "|from|vs|instead", link):
                self.quantities += compare(a, replace(b, subject=a.subject))  # 91% (usually 72%)
            elif link.strip() in ("to", "->", "→"):  # from 500 to 5000
                self.quantities += compare(b, replace(a, subject=b.subject))
