"""Choosing one field's kind from its reference values, or leaving the field out.

A field is left out only on evidence that its later values would be new whatever happened. When in
doubt it stays, and `why` says what to do if that is wrong.
"""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np

from detectors.errors import InputError
from detectors.features import bookkeeping
from detectors.features.columns import as_list
from detectors.features.convert import convert
from detectors.features.labels import read_labels
from detectors.features.limits import MAX_CATEGORIES, MAX_VECTOR
from detectors.features.numbers import read_numbers, read_vectors
from detectors.features.schema import Field, Kind, Schema
from detectors.features.spellings import (
    DOUBTFUL_NULLS,
    OBJECT,
    is_code,
    is_null,
    number_in,
    read_list,
    read_number,
)
from detectors.features.times import looks_like_time
from detectors.features.wording import listed, shown

MOST = 0.95  # The share of a field's values that decides its kind.
FEW_LEVELS = 100
_SAMPLE = 100_000
_PROBE = 500
_CLOCK = re.compile(r"\d\d?:\d\d:\d\d")

Choice = Field | str  # A field to watch, or why it is left out.


def _sample(column: Any, size: int) -> Any:
    if len(column) <= size:
        return column
    rows = np.sort(np.random.default_rng(0).choice(len(column), size, replace=False))
    return column[rows] if isinstance(column, np.ndarray) else [column[row] for row in rows]


def choose_field(name: str, column: Any, kind: Kind | None) -> Choice:
    """`kind` is the user's choice, if there is one. Values are in arrival order."""
    column = _sample(column, _SAMPLE)
    choice = _asked(name, column, kind) if kind else _choose(name, column)
    if isinstance(choice, str):
        return choice
    if isinstance(column, np.ndarray):
        nullable = column.dtype.kind == "f" and bool(np.isnan(column).any())
    else:
        nullable = type(None) in map(type, column)
    return msgspec.structs.replace(choice, nullable=nullable)


def _choose(name: str, column: Any) -> Choice:
    if isinstance(column, np.ndarray) and column.dtype.kind == "M":
        return "a timestamp"
    if lists := _lists(column):
        return _choose_for_lists(name, column, lists)
    probe = _sample(column, _PROBE)
    numbers, bad = read_numbers(probe)
    if not bad or not np.isnan(numbers).all():  # Else it is plainly text.
        numbers, bad = read_numbers(column)
    numbers = numbers[~np.isnan(numbers)]
    if not len(numbers) and not bad:
        return _category(name, Counter(), "always null so far; any value will be new")
    if len(numbers) and not bad and not _has_codes(column):
        return _choose_for_numbers(name, numbers)
    counts = _level_counts(column)
    _refuse_ambiguous_numbers(name, counts)
    words = _null_words(counts, numbers)
    strays = len(bad) - sum(counts[word] for word in words)
    mostly_numbers = strays <= max(1, (1 - MOST) * len(numbers)) < len(numbers)
    if mostly_numbers and not _has_codes(column) and (words or not _common_words(counts)):
        return _choose_for_numbers(name, numbers, words)
    return bookkeeping.why_calendar(name, read_labels(column).codes) or _choose_for_text(
        name, counts
    )


def _refuse_ambiguous_numbers(name: str, counts: Counter[str]) -> None:
    unread = [level for level in counts if read_number(level) is None]
    ambiguous = [level for level in unread if "," in level and number_in(level, ",") is not None]
    if (
        len(ambiguous) > len(unread) / 2
        and sum(map(counts.__getitem__, ambiguous)) > counts.total() / 20
    ):
        raise InputError(
            f"{shown(name)} holds {shown(ambiguous[0])}, and nothing shows whether the comma marks "
            "thousands or decimals. Write its numbers without commas, or --ignore it."
        )


def _lists(column: Any) -> list:
    """A sample of the column's lists, if lists are what it mostly holds."""
    if isinstance(column, np.ndarray):
        if column.ndim == 1 and column.dtype.kind != "O":
            return []
    else:
        column = [value for value in column if value is not None]
    present = [value for value in _sample(column, _PROBE) if not is_null(value)]
    lists = [items for items in map(read_list, present) if items is not None]
    return lists if len(lists) >= MOST * len(present) else []


def _level_counts(column: Any) -> Counter[str]:
    labels = read_labels(column)
    counts = np.bincount(labels.codes[labels.codes >= 0], minlength=len(labels.levels))
    return Counter(dict(zip(labels.levels, counts.tolist(), strict=True)))


def _has_codes(column: Any) -> bool:
    """Whether there are digits with leading zeros, as in postcodes, and not as in "07" hours."""
    if isinstance(column, np.ndarray) and column.dtype.kind in "fiu":
        return False
    texts = [value for value in as_list(column) if isinstance(value, str)]
    codes = sum(len(text) > 2 and text.isdigit() and is_code(text) for text in texts)
    return codes > len(column) / 200


def _common_words(counts: Counter[str]) -> list[str]:
    common = max(5, counts.total() / 100)
    return [level for level, n in counts.items() if n >= common and read_number(level) is None]


def _null_words(counts: Counter[str], numbers: np.ndarray) -> list[str]:
    """A word or two that recur among many numbers, such as "unknown", stand for null."""
    words = _common_words(counts)
    return words if len(words) <= 3 and len(np.unique(numbers)) > 20 else []


def _choose_for_numbers(name: str, numbers: np.ndarray, null_words: Iterable[str] = ()) -> Choice:
    if why := bookkeeping.why_not_signal(name, numbers):
        return why
    levels = len(np.unique(numbers))
    if bookkeeping.is_whole(numbers) and bookkeeping.is_named_as_id(name):
        if levels > FEW_LEVELS or levels > len(numbers) / 2:
            return f"an id: named as one, with {levels:,} different values"
        return _category(name, Counter(), f"named as an id, but has only {levels:,} values")
    why = f"from {numbers.min():.6g} to {numbers.max():.6g}"
    if levels == 1:
        why = f"always {numbers[0]:.6g} so far"
    elif levels > 20 and (np.diff(numbers) >= 0).all():
        why += "; it never falls, so --ignore it if it is a running total"
    if null_words:
        why += f"; {listed(list(null_words))} read as null"
    return Field(name, "number", why, null_words=tuple(word.lower() for word in null_words))


def _choose_for_text(name: str, counts: Counter[str]) -> Choice:
    total, levels = counts.total(), len(counts)
    if counts["true"] + counts["false"] >= total - sum(counts[w] for w in counts if is_null(w)):
        return Field(name, "boolean", "true or false")
    examples = _sample(list(counts), 200)
    if sum(map(looks_like_time, examples)) >= 0.9 * len(examples):
        return "a timestamp"
    if levels > FEW_LEVELS and all(map(_CLOCK.match, examples)):
        return "a time of day"
    # The share of values seen once estimates how often a later value is new (Good, 1953).
    new = sum(n == 1 for n in counts.values()) / total
    if total >= 20 and new > 0.2 and np.mean([len(text.split()) for text in examples]) >= 4:
        return f"free text: {levels:,} different values in {total:,} rows"
    if total >= 20 and new > 0.5:
        return f"an id or free text: {levels:,} different values in {total:,} rows"
    if bookkeeping.is_named_as_id(name) and (levels > FEW_LEVELS or new > 0.5):
        return f"an id: named as one, with {levels:,} different values"
    if levels > MAX_CATEGORIES:
        return f"{levels:,} different values, and a category may have {MAX_CATEGORIES:,}"
    if OBJECT in counts:
        return _category(name, counts, "an object in some rows; its fields are read apart")
    return _category(
        name, counts, f"{levels:,} different values" if levels > 1 else "one value so far"
    )


def _category(name: str, counts: Counter[str], why: str) -> Field:
    """Among codes in capitals, "NA" is one more. So is "none", wherever the reference has it."""
    spelled = {level.lower() for level in counts}
    others = [level for level in counts if level.lower() not in DOUBTFUL_NULLS]
    levels = spelled & {"none"}
    if "NA" in counts and others and all(level.isupper() and len(level) <= 5 for level in others):
        levels.add("na")
    return Field(name, "category", why, null_words=tuple(sorted(DOUBTFUL_NULLS - levels)))


def _choose_for_lists(name: str, column: Any, lists: list) -> Choice:
    width = _vector_width(lists)
    if width > MAX_VECTOR:
        raise _too_wide(name, width)
    if width:
        return Field(name, "vector", f"lists of {width:,} numbers", width)
    if all(isinstance(item, str) for items in lists for item in items):
        counts = _level_counts(column)
        if len(counts) <= min(FEW_LEVELS, counts.total() / 10):
            return _category(name, counts, f"lists of tags, in {len(counts):,} combinations")
    return Field(name, "number", "lists: the number of items is watched", counts_items=True)


def _vector_width(lists: list) -> int:
    """The length that most of the lists have, if they hold numbers. Else 0."""
    filled = [items for items in lists if len(items)]
    if not filled:
        return 0
    width = Counter(map(len, filled)).most_common(1)[0][0]
    return width if len(read_vectors(filled, width)[1]) <= (1 - MOST) * len(filled) else 0


def _too_wide(name: str, width: int) -> InputError:
    return InputError(
        f"{shown(name)} holds vectors of {width:,} numbers, and the limit is {MAX_VECTOR:,}. "
        "Shorten them, or leave the field out with --ignore."
    )


def _asked(name: str, column: Any, kind: Kind) -> Field:
    """The field as --type asks, unless its values can't be read that way."""
    why, lists = "as asked", _lists(column)
    if kind == "category":
        return _category(name, _level_counts(column), why)
    if kind == "vector":
        width = _vector_width(lists)
        if width > MAX_VECTOR:
            raise _too_wide(name, width)
        if not width:
            raise _not_of_kind(name, kind, "does not hold lists of numbers, all of one length")
        return Field(name, kind, why, width)
    field = Field(name, kind, why, counts_items=kind == "number" and bool(lists))
    unreadable = convert({name: column}, Schema((field,)))[1]
    if len(unreadable) > len(column) / 2:
        raise _not_of_kind(name, kind, f"mostly holds values such as {shown(unreadable[0].value)}")
    return field


def _not_of_kind(name: str, kind: Kind, cause: str) -> InputError:
    return InputError(f"--type makes {shown(name)} a {kind}, but it {cause}. Choose another type.")
