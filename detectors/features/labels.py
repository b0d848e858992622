"""Raw values as the levels of a category."""

from functools import lru_cache
from typing import Any

import numpy as np

from detectors.features.columns import as_list
from detectors.features.limits import MAX_LABEL_CHARS
from detectors.features.rows import Labels
from detectors.features.spellings import read_label, read_list


class LabelReader(dict[Any, int]):
    """Reads one field, a part at a time. As a dict, it gives each raw value its level's code."""

    __slots__ = ("_levels", "_parts", "_types", "_yes_or_no")

    def __init__(self, *, yes_or_no: bool = False) -> None:
        """With `yes_or_no`, True and 1 may share a level, and so may False and 0."""
        self._yes_or_no = yes_or_no
        self._levels: dict[str, int] = {}
        self._parts: list[np.ndarray] = []
        self._types: set[type] = set()

    def add(self, column: Any) -> None:
        values = as_list(column)
        try:
            codes = np.fromiter(map(self.__getitem__, values), np.int32, len(values))
        except TypeError:  # Lists and objects are not hashable.
            codes = None
        # As keys, True is 1 and False is 0. As levels they differ.
        if not self._yes_or_no and (0 in self or 1 in self):
            self._types.update(map(type, values))
        if codes is None or (self._types and _mixes_booleans_and_numbers(self._types)):
            codes = np.fromiter(map(self._code, values), np.int32, len(values))
        self._parts.append(codes)

    def labels(self) -> Labels:
        parts = self._parts
        return Labels(parts[0] if len(parts) == 1 else np.concatenate(parts), list(self._levels))

    def __missing__(self, value: Any) -> int:
        code = self[value] = self._code(value)
        return code

    def _code(self, value: Any) -> int:
        short = type(value) is bool or (type(value) is str and len(value) <= MAX_LABEL_CHARS)
        level = _remembered_label(value) if short else _label(value)
        return -1 if level is None else self._levels.setdefault(level, len(self._levels))


def read_labels(column: Any) -> Labels:
    reader = LabelReader()
    reader.add(column)
    return reader.labels()


def renamed(labels: Labels, names: list[str | None]) -> Labels:
    """Give each level a new name. Equal names merge, and None makes a level null."""
    if None not in names and len(set(names)) == len(names):
        return Labels(labels.codes, names)  # type: ignore[arg-type]
    levels: dict[str, int] = {}
    new = [-1 if name is None else levels.setdefault(name, len(levels)) for name in names]
    return Labels(np.array([*new, -1], np.int32).take(labels.codes), list(levels))


def _label(value: Any) -> str | None:
    items = read_list(value)
    return read_label(value if items is None else items)


_remembered_label = lru_cache(maxsize=4096, typed=True)(_label)
_BOOLEANS, _NEVER_NUMBERS = {bool, np.bool_}, {bool, np.bool_, str, type(None)}


def _mixes_booleans_and_numbers(types: set[type]) -> bool:
    return not types <= _NEVER_NUMBERS and not types.isdisjoint(_BOOLEANS)
