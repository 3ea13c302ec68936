"""A series as one line of characters, with its onset and deploys marked beneath."""

import math
import os
import sys

from rich.text import Text

from copilot.records import Chart

_BLOCKS, _ASCII = "▁▂▃▄▅▆▇█·│▲", "_.,:-=*# |^"


def _glyphs() -> list[str]:
    plain = os.environ.get("TERM") == "dumb" or "utf" not in (sys.stdout.encoding or "").lower()
    return list(_ASCII if plain else _BLOCKS)


def legend() -> str:
    *_, bar, onset = _glyphs()
    return f"left of {bar} is the baseline; {onset} change began; D deploy"


def sparkline(chart: Chart, width: int, *, alarming: bool = False) -> Text:
    """The scale starts at zero and reaches three times the baseline, so noise stays flat."""
    *ramp, gap, bar, _ = _glyphs()
    cells = _resample(chart, width)
    known = [*(cell for cell in cells if cell is not None), 3 * (chart.baseline or 0), 0]
    low, high = min(known), max(known)

    def glyph(value: float | None) -> str:
        if value is None:
            return gap
        return ramp[math.ceil((value - low) / ((high - low) or 1) * (len(ramp) - 1))]

    onset = 0 if alarming else width if chart.onset is None else _column(chart.onset, chart, width)
    drawn = "".join(map(glyph, cells))
    return Text.assemble(
        (glyph(chart.baseline) + bar if chart.baseline is not None else "  ", "dim"),
        (drawn[:onset], "cite"),
        (drawn[onset:], "red"),
    )


def marks(chart: Chart, width: int) -> Text:
    """Lines up under the sparkline. A deploy that shares the onset's column steps aside."""
    row = [" "] * (width + 3)
    onset = None if chart.onset is None else 2 + _column(chart.onset, chart, width)
    for position in chart.deploys:
        column = 2 + _column(position, chart, width)
        step = (1 if position > (chart.onset or 0) else -1) if column == onset else 0
        row[column + step] = "D"
    if onset is not None:
        row[onset] = _glyphs()[-1]
    return Text("".join(row).rstrip(), "bold")


def _column(position: int, chart: Chart, width: int) -> int:
    count = max(1, len(chart.values))
    column = position * width / count
    return max(0, min(width - 1, math.ceil(column) if count < width else int(column)))


def _resample(chart: Chart, width: int) -> list[float | None]:
    """Each column shows its most unusual point, so that a spike is never averaged away."""
    count, usual = len(chart.values), chart.baseline or 0
    if count < width:
        return [chart.values[at * count // width] if count else None for at in range(width)]
    columns: list[list[float]] = [[] for _ in range(width)]
    for position, value in enumerate(chart.values):
        if value is not None and math.isfinite(value):
            columns[position * width // count].append(value)
    return [max(points, key=lambda v: abs(v - usual), default=None) for points in columns]
