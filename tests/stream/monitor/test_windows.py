"""The window rules, through the scorer and the tracker that both drivers share."""

from itertools import pairwise

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from detectors.features.records import columns_of
from stream.monitor.clock import AGREEING, STEP_BACK
from stream.monitor.history import Setup
from stream.monitor.idleness import QUIET_POLLS, Idleness
from stream.monitor.policy import MIN_WINDOW_EVENTS, WindowReport
from stream.monitor.reading import Model, read_batches
from stream.monitor.scorer import SUMMARY_BYTES, Scorer
from stream.monitor.settings import MonitorSettings
from stream.monitor.tracker import Checkpoint, Entry, Idle, Switched, Tracker
from stream.monitor.version import Version
from stream.monitor.windows import STEP_BACK_SUMMARIES
from stream.monitor.wire import pack, unpack
from tests.support.payments import START, payments, reference

quick = settings(derandomize=True, deadline=None, max_examples=40)
VERSION = Version(number=1, parent=None, cause="seed", rows=5000)
YEAR = 365 * 86_400


class Batch:
    def __init__(self, events, start):
        self.events, self.end, self.others = events, start + len(events), {}
        self.offsets, self.stamps = np.arange(start, self.end), np.full(len(events), 2e9)

    def decode(self, names):
        for start in range(0, len(self.events), 400):
            yield columns_of(self.events[start : start + 400], names), []

    def keys(self, records, ignored):
        return [None] * len(records)


class Rig:
    """Entries pass through their stored form, as they do on Kafka."""

    def __init__(self, partitions=1, version=VERSION, **chosen):
        chosen = {"window": 60, "refit_after": 3600, "refit": "off", "time": "time"} | chosen
        start = dict.fromkeys(range(partitions), 0)
        self.setup = Setup(revision=1, topic="t", settings=MonitorSettings(**chosen), start=start)
        self.tracker, self.model = Tracker("m", Checkpoint(), None), Model(version, reference())
        self.scorers = [Scorer("m", self.setup, partition, 0) for partition in start]
        self.output, self.log = [], []
        self.apply(
            Switched(epoch=1, setup=self.setup, version=version, arrival="published", pinned=False)
        )

    @property
    def windows(self):
        return [item for item in self.output if isinstance(item, WindowReport)]

    @property
    def sizes(self):
        return [window.events for window in self.windows]

    @property
    def late(self):
        return sum(window.late for window in self.windows) + self.tracker.progress().late

    @property
    def counted(self):
        progress = self.tracker.progress()
        return sum(self.sizes) + self.late + progress.open + progress.dead

    def apply(self, entry):
        self.log.append(pack(entry))
        self.output += self.tracker.apply(
            unpack(self.log[-1], Entry), self.tracker.digested, reference()
        )

    def summaries(self, events, scorer):
        scorer.load(*read_batches([Batch(events, scorer.offset)], self.model, self.setup.settings))
        while scorer.reading:
            scorer.step()
            yield scorer.summarise()

    def send(self, events, partition=0):
        for summary in self.summaries(events, self.scorers[partition]):
            self.apply(summary)
        return self


def at(seconds):
    events = payments(0, len(seconds))
    return [event | {"time": START + t} for event, t in zip(events, seconds, strict=True)]


@st.composite
def untidy_times(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**31)))
    count, gap = draw(st.integers(1, 1500)), draw(st.sampled_from([0.05, 1, 40, 500]))
    seconds = np.cumsum(rng.exponential(gap, count))
    seconds += rng.normal(0, draw(st.sampled_from([0, 2, 100])), count)
    wild = rng.random(count) < draw(st.sampled_from([0, 0.02]))
    return np.where(wild, rng.choice([-30 * YEAR, 30 * YEAR], count), seconds).tolist()


def cut(items, points):
    bounds = sorted({0, len(items), *(point % len(items) for point in points)})
    return [items[a:b] for a, b in pairwise(bounds)]


cuts = st.lists(st.integers(0, 1500), max_size=12)


@quick
@given(untidy_times(), cuts, st.integers(1, 3))
def test_every_event_is_counted_once_in_windows_that_do_not_overlap(seconds, points, partitions):
    rig = Rig(partitions)
    for number, batch in enumerate(cut(at(seconds), points)):
        rig.send(batch, number % partitions)
    assert rig.counted == len(seconds)
    assert all(size >= MIN_WINDOW_EVENTS for size in rig.sizes)
    rig.output += rig.tracker.finish()
    assert sum(rig.sizes) + rig.late == len(seconds)
    assert all(a.end <= b.start for a, b in pairwise(rig.windows))


@quick
@given(untidy_times(), cuts)
def test_windows_do_not_depend_on_how_batches_are_cut(seconds, points):
    whole, pieces = Rig().send(at(seconds)), Rig()
    for batch in cut(at(seconds), points):
        pieces.send(batch)

    def shape(rig):
        return [(w.start, w.end, w.events, w.novel, w.drifted) for w in rig.windows]

    assert shape(pieces) == shape(whole)


@quick
@given(cuts, cuts, st.randoms(use_true_random=False))
def test_two_workers_on_one_partition_count_each_event_once(first_cuts, second_cuts, rng):
    rig, events = Rig(), at(np.arange(1500) * 0.5)
    streams = []
    for points in (first_cuts, second_cuts):
        scorer = Scorer("m", rig.setup, 0, 0)
        streams.append([s for batch in cut(events, points) for s in rig.summaries(batch, scorer)])
    while any(streams):
        rig.apply(rng.choice([stream for stream in streams if stream]).pop(0))
    assert rig.counted == rig.tracker.progress().accepted[0] > 0


@pytest.mark.parametrize("resume_at", [1, 4, 9, 13])
def test_an_owner_that_resumes_from_a_checkpoint_says_the_same(resume_at):
    rig = Rig(refit="auto", refit_after=300)
    for start in range(0, 15_000, 1000):
        rig.send(payments(start, 1000, surcharge=150 * (start >= 5000)))
    assert "drift" in [getattr(item, "type", None) for item in rig.output]

    tracker, output = Tracker("m", Checkpoint(), None), []
    for offset, entry in enumerate(rig.log):
        if offset == resume_at:
            tracker = Tracker("m", unpack(pack(tracker.checkpoint()), Checkpoint), reference())
        output += tracker.apply(unpack(entry, Entry), offset, reference())
    assert msgspec.json.encode(output) == msgspec.json.encode(rig.output)
    assert tracker.pending == rig.tracker.pending is not None


def test_a_window_with_too_few_events_joins_the_next():
    rig = Rig().send(at([*np.linspace(0, 59, 10), *np.linspace(60, 119, 100), *[200] * 20]))
    assert [(w.start - START, w.end - START, w.events) for w in rig.windows] == [(0, 120, 110)]


def test_one_wild_time_closes_nothing_and_is_counted_apart():
    seconds = list(np.linspace(0, 50, 200))
    seconds[100] = 20 * YEAR
    rig = Rig().send(at(seconds))
    assert (rig.sizes, rig.late, rig.counted) == ([], 1, 200)


def test_a_wild_early_time_does_not_stretch_the_first_window():
    rig = Rig().send(at([-30 * YEAR, *np.linspace(0, 100, 300)]))
    assert rig.windows[0].start == START


def test_a_jump_that_several_events_agree_on_closes_the_window():
    rig = Rig().send(at([*np.linspace(0, 50, 200), *[YEAR] * (AGREEING - 1)]))
    assert rig.sizes == []
    assert rig.send(at([YEAR])).sizes == [200]


def test_windows_resume_after_a_false_jump():
    after = 100 + np.arange(2 * STEP_BACK + 2000) * 0.1
    rig = Rig().send(at([*np.linspace(0, 50, 200), *[YEAR] * 60, *[YEAR + 100] * 20]))
    for batch in cut(at(after), range(0, len(after), 250)):
        rig.send(batch)
    assert START < rig.windows[-1].start < START + 600
    assert rig.counted == 280 + len(after)


def test_late_events_are_counted_apart():
    rig = Rig().send(at([*np.linspace(0, 119, 400), 5, 6, *np.linspace(120, 200, 200)]))
    assert (rig.sizes[:2], rig.late) == ([202, 198], 2)


def test_events_with_no_time_stay_beside_their_neighbours():
    events = at(np.linspace(0, 130, 400))
    events[50]["time"], events[60]["time"] = None, "soon"
    events[70]["time"] *= 1000
    assert Rig().send(events).sizes == Rig().send(at(np.linspace(0, 130, 400))).sizes


def test_a_silent_partition_holds_windows_open_until_it_is_known_to_be_idle():
    rig, idleness = Rig(2).send(at(np.linspace(0, 200, 600))), Idleness()
    for _ in range(QUIET_POLLS + 1):
        idleness.polled({0: 600, 1: 40}, rig.tracker.windows)
    assert idleness.mark(rig.tracker.windows, 60) is None, "Partition 1 has unread events."
    rig.send(at(np.linspace(0, 10, 40)), partition=1)
    assert rig.sizes == []
    rig.apply(idleness.mark(rig.tracker.windows, 60))
    assert rig.sizes == [220, 180, 180]


def test_an_idle_partition_does_not_yield_to_a_burst_that_it_may_be_part_of():
    rig, idleness = Rig(2), Idleness()
    for _ in range(QUIET_POLLS + 1):
        idleness.polled({0: 0, 1: 0}, rig.tracker.windows)
    rig.send(at(np.linspace(0, 200, 600)))
    assert idleness.mark(rig.tracker.windows, 60) is None


def test_an_idle_mark_is_void_once_the_partition_has_moved():
    rig = Rig(2).send(at(np.linspace(0, 200, 600))).send(at(np.linspace(0, 10, 40)), partition=1)
    rig.apply(Idle({1: 0}, START + 190))
    assert rig.sizes == []


def test_row_windows_are_exact_and_a_last_row_gets_no_verdict():
    rig = Rig(window=300, refit_after=1500, by_rows=True, time=None)
    for batch in cut(payments(0, 901), [1, 299, 650]):
        rig.send(batch)
    rig.output += rig.tracker.finish()
    assert [(w.start, w.end, w.events) for w in rig.windows[2:]] == [(600, 900, 300), (900, 901, 1)]
    assert rig.windows[-1].drifted is None


def test_a_summary_stays_small_when_every_event_has_a_slot_of_its_own():
    rig = Rig().send(at(np.arange(5000) * 60.0))
    assert max(map(len, rig.log)) < 2 * SUMMARY_BYTES
    assert rig.counted == 5000


@pytest.mark.parametrize(
    "training", [{"period": (START - 100, START + 10_000)}, {"trained": {0: 10_000}}]
)
def test_rows_from_a_models_own_past_start_no_incident(training):
    def kinds(version):
        rig = Rig(version=version).send(payments(0, 6000, surcharge=150))
        return {getattr(item, "type", "window") for item in rig.output}

    assert kinds(VERSION) == {"window", "drift"}
    assert kinds(msgspec.structs.replace(VERSION, **training)) == {"window"}


def test_an_added_partition_that_is_read_late_reopens_no_window():
    rig = Rig()
    rig.send(payments(0, 6000))
    rig.scorers.append(Scorer("m", rig.setup, 1, 0))
    rig.send(payments(2000, 8000), partition=1)
    rig.send(payments(6000, 4000))
    assert all(a.end <= b.start for a, b in pairwise(rig.windows))
    assert (rig.late, rig.sizes[-1], rig.counted) == (3000, 2000, 18_000)


def idle_until_minute_five():
    rig = Rig(partitions=2)
    rig.send(payments(0, 6000))
    rig.apply(Idle({1: 0}, rig.tracker.windows.counts.clocks[0]))
    return rig


def test_a_stalled_producer_that_catches_up_reopens_no_window():
    rig = idle_until_minute_five()
    rig.send(payments(0, 10_000), partition=1)
    rig.send(payments(6000, 4000))
    assert all(a.end <= b.start for a, b in pairwise(rig.windows))
    assert (rig.late, rig.counted) == (5000, 20_000)


def test_time_steps_back_to_a_once_idle_partition_that_alone_goes_on():
    rig = idle_until_minute_five()
    for summary in range(STEP_BACK_SUMMARIES + 5):
        rig.send(payments(-50_000 + 100 * summary, 100), partition=1)
    assert rig.late == 100 * STEP_BACK_SUMMARIES
