"""The rows of a refit: which of those read back are learned, and what joins them."""

from dataclasses import dataclass

import numpy as np

from detectors.drift.baseline import Baseline
from detectors.drift.foreign import lone_outliers
from detectors.drift.recent import Recent
from detectors.drift.sample import Sample, even_runs
from detectors.features.columns import as_list, row_count
from detectors.features.convert import convert
from detectors.features.rows import Columns
from detectors.reference import Reference

# New rows get at least this weight beside kept ones, or they would not be learned.
_LEAST_WEIGHT = 0.25
_LEAST_NEW_ROWS = 1000


@dataclass(frozen=True)
class RefitRows:
    columns: Columns  # In time order.
    times: np.ndarray | None
    recent: np.ndarray  # bool: the rows that called for the refit, which come last.

    @classmethod
    def of(
        cls,
        columns: Columns,
        times: np.ndarray | None,
        recent: float,
        skipped: list[tuple[float, float]],
    ) -> "RefitRows":
        """`recent` and `skipped` are shares of the rows, as in RefitRequest."""
        count = row_count(columns) if columns else 0
        places = (np.arange(count) + 0.5) / max(count, 1)
        learnable = np.ones(count, bool)
        for first, last in skipped:
            learnable &= (places < first) | (places > last)
        return cls(columns, times, places > 1 - recent).take(np.flatnonzero(learnable))

    def __len__(self) -> int:
        return len(self.recent)

    def take(self, index: np.ndarray) -> "RefitRows":
        columns = {
            name: column[index] if isinstance(column, np.ndarray) else [column[i] for i in index]
            for name, column in self.columns.items()
        }
        times = None if self.times is None else self.times[index]
        return RefitRows(columns, times, self.recent[index])

    def last(self, count: int) -> "RefitRows":
        return self.take(np.arange(len(self) - count, len(self)))

    def fitted_like(self, current: Reference) -> Reference:
        return current.refit(self.columns, self.times)

    def is_steady(self, current: Reference) -> bool:
        rows, _ = convert(self.columns, current.schema)
        no_scores = np.full(len(rows), np.nan)
        return Baseline.fit(rows, no_scores, self.times, np.random.default_rng(0)).sample is None

    def after(self, kept: Sample, current: Reference, length: float, rate: float) -> "RefitRows":
        """The model's own rows, then these, thinned to `length` times as many."""
        lone = lone_outliers(Recent.of(current, self.columns, None), kept.numbers, rate)
        most = max(round(len(kept.times) * max(length, _LEAST_WEIGHT)), _LEAST_NEW_ROWS)
        new = self.take(np.flatnonzero(~lone)[even_runs(int((~lone).sum()), most)])
        nulls = [None] * len(new)
        columns = {
            name: old + as_list(new.columns.get(name, nulls))
            for name, old in kept.columns(current.schema).items()
        }
        times = np.append(kept.times, np.full(len(new), np.nan) if new.times is None else new.times)
        recent = np.append(np.zeros(len(kept.times), bool), new.recent)
        return RefitRows(columns, None if np.isnan(times).all() else times, recent)
