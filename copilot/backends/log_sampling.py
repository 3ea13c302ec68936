"""Finds the signatures among more lines than can be fetched.

Each round samples the window, less the lines of every signature seen so far, so a rare error
surfaces once the loud ones are out of the way. Then the server counts each signature's lines.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from copilot.analysis.logs.events import group_events, ranked, trend
from copilot.backends.log_reader import Counts, Lines, LogReader, Periods, Selection, Tally
from copilot.backends.log_shapes import Shape, fits, shape_of, wording
from copilot.backends.together import time_share
from copilot.errors import BackendError
from copilot.records import LogReport, Signature

FETCH_LIMIT = 5000  # Loki's default limit for one request, and half of OpenSearch's.
_ROUND_LINES = 1000
_ROUNDS = 5
_LOUDEST = 8
_RARE_LINES = 50


async def sample(
    reader: LogReader, selection: Selection, periods: Periods, counts: Counts, *, has_before: bool
) -> LogReport:
    search = _Search(reader, selection, periods)
    whole = counts.window <= FETCH_LIMIT  # Then only the period before is too large.
    if whole:
        search.add(await reader.fetch(selection, periods.window))
    else:
        await search.explore()
    tallies = await search.tally()
    signatures = [
        _recounted(signature, tallies.get(signature.id), whole=whole, has_before=has_before)
        for signature in search.signatures
    ]
    explained = sum(signature.count for signature in signatures)
    notes = list(search.failures)
    if whole:
        return LogReport(ranked(signatures), explained, {}, notes=tuple(notes))
    # The server's count includes the lines that the engine left out or joined to others.
    dropped = len(search.lines) - sum(signature.count for signature in search.signatures)
    exact = not dropped or (search.exhausted and not selection.query.terms)
    total = counts.window - dropped if exact else min(explained, counts.window)
    notes.append(
        f"Sampled: {len(search.lines):,} of {counts.window:,} lines were read, spread over the "
        "window and looking past the loud signatures. The server counted each signature by its "
        f"fixed words; the total is {'exact' if exact else 'an estimate: their sum'}."
    )
    if uncounted := len(signatures) - len(tallies):
        notes.append(f"{uncounted} signatures, of unknown trend, are counted in the sample alone.")
    if not search.exhausted:
        notes.append("A rare signature may be missing: narrow the window, or give a pattern.")
    return LogReport(ranked(signatures), total, {}, sampled=True, notes=tuple(notes))


class _Search:
    def __init__(self, reader: LogReader, selection: Selection, periods: Periods) -> None:
        self._reader, self._selection, self._periods = reader, selection, periods
        self.lines: Lines = {}
        self.signatures: list[Signature] = []
        self.exhausted = False
        """Every line was either read or has the shape of one that was."""
        self.failures: list[str] = []

    def add(self, lines: Lines) -> None:
        self.lines |= lines
        found = group_events(self.lines.values(), self._selection.query, has_before=False)
        self.signatures = sorted(found, key=lambda signature: -signature.count)

    async def explore(self) -> None:
        """Only the first round must work. The rest improve on it while there is time."""
        skip: list[Shape] = []
        await self._round(skip)
        with self._optional("Looking past the loud signatures", 0.6):
            for _ in range(_ROUNDS - 1):
                earlier, skip = skip, list(self._owners())[: self._reader.most_shapes]
                if self.exhausted or set(skip) == set(earlier):
                    break
                await self._round(skip)
        loud = list(self._owners())[:_LOUDEST]
        with self._optional("Looking inside the loud signatures", 0.35):
            self.add(await self._reader.unusual(self._selection, self._periods.window, loud))

    async def tally(self) -> dict[str, Tally]:
        """By signature id, for as many as there was time to count."""
        owners = self._owners()
        shapes = list(owners)
        # The loudest make up the total, and the rarest are the likeliest to be new.
        chosen = [*shapes[:_LOUDEST], *shapes[_LOUDEST:][::-1]][: self._reader.most_shapes]
        samples = {shape: wording(owners[shape].sample) for shape in chosen}
        narrower = {
            shape: [
                other
                for other in chosen
                if other != shape
                and fits(shape, samples[other])
                and not fits(other, samples[shape])
            ]
            for shape in chosen
        }
        tallies: dict[Shape, Tally] = {}
        with self._optional("Counting the signatures", 1):
            # The rare ones first: they are quick to count, and their trend matters most.
            for loud in (False, True):
                batch = {
                    s: n for s, n in narrower.items() if loud == (owners[s].count > _RARE_LINES)
                }
                await self._reader.tally(self._selection, self._periods, batch, tallies)
        # A shape that misses lines we have read says nothing of the period before either.
        return {owners[s].id: t for s, t in tallies.items() if t.counts.window >= owners[s].count}

    @contextmanager
    def _optional(self, step: str, share: float) -> Iterator[None]:
        try:
            with time_share(share) as scope:
                yield
            if scope.cancelled_caught:
                self.failures.append(f"{step} ran out of time.")
        except BackendError as error:
            self.failures.append(f"{step} failed: {error}")

    async def _round(self, skip: Sequence[Shape]) -> None:
        window = self._periods.window
        lines, self.exhausted = await self._reader.spread(
            self._selection, window, skip, _ROUND_LINES
        )
        self.add(lines)

    def _owners(self) -> dict[Shape, Signature]:
        """Loudest first. Of signatures that a server cannot tell apart, the loudest is kept."""
        whole_lines = {event.message.strip() for event in self.lines.values()}
        owners: dict[str, tuple[Shape, Signature]] = {}
        for signature in self.signatures:
            if shape := shape_of(signature, whole_lines):
                owners.setdefault(wording(repr(shape)), (shape, signature))
        return dict(owners.values())


def _recounted(
    signature: Signature, tally: Tally | None, *, whole: bool, has_before: bool
) -> Signature:
    if tally is None:
        return signature
    before = tally.counts.before if has_before else None
    signature = replace(signature, count_before=before, trend=trend(tally.counts.window, before))
    if whole or tally.counts.window == signature.count:
        return signature
    return replace(
        signature,
        count=tally.counts.window,
        first_seen=tally.first or signature.first_seen,
        last_seen=tally.last or signature.last_seen,
        histogram=tally.histogram,
    )
