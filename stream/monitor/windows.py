"""Tumbling windows over the whole topic, built from every partition's summaries.

Invariants:
- Each offset is counted at most once: in one window, as late, or as a dead letter.
- A window closes only when every partition's watermark has passed its end.
- The same summaries and idle marks, in the same order, give the same windows.
"""

import math

import msgspec

from stream.monitor.clock import AGREEING, STEP_BACK
from stream.monitor.policy import MIN_WINDOW_EVENTS
from stream.monitor.settings import MonitorSettings
from stream.monitor.summary import Limit, Summary, Tally, add_to_slot
from stream.monitor.window import Spans

# A slot this far ahead of a clock that has since run on for this many events was a wild time.
WILD_SLOTS = 10
WILD_EVENTS = 4 * AGREEING
# How far a backlog may run ahead of the closed windows, which bounds the open ones.
AHEAD_SLOTS = 64
AHEAD_EVENTS = 20_000
# Late summaries in a row that it takes to turn time back, from partitions that were passed over.
STEP_BACK_SUMMARIES = 20
_TURNS = 8  # Of each partition, in a row-count window.
_BEFORE_ALL_TIME = -1e18


class Closed(msgspec.Struct):
    start: float
    end: float
    tally: Tally
    late: int


class Counts(msgspec.Struct):
    """All that Windows remembers."""

    accepted: dict[int, int]  # Partition → the end of its last accepted summary.
    clocks: dict[int, float] = {}  # Each partition's own watermark.
    lifted: dict[int, float] = {}  # How far an idle partition has let windows close.
    slots: dict[int, Tally] = {}
    frontier: int | None = None  # Earlier slots are closed.
    position: int = 0  # Offsets accepted over all partitions: the time of row-count windows.
    late: int = 0  # Since the last window closed.
    behind: int = 0  # Events in a row that only the frontier made late.
    dead: int = 0


class Windows:
    def __init__(self, settings: MonitorSettings, counts: Counts) -> None:
        self.counts = counts
        self._width = settings.window
        self._by_rows = settings.by_rows
        self._fewest = settings.window / 2 if settings.by_rows else MIN_WINDOW_EVENTS

    def accept(self, summary: Summary) -> list[Closed]:
        counts = self.counts
        partition = summary.partition
        if summary.start != self._accepted(partition):
            return []
        # One that was idle or unknown while windows closed is far likelier to be catching up than
        # to show a false jump, unless no other partition has anything on time for long.
        passed_over = self.watermark_of(partition) > counts.clocks.get(partition, -math.inf)
        weight = STEP_BACK // STEP_BACK_SUMMARIES if passed_over else STEP_BACK
        for slot, tally in summary.slots.items():
            if self._by_rows:
                row = counts.position + tally.spans[partition][0] - summary.start
                slot = int(row // self._width)
            if counts.frontier is None or slot >= counts.frontier:
                counts.behind = 0
                add_to_slot(counts.slots, slot, tally)
            else:
                counts.late += tally.events
                self._fall_behind(min(tally.events, weight))
                weight -= min(tally.events, weight) * passed_over
        counts.accepted[summary.partition] = summary.end
        counts.position += summary.end - summary.start
        counts.late += summary.late
        counts.dead += summary.dead
        if summary.watermark > -math.inf:
            if summary.watermark < counts.clocks.get(summary.partition, -math.inf):
                counts.lifted.pop(summary.partition, None)
            counts.clocks[summary.partition] = summary.watermark
        return self._close()

    def lift(self, idle: dict[int, int], watermark: float) -> list[Closed]:
        """Let windows close up to `watermark` without partitions that are still at these ends."""
        for partition, end in idle.items():
            if self._accepted(partition) == end:
                self.counts.lifted[partition] = watermark
        return self._close()

    def finish(self) -> list[Closed]:
        """Close all that is open, however small the last window."""
        self._expire_wild_slots()
        closed = self._close_before(math.inf)
        if self.counts.slots:
            closed.append(self._window(sorted(self.counts.slots)))
        return closed

    def watermark_of(self, partition: int) -> float:
        counts = self.counts
        return max(counts.clocks.get(partition, -math.inf), counts.lifted.get(partition, -math.inf))

    @property
    def open_events(self) -> int:
        return sum(tally.events for tally in self.counts.slots.values())

    def limits(self, windows: int, not_before: float) -> list[Limit]:
        """Where scorers on a backlog stop, so as not to pass the event that asks for a refit.

        None is asked before `windows` more have closed, nor by one that ends before `not_before`.
        Stopping exactly there makes a topic swap models at the same event as a file does.
        """
        if self._by_rows:
            return [self._row_limit(windows, not_before)]
        complete = self._complete_slots()
        waiting = sum(tally.size for tally in self.counts.slots.values())

        def limit(time: float, events: float) -> Limit:
            share = int(max(0, events - waiting)) // len(self.counts.accepted)
            offsets = {partition: end + share for partition, end in self.counts.accepted.items()}
            return Limit(max(time, _BEFORE_ALL_TIME), offsets)

        refit = max(not_before, (complete + windows) * self._width)
        ahead = (complete + AHEAD_SLOTS) * self._width
        return [limit(refit, windows * self._fewest), limit(ahead, AHEAD_EVENTS)]

    def _row_limit(self, windows: int, not_before: float) -> Limit:
        accepted, position = self.counts.accepted, self.counts.position
        end = max(not_before, (position // self._width + windows) * self._width)
        rows = int(min(end - position, AHEAD_SLOTS * self._width + AHEAD_EVENTS))
        return Limit(-math.inf, {partition: end + rows for partition, end in accepted.items()})

    def in_step(self, spans: Spans) -> Limit:
        """For row-count windows: every partition advances by the same share of its span.

        Rows have no time to order them by. Taken in any other way, a window would hold too much
        of some partitions, and where keys choose the partition that would look like drift.
        """
        sizes = {p: end - start for p, (start, end) in spans.items() if end > start}
        done = [(self.counts.accepted.get(p, 0) - spans[p][0]) / size for p, size in sizes.items()]
        share = min(done, default=0) + self._width / _TURNS / max(1, sum(sizes.values()))
        offsets = {p: start + math.ceil(share * sizes.get(p, 0)) for p, (start, _) in spans.items()}
        return Limit(-math.inf, offsets)

    def _accepted(self, partition: int) -> int:
        counts = self.counts
        if partition not in counts.accepted and counts.frontier is not None:
            counts.lifted[partition] = counts.frontier * self._width
        return counts.accepted.setdefault(partition, 0)

    def _fall_behind(self, events: int) -> None:
        counts = self.counts
        counts.behind += events
        if counts.behind >= STEP_BACK:  # A false jump in time must not blind the monitor.
            counts.frontier = None
            counts.lifted.clear()

    def _complete_slots(self) -> float:
        if self._by_rows:
            return self.counts.position // self._width
        watermark = min(map(self.watermark_of, self.counts.accepted))
        return watermark // self._width if watermark > -math.inf else watermark

    def _close(self) -> list[Closed]:
        self._expire_wild_slots()
        return self._close_before(self._complete_slots())

    def _close_before(self, complete: float) -> list[Closed]:
        closed, joined, size = [], [], 0
        for slot in sorted(slot for slot in self.counts.slots if slot < complete):
            joined.append(slot)
            size += self.counts.slots[slot].size
            if size >= self._fewest:
                closed.append(self._window(joined))
                joined, size = [], 0
        return closed

    def _window(self, slots: list[int]) -> Closed:
        counts, tally = self.counts, Tally()
        for slot in slots:
            tally.add(counts.slots.pop(slot))
        first, after = slots[0], slots[-1] + 1
        if counts.frontier is None:  # No clock has yet ruled out a wild early time.
            middle = slots[len(slots) // 2]
            first = next(slot for slot in slots if middle - slot <= 1000 * (after - middle))
        end = min(after * self._width, counts.position) if self._by_rows else after * self._width
        closed = Closed(first * self._width, end, tally, counts.late)
        counts.frontier, counts.late = after, 0
        return closed

    def _expire_wild_slots(self) -> None:
        counts = self.counts
        if not counts.clocks:
            return
        near = min(counts.clocks.values()) // self._width + WILD_SLOTS
        for slot in [slot for slot in counts.slots if slot > near]:
            if all(
                counts.accepted[partition] - end >= WILD_EVENTS
                and slot > counts.clocks.get(partition, math.inf) / self._width + WILD_SLOTS
                for partition, (_, end) in counts.slots[slot].spans.items()
            ):
                counts.late += counts.slots.pop(slot).events


def row_share(window: float, partitions: int) -> int:
    """One partition's rows in a row-count window."""
    return max(1, int(window) // partitions)
