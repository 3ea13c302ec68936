"""A run of whole lines, and the array work that treats all of them at once.

A *value* is a word with a digit in it: a number, an id, part of a time. A line's *skeleton* is
the line with each value replaced by `0`. A million lines have few skeletons, so Python reads one
line of each, and arrays fetch from the others the few values that matter.
"""

import re
from functools import cache, cached_property

import numpy as np

from copilot.analysis.logs import bits
from copilot.analysis.logs.bits import Integers
from copilot.analysis.logs.fields import KNOWN_NAMES

_PADDING = 128  # Reading a time or a value may run past the last line.
_MIX = np.uint64(0x9E3779B97F4A7C15)
_EVERY_BYTE = 0x0101010101010101
_ONE = np.uint64(1)
_RUN = re.compile(b"\x01+")


class Block:
    """`text` ends with a line break and holds no NUL.

    With `skim`, the string of a JSON field that we have no use for counts as a value too.
    """

    def __init__(self, text: bytes, *, skim: bool = False) -> None:
        self.text = text
        self.bytes = np.frombuffer(text + bytes(_PADDING + -len(text) % 64), np.uint8)
        self._words = bits.overlapping_words(self.bytes)
        breaks = self.bytes == ord("\n")
        self.ends = np.flatnonzero(breaks)
        self.starts = np.concatenate(([0], self.ends[:-1] + 1))
        self._values = self._words_with_digits()
        if skim:
            self._values |= self._unknown_fields(bits.pack(breaks))
        self._firsts = self._values & ~bits.advance(self._values)

    def line(self, row: int) -> bytes:
        return self.text[self.starts[row] : self.ends[row]]

    def values_in(self, row: int) -> list[tuple[int, int]]:
        """Where each of a line's values starts and ends, from the start of the line."""
        start, end = int(self.starts[row]), int(self.ends[row])
        flags = bits.unpack(self._values[start >> 6 : (end >> 6) + 1]).tobytes()
        return [run.span() for run in _RUN.finditer(flags[start & 63 :][: end - start])]

    @cached_property
    def skeletons(self) -> list[bytes]:
        kept = bits.unpack(~self._values)
        kept *= self.bytes
        marks = bits.unpack(self._firsts)
        marks *= ord("0")
        kept |= marks
        skeletons = kept.tobytes().translate(None, b"\0").split(b"\n")
        skeletons.pop()
        return skeletons

    def windows(self, places: Integers, size: int) -> Integers:
        """The `size` bytes at each place, as rows."""
        every = np.ndarray((len(self.bytes) - size,), f"V{size}", self.bytes, strides=(1,))
        return every[places].view(np.uint8).reshape(-1, size)

    def place_of(self, ranks: Integers) -> Integers:
        """Where the block's nth values start."""
        byte = np.searchsorted(self._values_so_far, ranks.astype(np.int32), side="right")
        firsts = self._firsts.view(np.uint8)[byte]
        nth = ranks - self._values_so_far[byte] + np.bitwise_count(firsts)
        places: Integers = byte * 8 + bits.NTH_BIT[firsts, nth]
        return places

    def fingerprints(self, places: Integers) -> Integers:
        """A 64-bit hash of the value that starts at each place."""
        value_bits = bits.overlapping_words(self._values.view(np.uint8))
        hashes = np.zeros(len(places), np.uint64)
        rows = np.arange(len(places))
        while len(rows):
            ahead = value_bits[places >> 3] >> (places & 7).astype(np.uint64)
            length = np.minimum(np.bitwise_count(ahead & ~(ahead + 1)), 7).astype(np.uint64)
            piece = self._words[places] & ((_ONE << (length << 3)) - 1)
            mixed = (hashes[rows] + piece) * _MIX
            hashes[rows] = mixed ^ (mixed >> 29)
            rows, places = rows[length == 7], places[length == 7] + 7
        return hashes

    @cached_property
    def _values_so_far(self) -> Integers:
        return np.cumsum(np.bitwise_count(self._firsts.view(np.uint8)), dtype=np.int32)

    def _where(self, character: str) -> Integers:
        return bits.pack(self.bytes == ord(character))

    def _words_with_digits(self) -> Integers:
        """Each digit is spread to its word's end, and in the reversed text to its start."""
        digits = bits.pack(self.bytes - ord("0") < 10)
        folded = self.bytes | 32
        folded -= ord("a")
        words = digits | bits.pack(folded < 26) | self._where("-")
        backwards = bits.spread(bits.reverse(digits), bits.reverse(words))
        values: Integers = bits.spread(digits, words) | bits.reverse(backwards)
        return values

    def _unknown_fields(self, breaks: Integers) -> Integers:
        quotes = self._where('"')
        colons = bits.advance(quotes) & self._where(":")
        after = bits.advance(colons)
        openings = (after | bits.advance(after & self._where(" "))) & quotes
        places = np.flatnonzero(bits.unpack(openings).view(bool))
        places = places[places > 10]
        name_ends = places - 2 - (self.bytes[places - 1] == ord(" "))
        seeds = np.zeros(len(self.bytes), bool)
        seeds[places[~_known_names()[_name_hashes(self._words[name_ends - 8])]] + 1] = True
        inside = ~(quotes | breaks | self._where("\\"))
        return bits.spread(bits.pack(seeds) & inside, inside)


def _name_hashes(endings: Integers) -> Integers:
    """16 bits from the last eight bytes of names, in any letter case and back to a quote or dot."""
    backwards = endings.byteswap() | 0x20 * _EVERY_BYTE
    # Of the characters that names have, only letters, digits and `_` have bit 4 or 6 set.
    stops = ~(backwards << 3 | backwards << 1) & 0x80 * _EVERY_BYTE
    name = backwards & ((stops & ~(stops - 1)) >> 7) - 1
    hashes: Integers = (name * _MIX >> 48).view(np.int64)
    return hashes


@cache
def _known_names() -> Integers:
    endings = b"".join(name.encode().rjust(8, b'"')[-8:] for name in KNOWN_NAMES)
    known = np.zeros(1 << 16, bool)
    known[_name_hashes(np.frombuffer(endings, "<u8"))] = True
    return known
