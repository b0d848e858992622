"""The review sheet: a CSV file that goes to a spreadsheet, and comes back with labels."""

import math
import os
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from detectors.atomic import replacing
from detectors.errors import InputError
from detectors.evaluation.review import Review
from detectors.features.columns import as_list, row_count, taken
from detectors.features.records import fold
from detectors.features.rows import Columns
from detectors.features.spellings import is_null, read_label, read_list, read_number
from detectors.features.wording import listed, shown
from oddwatch.files import open_table
from oddwatch.files.cells import csv_cell, inert
from oddwatch.reports.page import Path, shortened

BEFORE, AFTER = ["row", "label", "votes", "reasons"], ["copies", "flagged_by", "nearly_flagged_by"]
_OWN = {fold(name) for name in BEFORE + AFTER}
_GROUPED = re.compile(r"\d{1,3}([.,' \xa0\u202f]\d{3})+")
_CELL_LIMIT = 500


def write_sheet(path: Path, review: Review, columns: Columns, keep: Sequence[str]) -> None:
    names = list(dict.fromkeys([*keep, *review.fields]))
    events = taken(
        {name: columns[name] for name in names}, np.array([r.row for r in review.records])
    )
    lines: list[Sequence[Any]] = [[*BEFORE, *map(_header, names), *AFTER]]
    for record, *values in zip(review.records, *map(as_list, events.values()), strict=True):
        why = [record.row, None, len(record.flagged_by), " | ".join(record.reasons)]
        who = [" | ".join(record.flagged_by), " | ".join(record.nearly_flagged_by)]
        lines.append([*why, *map(_text, values), record.copies, *who])
    text = "".join(
        ",".join("" if cell is None else csv_cell(str(cell)) for cell in line) + "\r\n"
        for line in lines
    )
    with replacing(path) as file:
        file.write(text.encode("utf-8-sig"))  # Without the mark, Excel assumes a local encoding.


def check_unlabelled(path: Path) -> None:
    """A person's labels are the one output that can't be made again."""
    if not os.path.isfile(path):
        return
    try:
        sheet = open_table(path, expect=["row", "label"], only=True).read()
    except InputError:  # Whatever it is, it is no sheet.
        return
    if not all(map(is_null, as_list(sheet.get("label", [])))):
        raise InputError(f"{os.fspath(path)} holds labels. Move it, or give another path.")


def read_sheet(path: Path, columns: Columns) -> tuple[np.ndarray, list]:
    """The row numbers and their label cells. It may have been sorted, trimmed or added to."""
    name, headers = os.fspath(path), {_header(field): field for field in columns}
    table = open_table(path, expect=["row", "label", *map(inert, headers)], verbatim=["row"])
    if lacking := [header for header in ("row", "label") if header not in table.names]:
        raise InputError(
            f"{name} has no column {listed(lacking)}. Give --labels a sheet from `oddwatch "
            "review`, or name a field of the data with --label."
        )
    sheet = table.read()
    # A line with no label is of no use, whatever it holds: a total or a remark, say.
    sheet = taken(sheet, np.flatnonzero([not is_null(cell) for cell in as_list(sheet["label"])]))
    rows = np.array([_row_number(cell, name, row_count(columns)) for cell in sheet["row"]], int)
    shared = {field: sheet[inert(h)] for h, field in headers.items() if inert(h) in sheet}
    _check_same_data(name, shared, taken({field: columns[field] for field in shared}, rows))
    return rows, as_list(sheet["label"])


def _header(field: str) -> str:
    return f"event.{field}" if fold(field) in _OWN else field


def _text(value: Any) -> str | None:
    if (items := read_list(value)) is not None and len(items) > 8:
        return f"a list of {len(items):,}"
    if isinstance(value, str):
        return shortened(value, _CELL_LIMIT)
    return read_label(value)


def _row_number(cell: Any, sheet: str, rows: int) -> int:
    text = str(cell).strip()
    number = read_number(re.sub(r"\D", "", text) if _GROUPED.fullmatch(text) else text)
    if number is None or not number.is_integer() or not 0 <= number < rows:
        raise InputError(
            f"{sheet} has a label for row {shown(cell or '')}, and the data has rows 0 to "
            f"{rows - 1:,}. Leave the column `row` as it was, and give the data that was reviewed."
        )
    return int(number)


def _check_same_data(sheet: str, cells: Columns, data: Columns) -> None:
    """Spreadsheets round numbers and rewrite what looks like a date, so most is enough."""
    agrees = {}
    for field in cells:
        values = [_text(value) for value in as_list(data[field])]
        if len(set(values)) > 1:  # A constant would agree with any rows.
            same = list(map(_is_same, as_list(cells[field]), values))
            agrees[field] = np.mean(same) >= 0.9
    differ = [field for field in agrees if not agrees[field]]
    if len(differ) > len(agrees) / 2:
        raise InputError(
            f"{sheet} does not match the data: its rows differ in {listed(differ)}. Give the data "
            "that was reviewed, in the same order, or run `oddwatch review` again."
        )


def _is_same(cell: Any, text: str | None) -> bool:
    if is_null(cell) or is_null(text):
        return is_null(cell) and is_null(text)
    number, wanted = read_number(cell), read_number(text)
    if number is not None and wanted is not None:
        return math.isclose(number, wanted, rel_tol=1e-3, abs_tol=0.00501)
    spellings = (text, inert(str(text)))
    return fold(str(read_label(cell))) in {fold(str(read_label(each))) for each in spellings}
