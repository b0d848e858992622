"""A backtest: a file's rows through the same state machines that a worker runs."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from detectors.errors import InputError
from detectors.features.columns import cut, row_count, taken
from detectors.features.rows import Columns
from detectors.features.times import check_times
from detectors.reference import Reference
from oddwatch.files import Table, events_of
from oddwatch.files.columns import bytes_per_row, joined
from stream.monitor.batch import DeadLetter, first_value
from stream.monitor.history import Setup
from stream.monitor.reading import Model, read_batches
from stream.monitor.refit import MAX_REFIT_ROWS, WARM_UP_ROWS, RefitRequest
from stream.monitor.sampling import runs
from stream.monitor.scorer import Scorer, Step
from stream.monitor.settings import MonitorSettings
from stream.monitor.tracker import Checkpoint, Entry, Output, Switched, Tracker
from stream.monitor.training import brought_version, settled, train, version_of, warm_up_request
from stream.monitor.version import Version

_CHUNK_ROWS = 16_384
_RECENT_BYTES = 100 * 2**20  # A refit that reaches further back reads the file again.


@dataclass
class Totals:
    scored: int = 0
    novel: int = 0
    unreadable: int = 0
    first_unreadable: str = ""


class _FileBatch:
    def __init__(self, columns: Columns, start: int) -> None:
        self.columns = columns
        self.others: dict[str, int] = {}
        self.end = start + row_count(columns)
        self.offsets = np.arange(start, self.end)
        self.stamps = np.full(len(self.offsets), np.nan)

    def decode(self, names: list[str]) -> Iterator[tuple[Columns, list[DeadLetter]]]:
        firsts = {n: first_value(self.columns[n]) for n in self.columns.keys() - set(names)}
        self.others = {name: row for name, row in sorted(firsts.items()) if row is not None}
        nulls = [None] * len(self.offsets)
        yield {name: self.columns.get(name, nulls) for name in names}, []

    def keys(self, records: list[int], ignored: tuple[str, ...]) -> list[None]:
        return [None] * len(records)


class Replay:
    """Iterate once, for alerts and window reports in the order that a monitor would send them."""

    def __init__(
        self,
        source: Table | Columns,
        reference: Reference | None,
        settings: MonitorSettings,
        recipe: dict[str, Any] | None = None,
        name: str = "replay",
    ) -> None:
        self.references: dict[int, Reference] = {}
        self.totals = Totals()
        self._source, self._seed = source, reference
        self._setup = Setup(
            revision=1, topic="", settings=settings, start={0: 0}, recipe=recipe or {}
        )
        self._scorer = Scorer(name, self._setup, 0, 0)
        self._tracker = Tracker(name, Checkpoint(), None)
        self._recent: deque[_FileBatch] = deque()

    def __iter__(self) -> Iterator[Output]:
        yield from self._go_live(*(self._warm_up() if self._seed is None else _seeded(self._seed)))
        for batch in self._batches():
            self._remember(batch)
            while self._scorer.offset < batch.end:
                if not self._scorer.reading or self._scorer.reading.model is not self._model:
                    self._scorer.load(*read_batches([batch], self._model, self._setup.settings))
                yield from self._count(self._scorer.step(self._tracker.limits()), batch)
                yield from self._apply(self._scorer.summarise())
                if pending := self._tracker.pending:
                    yield from self._refit(*pending)
        yield from self._tracker.finish()

    def _batches(self) -> Iterator[_FileBatch]:
        start, time = 0, self._setup.settings.time
        source = self._source
        chunks = (
            source.chunks(_CHUNK_ROWS) if isinstance(source, Table) else cut(source, _CHUNK_ROWS)
        )
        for columns in chunks:
            if time and not start:
                check_times(time, columns[time])
            yield (batch := _FileBatch(columns, start))
            start = batch.end

    def _remember(self, batch: _FileBatch) -> None:
        self._recent.append(batch)
        if self._setup.settings.refit == "off" and not self._model.version.provisional:
            room = 0
        else:
            room = _RECENT_BYTES // bytes_per_row(batch.columns)
        while batch.end - self._recent[0].end > room:
            self._recent.popleft()

    def _count(self, step: Step, batch: _FileBatch) -> list[Any]:
        totals = self.totals
        totals.scored += len(step.scores)
        totals.novel += len(step.alerts)
        if step.dead_letters and not totals.unreadable:
            record, _, detail = step.dead_letters[0]
            totals.first_unreadable = f"row {batch.offsets[record]}, {detail}"
        totals.unreadable += len(step.dead_letters)
        if step.alerts and (keep := self._setup.settings.keep):
            kept = {name: [alert.kept[name] for alert in step.alerts] for name in keep}
            for alert, values in zip(step.alerts, events_of(kept), strict=True):
                alert.kept = values
        return step.alerts

    def _apply(self, entry: Entry, reference: Reference | None = None) -> list[Output]:
        return self._tracker.apply(entry, self._tracker.digested, reference)

    def _go_live(self, version: Version, reference: Reference) -> list[Output]:
        self._model = Model(self._number(version, reference), reference)
        entry = Switched(
            epoch=self._model.version.number,
            setup=self._setup,
            version=self._model.version,
            arrival="published",
            pinned=False,
        )
        return self._apply(entry, reference)

    def _number(self, version: Version, reference: Reference) -> Version:
        self.references[len(self.references) + 1] = reference
        return msgspec.structs.replace(version, number=len(self.references))

    def _warm_up(self) -> tuple[Version, Reference]:
        """As a worker that starts with the topic: it fits as soon as it has enough rows."""
        wanted = WARM_UP_ROWS
        while True:
            columns = _rows(self._batches(), [(0, wanted)])
            if not (rows := row_count(columns)):
                raise InputError("The file has no rows to fit a model on.")
            request = warm_up_request({0: (0, rows)})
            outcome = train(request, None, self._setup, columns, None)
            if outcome.reference is not None:
                return version_of(request, outcome, None), outcome.reference
            if rows < wanted or wanted >= MAX_REFIT_ROWS:
                raise InputError(outcome.why)
            wanted = min(2 * wanted, MAX_REFIT_ROWS)

    def _refit(self, attempt: int, request: RefitRequest) -> list[Output]:
        wanted = [(start, end) for _, start, end in runs(request.spans, MAX_REFIT_ROWS)]
        remembered = not wanted or wanted[0][0] >= self._recent[0].offsets[0]
        columns = _rows(self._recent if remembered else self._batches(), wanted)
        outcome = train(request, self._model.reference, self._setup, columns, None)
        held = None
        if candidate := outcome.candidate:
            version = version_of(request, outcome, self._model.version.number)
            if not version.held:
                return self._go_live(version, candidate)
            held = self._number(version, candidate).number
        return self._apply(settled(attempt, outcome, held))


def _seeded(reference: Reference) -> tuple[Version, Reference]:
    return brought_version("seed", reference, None), reference


def _rows(batches: Iterable[_FileBatch], ranges: list[tuple[int, int]]) -> Columns:
    wanted = np.concatenate([np.arange(0), *(np.arange(*rows) for rows in ranges)])
    parts = []
    for batch in batches:
        first, last = wanted.searchsorted([batch.offsets[0], batch.end])
        if first < last:
            parts.append(taken(batch.columns, wanted[first:last] - batch.offsets[0]))
        if last == len(wanted):
            break
    return joined(parts)
