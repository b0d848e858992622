"""Holding a file's columns in little memory, without changing how any value is read."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from detectors.features.columns import as_list
from detectors.features.numbers import NOT_PLAIN
from detectors.features.rows import Columns
from detectors.features.spellings import EXACT_INTEGERS

_Floats = list[float | None]


def compact(cells: Sequence, *, from_text: bool) -> np.ndarray | list:
    """An array if every cell is null or a number as JSON spells it, and none loses a digit."""
    if from_text and "" in cells:
        cells = [cell or None for cell in cells]
    with suppress(*NOT_PLAIN):
        whole = msgspec.convert(cells, list[int], strict=not from_text)
        return np.fromiter(whole, np.int64, len(cells))
    with suppress(*NOT_PLAIN):
        numbers = np.fromiter(msgspec.convert(cells, _Floats, strict=not from_text), np.float64)
        if not (np.abs(numbers) >= EXACT_INTEGERS).any():
            return numbers
    return list(cells)


def joined(blocks: list[Columns]) -> Columns:
    return (
        {name: _joined([block[name] for block in blocks]) for name in blocks[0]} if blocks else {}
    )


def _joined(parts: list) -> np.ndarray | list:
    if all(isinstance(part, np.ndarray) for part in parts):
        column = np.concatenate(parts)
        widened = column.dtype.kind == "f" and any(part.dtype.kind == "i" for part in parts)
        if not widened or not (np.abs(column) >= EXACT_INTEGERS).any():
            return column
    return list(chain.from_iterable(map(as_list, parts)))


def bytes_per_row(columns: Columns) -> int:
    """An estimate, from a few rows."""
    total = 0
    for column in columns.values():
        some = [] if isinstance(column, np.ndarray) else column[:: len(column) // 4 + 1]
        total += 8 + sum(map(_size, some)) // max(1, len(some))
    return total


def _size(value: Any) -> int:
    return sys.getsizeof(value) + (32 * len(value) if isinstance(value, list | dict) else 0)
