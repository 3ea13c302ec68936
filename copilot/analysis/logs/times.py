"""Reads the times of many lines at once, as seconds since 1970."""

from datetime import UTC, datetime, timedelta, tzinfo

import numpy as np

from copilot.analysis.logs.bits import Integers
from copilot.analysis.logs.block import Block
from copilot.analysis.logs.date_order import DateOrder, month_start
from copilot.analysis.logs.stamps import AMBIGUOUS_ZONES, ZONE_HOURS, Layout, layout_at

NO_TIME = 0
_LATEST = 2**32 - 1
_DAY = 86400
_QUARTER_HOUR = 900  # Every change of a zone's offset falls on one.
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class TimeReader:
    """`zone` is for times without one (None is the local zone). Yearless times precede `latest`."""

    def __init__(self, zone: tzinfo | None, latest: datetime) -> None:
        self.zone = zone
        self.latest = latest
        self.assumptions: dict[str, None] = {}
        self.dates = DateOrder()
        self._offsets: dict[tuple[tzinfo | None, int], int] = {}

    def read(self, block: Block, places: Integers) -> Integers:
        """The times that start at these places. They should mostly be spelled alike."""
        times = np.full(len(places), NO_TIME, np.int64)
        waiting = np.arange(len(places))
        while len(waiting):
            first = places[waiting[0]]
            layout = layout_at(block.text[first : first + 64].decode("latin-1"))
            if layout is None:
                waiting = waiting[1:]
                continue
            at = places[waiting]
            fits, changed = _compare(block, at, layout)
            seconds = self._seconds(block, at[fits][changed], layout)
            times[waiting[fits]] = seconds[np.cumsum(changed) - 1]
            waiting = waiting[~fits]
        return times

    def _seconds(self, block: Block, at: Integers, layout: Layout) -> Integers:
        fields = {name: _number(block, at, offsets) for name, offsets in layout.digits.items()}
        if "epoch" in fields:
            return fields["epoch"]
        if "first" in fields:
            parts = np.array([fields[name] for name in ("first", "middle", "last")])
            fields["year"], fields["month"], fields["day"] = self.dates.read(parts, self.latest)
        day = fields["day"]
        month = np.full_like(day, layout.month) if layout.month else fields["month"]
        hour = fields["hour"] % 12 + 12 * (layout.half == "p") if layout.half else fields["hour"]
        in_month = (day - 1) * _DAY + hour * 3600 + fields["minute"] * 60 + fields.get("second", 0)
        if "year" in fields:
            year = fields["year"] + 2000 * (fields["year"] < 100)
        else:
            latest = self.latest + timedelta(days=1)
            year = latest.year - (month_start(latest.year, month) + in_month > latest.timestamp())
            self.assumptions["Times without a year are taken to be in the latest that fits."] = None
        wall = month_start(year, month) + in_month
        valid = (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31) & (hour <= 24)
        valid &= (wall > 2 * _DAY) & (wall < _LATEST - 2 * _DAY)
        wall = np.where(valid, wall, 2 * _DAY)
        return np.where(valid, wall - self._offset(wall, fields, layout), NO_TIME)

    def _offset(self, wall: Integers, fields: dict[str, Integers], layout: Layout) -> Integers:
        if layout.sign:
            ahead: Integers = fields["hours"] * 3600 + fields.get("minutes", 0) * 60
            return layout.sign * ahead
        if layout.zone and not self._is_own_zone(layout.zone, int(wall[0])):
            hours = ZONE_HOURS[layout.zone]
            if layout.zone in AMBIGUOUS_ZONES:
                note = f"{layout.zone} is read as UTC{hours:+g}; if it is not, set --log-timezone."
                self.assumptions[note] = None
            return np.full_like(wall, int(hours * 3600))
        if not layout.zone and not layout.region:
            name = self.zone or f"the local zone, {_local(int(wall[0]), None).tzname()}"
            self.assumptions[f"Times without a zone are read in {name} (--log-timezone)."] = None
        quarters, which = np.unique(wall // _QUARTER_HOUR, return_inverse=True)
        zone, starts = layout.region or self.zone, (quarters * _QUARTER_HOUR).tolist()
        return np.take([self._offset_at(start, zone) for start in starts], which)

    def _offset_at(self, wall: int, zone: tzinfo | None) -> int:
        if (zone, wall) not in self._offsets:
            self._offsets[zone, wall] = wall - int(_local(wall, zone).timestamp())
        return self._offsets[zone, wall]

    def _is_own_zone(self, name: str, wall: int) -> bool:
        return name in AMBIGUOUS_ZONES and _local(wall, self.zone).tzname() == name


def _local(wall: int, zone: tzinfo | None) -> datetime:
    moment = (_EPOCH + timedelta(seconds=wall)).replace(tzinfo=zone)
    return moment if zone else moment.astimezone()


def _number(block: Block, at: Integers, offsets: tuple[int, ...]) -> Integers:
    number = np.zeros(len(at), np.int64)
    for offset in offsets:
        number *= 10
        number += block.bytes[offset:].take(at) & 15
    return number


def _compare(block: Block, at: Integers, layout: Layout) -> tuple[Integers, Integers]:
    """Which places fit the layout, and which of those differ from the one before."""
    size = -(-len(layout.text) // 8) * 8
    spelled = np.frombuffer(layout.text.ljust(size, b"\0"), np.uint8)
    # All digits share their upper four bits.
    fixed = np.where(spelled - 48 < 10, 0xF0, np.where(spelled, 0xFF, 0)).astype(np.uint8)
    counted = np.zeros(size, np.uint8)
    counted[[offset for offsets in layout.digits.values() for offset in offsets]] = 0xFF
    words = block.windows(at, size).view("<u8").T
    fits = np.ones(len(at), bool)
    for word, mask, wanted in zip(words, fixed.view("<u8"), spelled.view("<u8"), strict=True):
        fits &= word & mask == wanted & mask
    fits[0] = True
    if not fits.all():
        words = words[:, fits]
    changed = np.zeros(words.shape[1], bool)
    changed[0] = True
    for word, mask in zip(words, counted.view("<u8"), strict=True):
        value = word & mask
        changed[1:] |= value[1:] != value[:-1]
    return fits, changed
