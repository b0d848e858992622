"""The data that a tool examines, with the user's settings."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from detectors.errors import InputError
from detectors.features.columns import row_count
from detectors.features.convert import convert
from detectors.features.infer import infer_schema
from detectors.features.rows import Columns, Rows
from detectors.features.schema import Schema
from detectors.features.times import check_times, to_seconds
from detectors.features.wording import require_fields
from detectors.novelty.catalog import plan
from detectors.recipe import Recipe
from detectors.reference import Reference

# Takes a description and a number of steps, if known. It yields what to call after each.
Progress = Callable[[str, int | None], AbstractContextManager[Callable[[], Any]]]


@contextmanager
def silently(description: str, steps: int | None) -> Iterator[Callable[[], None]]:
    yield lambda: None


@dataclass(frozen=True)
class Study:
    columns: Columns
    recipe: Recipe
    progress: Progress = silently

    def __post_init__(self) -> None:
        plan(self.recipe)  # A wrong detector or parameter is refused before any work.

    def __len__(self) -> int:
        return row_count(self.columns)

    def require_rows(self, needed: int, tool: str) -> None:
        if len(self) < needed:
            raise InputError(f"The data has {len(self):,} rows; give {tool} at least {needed:,}.")

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.recipe.seed)

    @cached_property
    def times(self) -> np.ndarray | None:
        name = self.recipe.time
        if name is None:
            return None
        require_fields([name], self.columns.keys(), "--time")
        check_times(name, self.columns[name])
        return to_seconds(self.columns[name])

    @cached_property
    def rows(self) -> Rows:
        return self.rows_as(self.schema())

    def schema(self, index: np.ndarray | None = None) -> Schema:
        """The fields and types that some rows suggest, or that all do."""
        columns, recipe = self.columns if index is None else self.take(index), self.recipe
        return infer_schema(columns, time=recipe.time, ignore=recipe.ignore, types=recipe.types)

    def rows_as(self, schema: Schema) -> Rows:
        return convert(self.columns, schema)[0]

    def take(self, index: np.ndarray) -> Columns:
        places = index.tolist()
        return {
            name: column[index] if isinstance(column, np.ndarray) else [column[i] for i in places]
            for name, column in self.columns.items()
        }

    def variant(self, **changes: Any) -> Recipe:
        return msgspec.structs.replace(self.recipe, **changes)

    def fit(self, index: np.ndarray, recipe: Recipe) -> Reference:
        with self.progress(f"Fitting the chosen model on {len(index):,} rows", None):
            return Reference.fit(self.take(index), **msgspec.structs.asdict(recipe))


def twins(rows: Rows) -> np.ndarray:
    """For each row, the first row that has the same value in every field."""
    blocks = [rows.numbers, *(labels.codes[:, None] for labels in rows.categories), *rows.vectors]
    cells = np.hstack([np.ascontiguousarray(block).view(np.uint8) for block in blocks])
    whole = cells.view(f"V{cells.shape[1]}").ravel()
    _, first, group = np.unique(whole, return_index=True, return_inverse=True)
    return first[group]


def distinct(rows: Rows) -> np.ndarray:
    return np.flatnonzero(twins(rows) == np.arange(len(rows)))
