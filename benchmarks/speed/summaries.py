"""What one summary costs the drift owner: the part of the work that more workers can't share."""

import time
from typing import NamedTuple

import numpy as np

from benchmarks.speed.bench import spread, table
from benchmarks.speed.workloads import PLAIN, WIDE
from detectors.features.records import columns_of
from oddwatch import Reference
from stream.monitor.history import Setup
from stream.monitor.reading import Model, read_batches
from stream.monitor.scorer import Scorer
from stream.monitor.settings import MonitorSettings
from stream.monitor.tracker import Checkpoint, Entry, Switched, Tracker
from stream.monitor.training import brought_version
from stream.monitor.wire import pack, unpack

PARTITIONS, SECONDS = 16, 200
EVENTS = 20  # In each summary. Its size and cost do not depend on this.


class _Batch(NamedTuple):
    events: list[dict]
    offsets: np.ndarray
    end: int
    stamps: np.ndarray
    others: tuple = ()

    def decode(self, names):
        yield columns_of(self.events, names), []

    def keys(self, records, ignored):
        return [None] * len(records)


def _log(workload, model, setup):
    """One summary a second from each partition, as real scorers write them."""
    scorers = [Scorer("bench", setup, partition, 0) for partition in range(PARTITIONS)]
    events, rng, log = workload.fresh(20_000), np.random.default_rng(0), []
    for second in range(SECONDS):
        offsets = np.arange(second * EVENTS, (second + 1) * EVENTS)
        for scorer in scorers:
            some = [events[index] for index in rng.integers(len(events), size=EVENTS)]
            batch = _Batch(some, offsets, int(offsets[-1]) + 1, 1.8e9 + offsets / EVENTS)
            scorer.load(*read_batches([batch], model, setup.settings))
            while scorer.reading:
                scorer.step()
            log.append(pack(scorer.summarise()))
    return log


def _fold(log, model, setup):
    """CPU seconds to decode and apply each entry: those that close no window, and the others."""
    tracker = Tracker("bench", Checkpoint(), None)
    switched = Switched(
        epoch=1, setup=setup, version=model.version, arrival="published", pinned=False
    )
    tracker.apply(switched, 0, model.reference)
    plain, closing = [], []
    for offset, record in enumerate(log, 1):
        start = time.process_time()
        output = tracker.apply(unpack(record, Entry), offset)
        (closing if output else plain).append(time.process_time() - start)
    if len(closing) < SECONDS // 60 - 1:
        raise RuntimeError(f"Only {len(closing)} windows closed in {SECONDS} s of events")
    return np.mean(plain), np.mean(closing)


def summaries(bench):
    settings, start = (
        MonitorSettings(window=60, refit_after=3600),
        dict.fromkeys(range(PARTITIONS), 0),
    )
    setup = Setup(revision=1, topic="bench", settings=settings, start=start)
    rows = []
    for workload in (PLAIN, WIDE):
        reference = Reference.load(bench.model_file(workload))
        model = Model(brought_version("seed", reference, None), reference)
        log = _log(workload, model, setup)
        plain, closing = np.array([_fold(log, model, setup) for _ in range(bench.runs + 1)][1:]).T
        size = np.mean(list(map(len, log)))
        rows.append(
            [
                workload.title,
                f"{size:,.0f}",
                spread(1e6 * plain, ".1f"),
                spread(1e3 * closing, ".1f"),
            ]
        )
    headers = ["Events", "Bytes of a summary", "CPU µs a summary", "CPU ms a closed window"]
    table("The drift owner, without its Kafka client", headers, rows)
