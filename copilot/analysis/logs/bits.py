"""Masks with one bit for each byte of a text, held as arrays of 64-bit words."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[Any]

_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
_MIRRORED = np.packbits(_BITS, axis=1).tobytes()
NTH_BIT = np.argsort(1 - _BITS, axis=1, kind="stable")
"""For a byte and n, the place of its nth set bit."""


def pack(flags: Integers) -> Integers:
    return np.packbits(flags, bitorder="little").view("<u8")


def unpack(bits: Integers) -> Integers:
    return np.unpackbits(bits.view(np.uint8), bitorder="little")


def advance(bits: Integers) -> Integers:
    """Every bit, one byte later in the text."""
    moved = bits << 1
    moved[1:] |= bits[:-1] >> 63
    return moved


def reverse(bits: Integers) -> Integers:
    return np.frombuffer(bits.tobytes().translate(_MIRRORED), ">u8")[::-1].astype("<u8")


def spread(seeds: Integers, runs: Integers) -> Integers:
    """The bits from each seed to the end of its run: adding the seed carries that far."""
    total = runs + seeds
    carries = total < runs
    full = total == ~np.uint64(0)
    if full.any():  # A run of 64 bits or more passes a carry on.
        carries = carries[np.maximum.accumulate(np.where(full, 0, np.arange(len(full))))]
    total[1:] += carries[:-1]
    covered: Integers = (total ^ runs) & runs | seeds
    return covered


def overlapping_words(data: Integers) -> Integers:
    """The eight bytes that start at each place, without a copy."""
    return np.ndarray((len(data) - 7,), "<u8", data, strides=(1,))
