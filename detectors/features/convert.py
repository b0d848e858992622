"""Raw columns to Rows. A value's reading depends on its field alone, never on its batch."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from detectors.features.columns import row_count
from detectors.features.labels import LabelReader, renamed
from detectors.features.limits import MAX_NUMBER
from detectors.features.numbers import floats, floats_in_a_row, lengths, read_vectors
from detectors.features.rows import Columns, Labels, Rows, Unreadable
from detectors.features.schema import Field, Schema
from detectors.features.spellings import BOOLEANS, is_null, read_label, read_list, read_number
from detectors.features.unboxing import unboxed


def convert(columns: Columns, schema: Schema) -> tuple[Rows, list[Unreadable]]:
    """Read the schema's fields. A missing column is all null, and so is an unreadable value."""
    converter = Converter(schema)
    converter.add(columns)
    return converter.finish()


class Converter:
    """`convert` for rows that come in parts. It keeps none of a part's Python objects."""

    def __init__(self, schema: Schema) -> None:
        self.rows = 0
        self._schema = schema
        self._numbers: list[np.ndarray] = []
        self._labels = [LabelReader(yes_or_no=f.kind == "boolean") for f in schema.categories]
        self._vectors: list[list[np.ndarray]] = [[] for _ in schema.vectors]
        self._unreadable: list[Unreadable] = []

    def add(self, columns: Columns) -> None:
        nulls = [None] * row_count(columns)
        self._add_numbers(columns, nulls)
        for field, reader in zip(self._schema.categories, self._labels, strict=True):
            reader.add(columns.get(field.name, nulls))
        for field, parts in zip(self._schema.vectors, self._vectors, strict=True):
            vectors, bad = read_vectors(column := columns.get(field.name, nulls), field.width)
            parts.append(vectors)
            self._note(field, ((self.rows + row, _described(column[row])) for row in bad))
        self.rows += len(nulls)

    def finish(self) -> tuple[Rows, list[Unreadable]]:
        """After at least one part."""
        schema = self._schema
        categories = list(map(self._levels, schema.categories, self._labels))
        rows = Rows(schema, _joined(self._numbers), categories, list(map(_joined, self._vectors)))
        if self._unreadable:
            place = {name: index for index, name in enumerate(schema.names)}
            self._unreadable.sort(key=lambda entry: (entry.row, place[entry.field]))
        return rows, self._unreadable

    def _add_numbers(self, columns: Columns, nulls: list[None]) -> None:
        fields = self._schema.numbers
        raw = [
            lengths(columns.get(f.name, nulls)) if f.counts_items else columns.get(f.name, nulls)
            for f in fields
        ]
        numbers = _stacked(raw, len(nulls))
        if (wrong := np.isinf(numbers)).any():
            numbers[wrong] = np.nan
            for index in np.flatnonzero(wrong.any(axis=1)):
                column, bad = columns[fields[index].name], np.flatnonzero(wrong[index]).tolist()
                self._note(fields[index], ((self.rows + r, _described(column[r])) for r in bad))
        numbers.clip(-MAX_NUMBER, MAX_NUMBER, out=numbers)
        self._numbers.append(np.add(numbers.T, 0.0, order="C"))  # Which turns -0 into 0.

    def _levels(self, field: Field, reader: LabelReader) -> Labels:
        labels = reader.labels()
        if field.kind == "category":
            if not (words := field.null_words):
                return labels
            return renamed(labels, [None if x.lower() in words else x for x in labels.levels])
        names = [BOOLEANS.get(level.lower()) for level in labels.levels]
        if wrong := [code for code, name in enumerate(names) if name is None]:
            bad = np.flatnonzero(np.isin(labels.codes, wrong)).tolist()
            self._note(field, ((row, labels.levels[labels.codes[row]]) for row in bad))
        return renamed(labels, names)

    def _note(self, field: Field, found: Iterable[tuple[int, str]]) -> None:
        self._unreadable += [
            Unreadable(row, field.name, value, _expected(field))
            for row, value in found
            if not is_null(value) and value.lower() not in field.null_words
        ]


def _stacked(columns: list, rows: int) -> np.ndarray:
    """A new float64 (columns, rows), in the terms of `floats`."""
    if set(map(type, columns)) <= {list}:
        return unboxed(floats_in_a_row(columns)).reshape(len(columns), rows)
    return np.array(list(map(floats, columns)), np.float64)


def _joined(parts: list[np.ndarray]) -> np.ndarray:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _expected(field: Field) -> str:
    if field.kind == "number":
        return "a list" if field.counts_items else "a number"
    return "true or false" if field.kind == "boolean" else f"a list of {field.width} numbers"


def _described(value: Any) -> str:
    """Short text that is safe in JSON, and holds nothing of an object's inner fields."""
    items = read_list(value)
    if items is None:
        return read_label(value) or ""
    odd = next((item for item in items if read_number(item) is None or is_null(item)), 0.0)
    holding = "" if type(odd) is float and odd == 0 else f" holding {read_label(odd) or 'null'}"
    return f"a list of {len(items)}{holding}"
