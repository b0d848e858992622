"""Turn one partition's scored events into alerts, and sum them up for the drift owner."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stream.monitor.alerts import Novelty
from stream.monitor.batch import DeadLetter
from stream.monitor.clock import LATE, Clock
from stream.monitor.history import Setup
from stream.monitor.novelty_alerts import novelty_alerts
from stream.monitor.reading import Reading
from stream.monitor.summary import Limit, Summary, Tally, add_to_slot
from stream.monitor.tallying import tally_scored
from stream.monitor.windows import row_share

SUMMARY_BYTES = 300_000  # A summary is due at this size, and one step adds no more than this.


class Step(NamedTuple):
    alerts: list[Novelty]
    dead_letters: list[DeadLetter]
    scores: np.ndarray
    p_values: np.ndarray
    stamps: np.ndarray


class Scorer:
    """Give it a batch with `load`, then call `step` until `reading` is None.

    A batch is scored in steps because a backlog stops at the drift owner's limits. If the model
    changes there, load the same batch again, as the new model reads it.
    """

    def __init__(self, monitor: str, setup: Setup, partition: int, offset: int) -> None:
        self.reading: Reading | None = None
        self.summary_due = False
        self._monitor, self._setup, self._partition = monitor, setup, partition
        self._settings = setup.settings
        self._clock = Clock(setup.settings.window)
        self._summary = Summary(
            partition=partition, start=offset, end=offset, revision=setup.revision
        )
        self._next = 0

    @property
    def offset(self) -> int:
        """Everything before it is scored."""
        return self._summary.end

    @property
    def unsummarised(self) -> bool:
        return self._summary.end > self._summary.start

    @property
    def seconds_spanned(self) -> float:
        """How far event time moves in the batch that was last loaded."""
        known = self._marks[self._marks > -math.inf]
        return float(known[-1] - known[0]) if len(known) else 0.0

    def skip_to(self, offset: int) -> None:
        """Pass offsets that hold no events."""
        self._summary.end = offset

    def load(self, reading: Reading) -> None:
        again, self.reading = self.reading is not None, reading
        if again:
            return
        self._next, batch = 0, reading.batch
        if self._settings.by_rows:
            rows = batch.offsets - self._setup.start.get(self._partition, 0)
            self._slots = rows // row_share(self._settings.window, len(self._setup.start))
            self._marks = np.full(len(rows), -np.inf)
        else:
            times, present = reading.decoded.times, np.ones(len(batch.offsets), bool)
            present[[letter.record for letter in reading.decoded.broken]] = False
            self._slots, self._marks = self._clock.advance(times, batch.stamps, present)

    def blocked(self, limits: Sequence[Limit]) -> bool:
        return any(
            self._summary.watermark >= limit.watermark
            and self.offset >= limit.offsets.get(self._partition, math.inf)
            for limit in limits
        )

    def step(self, limits: Sequence[Limit] = ()) -> Step:
        """Score the loaded batch up to the first limit."""
        reading, summary, start = self.reading, self._summary, self._next
        assert reading is not None
        offsets = reading.batch.offsets
        most_slots = max(1, SUMMARY_BYTES // (8 * reading.model.reference.baseline.size))
        if self._settings.by_rows and len(self._setup.start) > 1:
            most_slots = 1  # Partitions take turns, so that each window has rows of them all.
        stop = self._next = self._stop(offsets, limits, most_slots)
        step = self._score(reading, start, stop)
        self._tally_refused(reading, start, stop)
        summary.dead += len(step.dead_letters)
        summary.watermark = float(self._marks[stop - 1])
        if stop < len(offsets):
            summary.end, self.summary_due = int(offsets[stop - 1]) + 1, True
        else:
            summary.end, self.reading = reading.batch.end, None
            self.summary_due |= len(summary.slots) >= most_slots
        return step

    def summarise(self) -> Summary:
        """All that was scored since the last summary."""
        summary = self._summary
        self._summary = Summary(
            partition=self._partition,
            start=summary.end,
            end=summary.end,
            revision=summary.revision,
            watermark=summary.watermark,
        )
        self.summary_due = False
        return summary

    def _stop(self, offsets: np.ndarray, limits: Sequence[Limit], most_slots: int) -> int:
        start, stop = self._next, len(offsets)
        for limit in limits:
            if (offset := limit.offsets.get(self._partition)) is not None:
                first = max(start, int(offsets.searchsorted(offset - 1)))
                reached = self._marks[first:stop] >= limit.watermark
                if reached.any():
                    stop = first + int(reached.argmax()) + 1
        slots = self._slots[start:stop]
        if np.count_nonzero(slots[1:] != slots[:-1]) >= most_slots:
            firsts = np.sort(np.unique(slots, return_index=True)[1])
            stop = start + int(firsts[most_slots]) if len(firsts) > most_slots else stop
        return stop

    def _score(self, reading: Reading, start: int, stop: int) -> Step:
        (version, reference), batch = reading.model, reading.batch
        records = np.arange(start, stop)
        if dead_letters := reading.dead_letters(start, stop):
            records = np.delete(records, [letter.record - start for letter in dead_letters])
        chosen = records if dead_letters else slice(start, stop)
        rows, novel = reading.rows.take(chosen), reading.novel[chosen]
        scores, p_values = reading.scores[chosen], reading.p_values[chosen]
        slots, offsets = self._slots[chosen], batch.offsets[chosen]
        tallies = tally_scored(
            reference.baseline, version.number, rows, scores, novel, slots, offsets, self._partition
        )
        if late := tallies.pop(LATE, None):
            self._summary.late += late.events
        for slot, tally in tallies.items():
            tally.new_fields = reading.new_fields_before(tally.spans[self._partition][1])
            add_to_slot(self._summary.slots, slot, tally)
        origin = (self._monitor, self._setup.topic, self._partition)
        alerts = novelty_alerts(*origin, reading, records[novel])
        return Step(alerts, dead_letters, scores, p_values, batch.stamps[chosen])

    def _tally_refused(self, reading: Reading, start: int, stop: int) -> None:
        """Mistyped events are not scored, but their window must learn which field broke."""
        fields: dict[int, dict[str, int]] = {}
        for bad in reading.unreadable:
            if start <= bad.row < stop and self._slots[bad.row] != LATE:
                fields.setdefault(bad.row, {})[bad.field] = 1
        for record in sorted(fields):
            offset = int(reading.batch.offsets[record])
            tally = Tally(
                {self._partition: (offset, offset + 1)},
                refused=1,
                unreadable=fields[record],
                new_fields=reading.new_fields_before(offset + 1),
            )
            add_to_slot(self._summary.slots, int(self._slots[record]), tally)
