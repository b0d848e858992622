"""Counting and picking the rows of raw columns."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from detectors.features.rows import Columns


def row_count(columns: Columns) -> int:
    return len(next(iter(columns.values()), ()))


def as_list(column: Any) -> list:
    """A column's values as Python objects."""
    if not isinstance(column, np.ndarray):
        return column if type(column) is list else list(column)
    return (column.astype(str) if column.dtype.kind == "M" else column).tolist()


def taken(columns: Columns, rows: np.ndarray) -> Columns:
    plain = rows.tolist()
    return {
        name: column[rows] if isinstance(column, np.ndarray) else [column[row] for row in plain]
        for name, column in columns.items()
    }


def cut(columns: Columns, rows: int) -> Iterator[Columns]:
    for start in range(0, row_count(columns), rows):
        yield {name: column[start : start + rows] for name, column in columns.items()}
