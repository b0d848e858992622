"""Scoring a file, chunk by chunk, into lines of CSV."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np

from detectors.features.columns import as_list
from detectors.features.schema import is_under
from detectors.features.spellings import EXACT_INTEGERS
from detectors.features.wording import require_fields
from detectors.reference import Reference, Scores
from oddwatch.files import open_table
from oddwatch.files.cells import csv_cell
from oddwatch.files.source import counted

RESULT_COLUMNS = ("score", "p_value", "novel", "reasons")
_CHUNK_ROWS = 16_384


class FileScorer:
    def __init__(
        self, reference: Reference, path: str, keep: Sequence[str], rate: float | None
    ) -> None:
        schema = reference.schema
        self._reference = reference
        self._rate = reference.recipe.false_alarm_rate if rate is None else rate
        reference.check_rate(self._rate)
        self._table = open_table(
            path,
            expect=[*schema.names, *keep],
            ignore=[name for name in schema.ignored if name not in keep],
            only=True,
            verbatim=[name for name in keep if not any(is_under(f, [name]) for f in schema.names)],
        )
        self._table.require(schema)
        if not all(any(is_under(name, [kept]) for name in self._table.names) for kept in keep):
            require_fields(keep, self._table.all_names, "--keep", objects=True)
        self._kept = list(
            dict.fromkeys(n for kept in keep for n in self._table.names if is_under(n, [kept]))
        )
        self._rows = self._novel = self._unreadable = 0

    def header(self) -> str:
        kept = [f"input.{name}" if name in RESULT_COLUMNS else name for name in self._kept]
        return ",".join([*RESULT_COLUMNS, *map(csv_cell, kept)]) + "\n"

    def lines(self) -> Iterator[list[str]]:
        names = self._reference.schema.names
        for chunk in self._table.chunks(_CHUNK_ROWS):
            size = len(next(iter(chunk.values())))
            columns = {name: chunk[name] if name in chunk else [None] * size for name in names}
            scores = self._reference.score(columns, false_alarm_rate=self._rate)
            self._rows += len(scores)
            self._novel += int(scores.novel.sum())
            self._unreadable += scores.unreadable
            kept = [list(map(_kept_cell, as_list(chunk[name]))) for name in self._kept]
            yield list(map(",".join, zip(*_result_cells(scores), *kept, strict=True)))

    def summary(self) -> str:
        text = f"Scored {counted(self._rows, 'row')}: {self._novel:,} novel"
        if self._rows:
            text += (
                f" ({self._novel / self._rows:.2%}; ordinary rows would give {100 * self._rate:g}%)"
            )
        if self._unreadable:
            text += (
                f".\n{counted(self._unreadable, 'row')} had a value that could not be read. "
                "Such a row is flagged, with that value as its first reason"
            )
        return text + "."


def _result_cells(scores: Scores) -> list[list[str]]:
    verdicts = ["0,"] * len(scores)
    for row in scores.novel.nonzero()[0].tolist():
        verdicts[row] = "1," + csv_cell("; ".join(map(str, scores.reasons[row])))
    return [_number_cells(scores.score), _number_cells(scores.p_value), verdicts]


def _number_cells(numbers: np.ndarray) -> list[str]:
    """The shortest text that reads back as the same number, several times faster than `repr`."""
    return msgspec.json.encode(numbers.tolist())[1:-1].decode().split(",")


def _kept_cell(value: Any) -> str:
    if isinstance(value, str):
        return csv_cell(value)
    if isinstance(value, float) and value.is_integer() and abs(value) < EXACT_INTEGERS:
        value = int(value)  # A column of whole numbers is held as floats once it has a null.
    text = repr(value) if type(value) is int else json.dumps(value, ensure_ascii=False)
    return "" if text in ("null", "NaN") else csv_cell(text)
