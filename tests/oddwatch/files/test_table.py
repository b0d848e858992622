import gzip
import json
import re
from datetime import datetime

import duckdb
import msgspec
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from detectors.errors import InputError
from detectors.features.columns import as_list, row_count
from detectors.features.infer import infer_schema
from detectors.features.records import columns_of
from detectors.features.schema import Field, Schema
from detectors.features.times import to_seconds
from oddwatch.files import open_table
from oddwatch.files.columns import joined
from tests.support.orders import csv_text, orders, reading

ORDERS = orders()
COLUMNS = columns_of(ORDERS)
SCHEMA = infer_schema(COLUMNS, time="time")
CLEAN = csv_text(ORDERS)
HEADER, BODY = CLEAN.split("\n", 1)


def respelled(spell, names=("amount", "weight", "items"), **dialect):
    return csv_text([o | {name: spell(o[name]) for name in names} for o in ORDERS], **dialect)


def dated(form):
    return respelled(lambda time: datetime.fromisoformat(time).strftime(form), ["time"])


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def written(folder, content, name="orders.csv"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def values(table):
    return {name: as_list(column) for name, column in table.read().items()}


def sent(table):
    return [msgspec.json.decode(msgspec.json.encode(event)) for event in table.events()]


SWAP = str.maketrans(",.", ".,")
ORDINARY = {
    "clean": CLEAN,
    "decimal commas": respelled(lambda x: str(x).replace(".", ","), delimiter=";"),
    "quoted decimal commas": respelled(lambda x: str(x).replace(".", ",")),
    "thousands commas": respelled(lambda x: f"{x:,}"),
    "thousands points": respelled(lambda x: f"{x:,}".translate(SWAP), delimiter=";"),
    "tabs": csv_text(ORDERS, delimiter="\t"),
    "pipes": csv_text(ORDERS, delimiter="|"),
    "all quoted": csv_text(ORDERS, quoting=1),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": csv_text(ORDERS, lineterminator="\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 40),
    "title": "Orders, first quarter\n\n" + CLEAN,
    "title padded with commas": "Orders,,,,,,,\n,,,,,,,\n" + CLEAN,
    "empty rows": f"{HEADER}\n\n  \n{BODY},,,,,,,\n\n",
    "header case and spaces": f"{HEADER.upper().replace(',', ' , ')}\n{BODY}",
    "column order": csv_text([dict(reversed(order.items())) for order in ORDERS]),
    "separator at each line's end": CLEAN.replace("\n", ",\n"),
    "short rows": CLEAN.replace(",\n", "\n"),
    "nulls as NA": CLEAN.replace(",\n", ",NA\n"),
    "nulls as NULL": CLEAN.replace(",\n", ",NULL\n"),
    "day first": dated("%d/%m/%Y %H:%M"),
    "month first": dated("%m/%d/%y %I:%M %p"),
    "dates with dots": dated("%d.%m.%Y %H:%M:%S"),
    "gzip": gzip.compress(CLEAN.encode()),
    "JSON Lines": json_lines(ORDERS),
    "JSON Lines with NaN": json_lines(ORDERS).replace("null", "NaN"),
    "JSON Lines, gzipped, marked": gzip.compress(f"\ufeff{json_lines(ORDERS)}\n".encode()),
}


@pytest.mark.parametrize("case", ORDINARY)
def test_an_ordinary_file_and_its_events_give_the_clean_result(tmp_path, case):
    table = open_table(written(tmp_path, ORDINARY[case]), expect=list(COLUMNS))
    assert table.row_count == len(ORDERS)
    for columns in (table.read(), columns_of(sent(table))):
        kinds = {(field.name, field.kind) for field in infer_schema(columns, time="time").fields}
        assert kinds == {(field.name, field.kind) for field in SCHEMA.fields}
        assert reading(columns, SCHEMA) == reading(COLUMNS, SCHEMA)
        assert (to_seconds(columns["time"]) == to_seconds(COLUMNS["time"])).all()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x\n1,5\n2,25\n", {"x": [1.5, 2.25]}),
        ("x\nred\nblue\n", {"x": ["red", "blue"]}),
        ("a;b\n1,5;2\n3,5;4\n", {"a": [1.5, 3.5], "b": [2, 4]}),
        ("a,b\n1,x;y\n2,x;z\n", {"a": [1, 2], "b": ["x;y", "x;z"]}),
        ("Made by,me\n\na,b\n1,2\n", {"a": [1], "b": [2]}),
        ("Title,\na,b\n1,2\n", {"a": [1], "b": [2]}),
        ("a,b\nx,y\n\nz,w\n", {"a": ["x", "z"], "b": ["y", "w"]}),
        ("a,b,c\n1,x\n2,y\n", {"a": [1, 2], "b": ["x", "y"], "c": [None, None]}),
        (",a\n0,5\n1,6\n", {"column1": [0, 1], "a": [5, 6]}),
        ("a,,c\n1,2,3\n4,5,6\n", {"a": [1, 4], "column2": [2, 5], "c": [3, 6]}),
        ("0,1\n5.5,6\n", {"0": [5.5], "1": [6]}),
        ('a,b\n"x\n\ny",1\n', {"a": ["x\n\ny"], "b": [1]}),
        ("a,b\n", {"a": [], "b": []}),
        ("id,b\n9007199254740993,1\n,2\n", {"id": ["9007199254740993", None], "b": [1, 2]}),
        ("zip,b\n02134,1\n10001,2\n", {"zip": ["02134", "10001"], "b": [1, 2]}),
    ],
)
def test_small_and_odd_layouts(tmp_path, text, expected):
    found = values(open_table(written(tmp_path, text)))
    assert {n: [None if x != x else x for x in column] for n, column in found.items()} == expected


def test_what_shows_only_far_down_a_file_counts_for_all_of_it(tmp_path):
    text = "whole;amount;day\n" + "1;1,234;01/02/2024\n" * 30_000 + "0.5;1,5;13/02/2024\n"
    columns = open_table(written(tmp_path, text)).read()
    assert columns["whole"][-1] == 0.5
    assert columns["amount"][0] == 1.234
    assert columns["day"][0].startswith("2024-02-01")


def test_a_json_field_that_first_appears_far_down_is_found(tmp_path):
    table = open_table(written(tmp_path, '{"a": 1}\n' * 5000 + '{"b": {"c": "x"}}\n'))
    assert table.names == ["a", "b.c"]
    assert sent(table)[-1] == {"a": None, "b": {"c": "x"}}


def test_lone_surrogates_and_deep_lists_can_still_be_sent(tmp_path):
    text = '{"a": "\\ud800", "b": [{"\\ud800": NaN}], "c": ' + "[" * 600 + "]" * 600 + "}"
    (event,) = sent(open_table(written(tmp_path, text)))
    assert (event["a"], event["b"]) == ("\\ud800", [{"\\ud800": None}])


def test_what_is_skipped_or_filled_is_said_once(tmp_path, caplog):
    table = open_table(written(tmp_path, "Title\na,b,c\n1,2,3\n\n,,\n4,5,6\n7\nTotal,7,9\n"))
    assert table.row_count == row_count(table.read()) == 4
    assert [message.partition(": ")[2] for message in caplog.messages] == [
        "skipped 1 line above the header.",
        "skipped 2 empty rows.",
        "1 short row: the missing cells are read as null.",
        "the last row starts with 'Total'. Remove it if it is a sum.",
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("1.5,DE\n2.5,FR\n", "has no header"),
        ("a,a\n1,2\n", "several columns named 'a'"),
        ("a,b\n1,2\n3,4\n5,6,7\n", "3 cells in row 3"),
        ('a,b\n1,"2\n3,4\n', "stray quote on or above line 3"),
        ("a,b\n1,é\n".encode("cp1252"), "not UTF-8"),
        (gzip.compress(CLEAN.encode())[:-100], "damaged gzip"),
        (b"PAR1 and no more", "damaged Parquet"),
        (b"PK\x03\x04", "Save its table as CSV"),
        ('{"a": 1}\n{"a": \n', "at line 2"),
        ('{"a": 1}\n[1]\n', "not an object"),
        ('{"a": 1}\n{"b": NaN,}\n', "at line 2"),
        ('[{"a": 1}]', "one JSON document"),
    ],
    ids=lambda value: value if isinstance(value, str) and " " in value else "",
)
def test_a_broken_file_is_refused_with_its_cause(tmp_path, content, message):
    path = written(tmp_path, content)
    with pytest.raises(InputError, match=f"^{re.escape(str(path))} .*{message}"):
        open_table(path).read()


def test_parquet_gives_the_clean_result_whatever_its_path(tmp_path):
    (tmp_path / "day=1").mkdir()
    path = tmp_path / "day=1" / "it's [a].bin"
    frame = pl.DataFrame(ORDERS).cast({"amount": pl.Decimal(10, 2)})
    frame.with_columns(pl.col("time").str.to_datetime(time_zone="UTC")).write_parquet(path)
    table = open_table(path)
    assert (table.names, table.row_count) == (list(COLUMNS), len(ORDERS))
    assert reading(table.read(), SCHEMA) == reading(COLUMNS, SCHEMA)
    assert (to_seconds(table.read()["time"]) == to_seconds(COLUMNS["time"])).all()


def test_parquets_nested_types_become_events(tmp_path):
    row = """{'a"': {'b': 1}} s, [1.5, 2]::FLOAT[2] v, DATE '2024-02-01' d, MAP {'k': 1} m"""
    duckdb.sql(f"SELECT {row}").write_parquet(str(tmp_path / "t"))
    expected = {"s": {'a"': {"b": 1}}, "v": [1.5, 2], "d": "2024-02-01", "m": {}}
    assert sent(open_table(tmp_path / "t")) == [expected]


def test_chunks_hold_every_row_and_a_sample_spans_the_file(tmp_path):
    table = open_table(written(tmp_path, "n\n" + "".join(f"{row}\n" for row in range(10_000))))
    for size in (700, 3000):
        chunks = [chunk["n"] for chunk in table.chunks(size)]
        assert max(map(len, chunks)) <= size
        assert np.concatenate(chunks).tolist() == list(range(10_000))
    sample = table.read(1000)["n"]
    assert (np.diff(sample) > 0).all()
    assert np.bincount(sample // 2500).tolist() == [250] * 4


def test_joining_blocks_keeps_every_digit_and_takes_any_array():
    long_id, words = np.array([2**53 + 1]), np.array(["a"])
    columns = joined([{"id": long_id, "w": words}, {"id": np.array([0.5]), "w": words}])
    assert {n: list(c) for n, c in columns.items()} == {"id": [2**53 + 1, 0.5], "w": ["a", "a"]}


cells = st.text("0123456789.,-+eE []/", max_size=7) | st.sampled_from(
    ["true", "TRUE", "null", "NaN", "inf", "NA", "é", "1e400", "1e20", "9" * 20, "[1, 2]", "-0"]
)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(cells, min_size=1, max_size=4))
def test_any_row_and_its_event_convert_alike(tmp_path_factory, column):
    text = csv_text([{"name": "row", "x": cell, "end": "z"} for cell in column])
    table = open_table(written(tmp_path_factory.getbasetemp(), text))
    for kind in ("number", "category", "boolean", "vector"):
        schema = Schema((Field("x", kind, width=2),))
        assert reading(columns_of(sent(table)), schema) == reading(table.read(), schema)
