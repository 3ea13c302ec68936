"""A signature's trend, and the order in which signatures are shown."""

import math
from collections.abc import Iterable

from copilot.records import LEVELS, Signature, Trend

_ORDER: tuple[Trend, ...] = ("new", "rising", "unknown", "steady", "falling")


def trend(count: int, count_before: float | None) -> Trend:
    """A change is at least twofold, and more than chance would give. None is no data."""
    if count_before is None:
        return "unknown"
    if count_before == 0:
        return "new"
    low, high = sorted((count, count_before))
    if high < 2 * low or high - low < 2 * math.sqrt(high + low):
        return "steady"
    return "rising" if count > count_before else "falling"


def ranked(signatures: Iterable[Signature]) -> list[Signature]:
    """New and rising first, then by level and count. The order is the same each time."""
    return sorted(
        signatures,
        key=lambda s: (_ORDER.index(s.trend), -LEVELS.index(s.level), not _late(s), -s.count, s.id),
    )


def _late(signature: Signature) -> bool:
    """With no period before, what began well inside the window is the nearest thing to new."""
    opening = signature.histogram[: len(signature.histogram) // 4]
    return signature.trend == "unknown" and not any(opening)
