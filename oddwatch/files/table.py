"""A file as a table of columns, whatever its format."""

import os
import shutil
import sys
import tempfile
import weakref
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from detectors.errors import InputError
from detectors.features.columns import cut, row_count, taken
from detectors.features.records import fold
from detectors.features.rows import Columns
from detectors.features.schema import Schema, is_under
from detectors.features.wording import listed
from oddwatch.files.columns import bytes_per_row, compact, joined
from oddwatch.files.conventions import Conventions
from oddwatch.files.csv_source import CsvSource
from oddwatch.files.events import events_of
from oddwatch.files.jsonl_source import JsonLinesSource
from oddwatch.files.source import File, Source
from stream.monitor.sampling import runs

CHUNK_BYTES = 32 * 2**20
SAMPLE_BYTES = 400 * 2**20


class Table:
    """Numbers come as arrays, with NaN for null. Other columns come as lists of raw values."""

    def __init__(
        self, file: File, source: Source, spelled: dict[str, str], verbatim: Collection[str]
    ) -> None:
        self._file = file
        self._source = source
        self._spelled = spelled  # Our name for a column → the file's.
        self._verbatim = verbatim
        self.names = list(spelled)
        self.all_names = source.names  # As the file spells them, read or not.
        self.renamed = {name: own for name, own in spelled.items() if name != own}
        if self.renamed:
            file.notice(f"read {listed(self.renamed.values())} as {listed(self.renamed)}.")

    @cached_property
    def row_count(self) -> int:
        return self._source.count_rows()

    def require(self, schema: Schema) -> None:
        """Refuse a file that lacks a model's fields. JSON may leave out those that were null."""
        missing = [field for field in schema.fields if field.name not in self._spelled]
        if isinstance(self._source, JsonLinesSource) and len(missing) < len(schema.fields):
            missing = [field for field in missing if not field.nullable]
        if missing:
            raise self._file.error(
                f"lacks {listed([field.name for field in missing])}, which the model reads. "
                f"It has {listed(self.all_names) or 'no fields'}. "
                "Rename or add columns, or fit a model with --ignore."
            )

    def chunks(self, rows: int = 65_536) -> Iterator[Columns]:
        """Every row in order, at most `rows` at a time: fewer where rows are large."""
        waiting: list[Columns] = []
        count = size = 0
        for block in self._blocks():
            waiting.append(block)
            count += row_count(block)
            size += row_count(block) * bytes_per_row(block)
            if count + row_count(block) > rows or size > CHUNK_BYTES:
                yield from cut(joined(waiting), rows)
                waiting, count, size = [], 0, 0
        if waiting:
            yield from cut(joined(waiting), rows)

    def read(self, limit: int | None = None) -> Columns:
        """Every row, or short runs spread evenly over the file, up to `limit` and SAMPLE_BYTES."""
        blocks = self._blocks()
        if limit is not None and (first := next(self._blocks(), None)):
            limit = min(limit, SAMPLE_BYTES // bytes_per_row(first))
            if self.row_count > limit:
                spans = runs({0: (0, self.row_count)}, limit)
                wanted = np.concatenate([np.arange(start, end) for _, start, end in spans])
                blocks = _sampled(blocks, wanted)
        return joined(list(blocks)) or {name: [] for name in self.names}

    def events(self) -> Iterator[dict]:
        """Every row as an event that JSON can hold, nested if it was in the file."""
        for chunk in self.chunks(4096):
            yield from events_of(chunk, typed=self._source.typed)

    @cached_property
    def _conventions(self) -> Conventions:
        return Conventions(self._source.blocks(list(self._spelled.values())))

    def _blocks(self) -> Iterator[Columns]:
        if self.names:
            for block in self._source.blocks(list(self._spelled.values())):
                yield {name: self._column(name, block[self._spelled[name]]) for name in self.names}

    def _column(self, name: str, cells: Sequence) -> Any:
        if is_under(name, self._verbatim):
            return list(cells)
        cells = self._conventions.respelled(self._spelled[name], cells)
        return compact(cells, from_text=not self._source.typed)


def open_table(
    path: str | os.PathLike[str],
    *,
    expect: Sequence[str] = (),
    ignore: Collection[str] = (),
    only: bool = False,
    verbatim: Collection[str] = (),
) -> Table:
    """Open a CSV or JSON Lines file, plain or gzipped, or a Parquet file. "-" is standard input.

    A column named as one in `expect`, but for case and spaces, comes out under that name. With
    `only`, no other column is read. An object in `ignore` counts as one field, however many keys
    it has. Columns in `verbatim` keep the file's own spelling.
    """
    file = _open(path)
    source = _source(file, expect, ignore, only)
    spelled = _matched(source.names, expect)
    if only:
        spelled = {name: own for name, own in spelled.items() if is_under(name, expect)}
    return Table(file, source, spelled, verbatim)


def _open(path: str | os.PathLike[str]) -> File:
    name = os.fspath(path)
    try:
        if os.path.isfile(name):
            return File(Path(name), name)
        # A pipe can be read only once, so it is copied.
        with (
            nullcontext(sys.stdin.buffer) if name == "-" else open(name, "rb") as pipe,
            tempfile.NamedTemporaryFile(prefix="oddwatch-", delete=False) as copy,
        ):
            shutil.copyfileobj(pipe, copy)
    except OSError as error:
        raise InputError(
            f"Can't read {name}: {error.strerror}. Give a CSV, JSON Lines or Parquet file."
        ) from error
    file = File(Path(copy.name), "Standard input" if name == "-" else name)
    weakref.finalize(file, os.unlink, copy.name)
    return file


def _source(file: File, expect: Sequence[str], ignore: Collection[str], only: bool) -> Source:
    if file.magic == b"PAR1":
        from oddwatch.files.parquet_source import ParquetSource  # DuckDB is slow to import.

        return ParquetSource(file)
    if file.magic == b"PK\x03\x04":
        raise file.error("is a workbook or a zip archive. Save its table as CSV.")
    start = next((line.strip() for line in file.lines() if not line.isspace()), "")
    named_json = file.label.lower().removesuffix(".gz").endswith((".json", ".jsonl", ".ndjson"))
    if start and (named_json or start == "[" or start.startswith(("{", "[{"))):
        return JsonLinesSource(file, ignore, enough=expect if only else ())
    return CsvSource(file, expect)


def _matched(names: list[str], expect: Sequence[str]) -> dict[str, str]:
    lacking = {fold(name): name for name in expect if name not in names}
    return {name if name in expect else lacking.pop(fold(name), name): name for name in names}


def _sampled(blocks: Iterable[Columns], wanted: np.ndarray) -> Iterator[Columns]:
    start = 0
    for block in blocks:
        end = start + row_count(block)
        rows = wanted[np.searchsorted(wanted, start) : np.searchsorted(wanted, end)] - start
        if len(rows):
            yield taken(block, rows)
        start = end
