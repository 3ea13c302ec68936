"""Works out from all of a log's dates whether 01/02/27 starts with the month, day or year."""

from datetime import datetime

import numpy as np

from copilot.analysis.logs.bits import Integers

# Where the year, the month and the day stand. Of two orders that fit alike, the first is taken.
_ORDERS = {"month": (2, 0, 1), "day": (2, 1, 0), "year": (0, 1, 2)}
_MOST_DATES = 2000


class DateOrder:
    """The likeliest order gives real dates, none in the future, close together and recent."""

    def __init__(self) -> None:
        self._first = ""
        """The part that comes first, by the dates so far. Empty until there is one."""
        self.changes = 0
        """How often that has changed since, which makes the dates before it wrong."""
        self.note = ""
        self._seen = np.empty((3, 0), np.int64)
        self._today = 0

    def read(self, parts: Integers, latest: datetime) -> Integers:
        """Rows of years, months and days, from the three rows of numbers as they were written."""
        if self._seen.shape[1] < _MOST_DATES:
            _, distinct = np.unique(np.dot((10**6, 10**4, 1), parts), return_index=True)
            self._seen = np.unique(np.hstack((self._seen, parts[:, distinct])), axis=1)
            self._today = max(self._today, int(latest.timestamp()) // 86400)
            self._choose()
        dates = _arranged(parts, self._first)
        for first in _ORDERS:  # Two programs in one stream may disagree.
            dates = np.where(_exist(dates), dates, _arranged(parts, first))
        return dates

    def _choose(self) -> None:
        doubts = {first: self._doubts(first) for first in _ORDERS}
        best, second = sorted(doubts, key=doubts.__getitem__)[:2]
        self.changes += self._first not in ("", best)
        self._first = best
        is_sure = doubts[best][0] == 0 < doubts[second][0]
        self.note = "" if is_sure else f"Dates such as 01/02/03 are read with the {best} first."

    def _doubts(self, first: str) -> tuple[int, ...]:
        dates = _arranged(self._seen, first)
        year, month, day = dates[:, _exist(dates)]
        impossible = dates.shape[1] - len(day)
        if not len(day):
            return (impossible,)
        days = month_start(year, month) // 86400 + day - 1
        return impossible, int(days.max() > self._today + 1), int(np.ptp(days)), -int(year.max())


def month_start(year: Integers | int, month: Integers) -> Integers:
    """In seconds since 1970."""
    months = (year - 1970) * 12 + month - 1
    return np.asarray(months, "datetime64[M]").astype("datetime64[s]").astype(np.int64)


def _arranged(parts: Integers, first: str) -> Integers:
    dates = parts[list(_ORDERS[first])]
    dates[0] += 2000 * (dates[0] < 100)
    return dates


def _exist(dates: Integers) -> Integers:
    _, month, day = dates
    real: Integers = (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)
    return real
