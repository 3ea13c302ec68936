"""A run of whole lines, and the array work that treats all of them at once.

A *value* is a word with a digit in it: a number, an id, part of a time. A line's *skeleton* is
the line with each value replaced by `0`. A million lines have few skeletons, so Python reads one
line of each, and arrays fetch from the others the few values that matter.

Values are found with one bit for each byte. Adding a digit's bit to the bits of its word carries
to the word's end; doing the same on the reversed bits reaches the word's start.
"""

import re
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[Any]
VALUE = re.compile(rb"(?<![A-Za-z0-9-])[A-Za-z-]*+[0-9][A-Za-z0-9-]*")
"""The same values, for a single line."""

_PADDING = 128  # Reading a time or a value may run past the last line.
_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
_MIRRORED = np.packbits(_BITS, axis=1).tobytes()
_NTH_BIT = np.argsort(1 - _BITS, axis=1, kind="stable")
_MIX = np.uint64(0x9E3779B97F4A7C15)
_ONE = np.uint64(1)


class Block:
    """`text` ends with a line break and holds no NUL."""

    def __init__(self, text: bytes) -> None:
        self.text = text
        self.bytes = np.frombuffer(text + bytes(_PADDING + -len(text) % 64), np.uint8)
        self.words = _overlapping_words(self.bytes)
        """The eight bytes that start at each place."""
        self.ends = np.flatnonzero(self.bytes == 10)
        self.starts = np.concatenate(([0], self.ends[:-1] + 1))
        self._values = self._find_values()
        before = self._values << _ONE
        before[1:] |= self._values[:-1] >> np.uint64(63)
        self._firsts = self._values & ~before

    def line(self, row: int) -> bytes:
        return self.text[self.starts[row] : self.ends[row]]

    def skeletons(self) -> list[bytes]:
        kept = _unpack(~self._values)
        kept *= self.bytes
        marks = _unpack(self._firsts)
        marks *= ord("0")
        kept |= marks
        return kept.tobytes().translate(None, b"\0").split(b"\n")[:-1]

    def place_of(self, ranks: Integers) -> Integers:
        """Where the block's nth values start."""
        byte = np.searchsorted(self._values_so_far, ranks.astype(np.int32), side="right")
        bits = self._firsts.view(np.uint8)[byte]
        nth = ranks - self._values_so_far[byte] + np.bitwise_count(bits)
        places: Integers = byte * 8 + _NTH_BIT[bits, nth]
        return places

    def fingerprints(self, places: Integers) -> Integers:
        """A 64-bit hash of the value that starts at each place."""
        value_bits = _overlapping_words(self._values.view(np.uint8))
        hashes = np.zeros(len(places), np.uint64)
        rows = np.arange(len(places))
        while len(rows):
            bits = value_bits[places >> 3] >> (places & 7).astype(np.uint64)
            length = np.minimum(np.bitwise_count(bits & ~(bits + _ONE)), 7).astype(np.uint64)
            piece = self.words[places] & ((_ONE << (length << np.uint64(3))) - _ONE)
            mixed = (hashes[rows] + piece) * _MIX
            hashes[rows] = mixed ^ (mixed >> np.uint64(29))
            rows, places = rows[length == 7], places[length == 7] + 7
        return hashes

    @cached_property
    def _values_so_far(self) -> Integers:
        return np.cumsum(np.bitwise_count(self._firsts.view(np.uint8)), dtype=np.int32)

    def _find_values(self) -> Integers:
        scratch = self.bytes - np.uint8(ord("0"))
        flags = scratch.view(bool)
        digits = _pack(np.less(scratch, 10, out=flags))
        np.bitwise_or(self.bytes, 32, out=scratch)
        scratch -= ord("a")
        words = digits | _pack(np.less(scratch, 26, out=flags))
        words |= _pack(np.equal(self.bytes, ord("-"), out=flags))
        backwards = _spread(_reverse(digits), _reverse(words))
        values: Integers = _spread(digits, words) | _reverse(backwards)
        return values


def _overlapping_words(data: Integers) -> Integers:
    return np.ndarray((len(data) - 7,), "<u8", data, strides=(1,))


def _pack(flags: Integers) -> Integers:
    return np.packbits(flags, bitorder="little").view("<u8")


def _unpack(bits: Integers) -> Integers:
    return np.unpackbits(bits.view(np.uint8), bitorder="little")


def _reverse(bits: Integers) -> Integers:
    return np.frombuffer(bits.tobytes().translate(_MIRRORED), ">u8")[::-1].astype("<u8")


def _spread(seeds: Integers, runs: Integers) -> Integers:
    """The bits from each seed to the end of its run."""
    total = runs + seeds
    carries = total < runs
    full = total == ~np.uint64(0)
    if full.any():  # A run of 64 bits or more passes a carry on.
        carries = carries[np.maximum.accumulate(np.where(full, 0, np.arange(len(full))))]
    total[1:] += carries[:-1]
    spread: Integers = (total ^ runs) & runs | seeds
    return spread
