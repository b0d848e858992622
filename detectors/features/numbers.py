"""Raw values as numbers and vectors."""

import struct
from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from operator import iadd
from typing import Any

import msgspec
import numpy as np

from detectors.features.columns import as_list
from detectors.features.limits import MAX_VECTOR_NUMBER
from detectors.features.spellings import ALL_NULLS, is_null, read_list, read_number

# An integer too large for a float makes msgspec raise SystemError.
NOT_PLAIN = (msgspec.ValidationError, OverflowError, SystemError, UnicodeError)
_NULL_TEXTS = {case(word): None for word in ALL_NULLS for case in (str, str.upper, str.title)}


class _Plain(msgspec.Struct, array_like=True):
    """msgspec works out a Struct's types once, and those of a bare list at every call."""

    numbers: list[float | None]


def read_numbers(column: Any) -> tuple[np.ndarray, Sequence[int]]:
    """float64 (n,) with NaN for null, and the rows that hold neither a null nor a finite number."""
    numbers = np.array(floats(column), np.float64)
    bad = np.isinf(numbers).nonzero()[0]
    numbers[bad] = np.nan
    return numbers, bad.tolist()


def floats(column: Any) -> np.ndarray | list[float | None]:
    """None or NaN for null, and infinity for whatever can't be read."""
    if type(column) is not list:
        if _is_numeric(column, value_shape=()):
            return np.asarray(column)
        column = as_list(column)
    try:
        return _plain(column)
    except NOT_PLAIN:
        with suppress(*NOT_PLAIN, TypeError):  # Usually, only the nulls are in the way.
            return _plain(list(map(_NULL_TEXTS.get, column, column)))
    texts = {text: read_number(text) for text in {v for v in column if type(v) is str}}
    read = (texts[value] if type(value) is str else read_number(value) for value in column)
    return [np.inf if number is None else float(number) for number in read]


def floats_in_a_row(columns: list[list]) -> list[float | None]:
    """`floats` of one column after another. A wide stream has many short ones."""
    try:
        return _plain(reduce(iadd, columns, []))
    except NOT_PLAIN:  # Only the odd columns should pay for a closer look.
        return reduce(iadd, map(floats, columns), [])


def _plain(values: list) -> list[float | None]:
    return msgspec.convert((values,), _Plain, strict=False).numbers


def _is_numeric(column: Any, value_shape: tuple[int, ...]) -> bool:
    return (
        isinstance(column, np.ndarray)
        and column.shape[1:] == value_shape
        and column.dtype.kind in "fiu"
    )


def lengths(column: Any) -> list[float]:
    """How many items each list has, in the terms of `floats`."""
    return list(map(_length, column))


def _length(value: Any) -> float:
    if (items := read_list(value)) is not None:
        return len(items)
    return np.nan if is_null(value) else np.inf


def read_vectors(column: Any, width: int) -> tuple[np.ndarray, Sequence[int]]:
    """float32 (n, width) with a NaN row for null, and the rows that hold no such vector."""
    vectors = np.empty((len(column), width), np.float32)
    step = max(1, 2**15 // width)  # Blocks that stay in the processor's cache.
    bad = []
    for start in range(0, len(column), step):
        numbers = _matrix(column[start : start + step], width)
        if not -MAX_VECTOR_NUMBER <= numbers.min() <= numbers.max() <= MAX_VECTOR_NUMBER:
            lacking = np.flatnonzero(~np.isfinite(numbers).all(axis=1))
            numbers = numbers.clip(-MAX_VECTOR_NUMBER, MAX_VECTOR_NUMBER)
            numbers[lacking] = np.nan
            bad += [row for row in (start + lacking).tolist() if not _is_null_vector(column[row])]
        vectors[start : start + step] = numbers
    return vectors, bad


def _matrix(values: Any, width: int) -> np.ndarray:
    """float64 (n, width). A row that is not `width` numbers holds a NaN."""
    if _is_numeric(values, (width,)):
        return values.astype(np.float64, copy=False)
    pack = struct.Struct(f"{width}d").pack  # Twice as fast as NumPy, on lists.
    rows = []
    for items in map(read_list, values):
        fitting = items if items is not None and len(items) == width else [np.nan] * width
        try:
            rows.append(pack(*fitting))
        except (struct.error, OverflowError):
            rows.append(read_numbers([+x if type(x) is bool else x for x in fitting])[0].tobytes())
    return np.frombuffer(b"".join(rows)).reshape(-1, width)


def _is_null_vector(value: Any) -> bool:
    items = read_list(value)
    return is_null(value) if items is None else all(map(is_null, items))
