"""A number with its meaning, and the arithmetic that makes sense between two of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from copilot.agent.check.mentions import PER_TIME, Dimension

Derivation = Literal["change", "share", "total", "length", "interval", "elapsed", "any"]


@dataclass(frozen=True)
class Quantity:
    number: float
    dimension: Dimension | None
    """None when the evidence does not say, so that any unit may be read into it."""
    scale: float = 1
    subject: str = ""
    derived: Derivation | None = None
    source: str = ""
    """The id of its evidence, if it has one."""

    @property
    def value(self) -> float:
        return self.number * self.scale


def compare(a: Quantity, b: Quantity) -> Iterator[Quantity]:
    """How `a` stands against `b`, if they are of one kind: the difference, factor and change."""
    if (a.dimension, a.subject) != (b.dimension, b.subject) or a.dimension in ("label", "factor"):
        return
    if a.value and b.value:
        yield Quantity(abs(a.value - b.value) / a.scale, a.dimension, a.scale, a.subject, "change")
        yield Quantity(max(a.value / b.value, b.value / a.value), "factor", 1, a.subject, "any")
        yield Quantity(abs(a.value / b.value - 1), "ratio", 1, a.subject, "change")
        if a.dimension == "bytes" and a.value < b.value:  # how full something is
            yield Quantity(a.value / b.value, "ratio", 1, a.subject, "any")
        elif a.dimension != "ratio":
            yield Quantity(a.value / b.value, "ratio", 1, a.subject, "share")


def combine(a: Quantity, b: Quantity) -> Iterator[Quantity]:
    """What one step of arithmetic makes of `a` and `b`, where their units allow it."""
    if not (a.value and b.value and a.dimension and b.dimension):
        return
    yield from compare(a, b)
    results: list[tuple[float, Dimension]] = []
    if a.dimension == b.dimension and a.dimension in ("count", "bytes", "rate"):
        yield Quantity(a.value + b.value, a.dimension, derived="total")
    if a.dimension == b.dimension == "count" and a.value % b.value == 0:
        results.append((a.value / b.value, "count"))
    if a.dimension == "ratio" and b.dimension in ("count", "bytes", "rate"):
        results.append((a.value * b.value, b.dimension))
    for amount, speed in PER_TIME.items():
        if (a.dimension, b.dimension) == (amount, "duration"):
            results.append((a.value / b.value, speed))
        elif (a.dimension, b.dimension) == (amount, speed):
            results.append((a.value / b.value, "duration"))
        elif (a.dimension, b.dimension) == (speed, "duration"):
            results.append((a.value * b.value, amount))
    yield from (Quantity(value, dimension, derived="any") for value, dimension in results)
