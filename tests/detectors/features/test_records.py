from collections import defaultdict

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from detectors.errors import InputError
from detectors.features.frames import as_columns
from detectors.features.infer import infer_schema
from detectors.features.limits import MAX_DEPTH, MAX_FIELDS
from detectors.features.records import columns_of
from detectors.features.times import to_seconds
from tests.support.orders import orders, reading


def test_nested_and_dotted_keys_give_the_same_column():
    records = [{"a": {"b": {"c": 1}}}, {"a.b.c": 2}, {"a": {"b.c": 3}}, {"a.b": {"c": 4}}, {"a": 5}]
    assert columns_of(records, ["a.b.c"]) == {"a.b.c": [1, 2, 3, 4, None]}
    assert columns_of(records)["a.b.c"] == [1, 2, 3, 4, None]


keys = st.sampled_from("abc")
trees = st.recursive(st.none() | st.integers(), lambda inner: st.dictionaries(keys, inner))


def at_path(value, name):
    for key in name.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.dictionaries(keys, trees), max_size=4),
    st.lists(st.lists(keys, min_size=1, max_size=3).map(".".join), unique=True),
)
def test_a_column_holds_what_each_record_has_at_that_path(records, names):
    expected = [(name, [at_path(record, name) for record in records]) for name in names]
    assert list(columns_of(records, names).items()) == expected


def test_a_defaultdict_neither_invents_values_nor_is_changed():
    records = [defaultdict(int, a=1), defaultdict(int, b=defaultdict(int, c=2))]
    columns = columns_of(records, ["a", "b.c", "b.d"])
    assert columns == {"a": [1, None], "b.c": [None, 2], "b.d": [None, None]}
    assert records == [{"a": 1}, {"b": {"c": 2}}]


def test_an_object_that_is_sometimes_null_is_no_field_of_its_own():
    assert columns_of([{"user": None}, {"user": {"age": 3}}]) == {"user.age": [None, 3]}


def test_nesting_past_the_limit_is_one_field():
    record = {"a": 1}
    for _ in range(5000):
        record = {"a": record}
    assert list(columns_of([record])) == [".".join("a" * MAX_DEPTH)]


def test_a_map_with_ever_new_keys_is_named_and_can_be_ignored():
    records = [{"x": 1, "seen": {f"user{row}": 1}} for row in range(MAX_FIELDS + 1)]
    with pytest.raises(InputError, match=r"keys of 'seen'.*--ignore"):
        columns_of(records)
    assert list(columns_of(records, ignore=["seen"])) == ["x", "seen"]


def _rich_orders():
    return [
        order | {"user": {"score": row % 7 / 2}, "v": [row % 3 / 4, 1.5]}
        for row, order in enumerate(orders())
    ]


@pytest.mark.parametrize(
    "make",
    [
        pd.DataFrame,
        lambda records: pd.DataFrame(records).convert_dtypes(),
        lambda records: pd.DataFrame(records).astype({"country": "category", "time": "M8[ns]"}),
        lambda records: pd.DataFrame(records, index=range(len(records), 0, -1)),
        lambda records: pd.DataFrame(records).assign(
            time=lambda f: pd.to_datetime(f.time, utc=True)
        ),
        pl.DataFrame,
        lambda records: pl.DataFrame(records).cast(
            {"country": pl.Categorical, "v": pl.Array(float, 2)}
        ),
        lambda records: pl.DataFrame(records).with_columns(pl.col("time").str.to_datetime()),
        lambda records: {name: [record[name] for record in records] for name in records[0]},
    ],
)
def test_every_container_gives_the_same_schema_and_values(make):
    expected, columns = as_columns(_rich_orders()), as_columns(make(_rich_orders()))
    schema = infer_schema(expected)
    assert infer_schema(columns) == schema
    assert reading(columns, schema) == reading(expected, schema)
    assert (to_seconds(columns["time"]) == to_seconds(expected["time"])).all()


def test_an_arrays_columns_are_numbered():
    for data in (np.array([[1, 2], [3, 4]]), [[1, 2], [3, 4]]):
        assert {n: list(c) for n, c in as_columns(data).items()} == {"x0": [1, 3], "x1": [2, 4]}


def test_one_event_of_only_vectors_is_not_taken_for_columns():
    schema = infer_schema({"v": [[1.0, 2.0], [3.0, 4.0]]})
    assert as_columns({"v": [5.0, 6.0]}, schema) == {"v": [[5.0, 6.0]]}
    assert as_columns({"v": [[5.0, 6.0]]}, schema) == {"v": [[5.0, 6.0]]}


def test_one_row_of_a_frame_is_one_event():
    assert as_columns(pd.DataFrame({"a": [1.5], "b": ["x"]}).iloc[0]) == {"a": [1.5], "b": ["x"]}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.arange(3), r"shape \(3,\)"),
        ("orders.csv", "type str"),
        ([[1, 2], [3]], "not a table"),
        ({"a": [1, 2], "b": [1]}, "from 1 to 2 values"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "Several columns are named 'a'"),
        ([{1: 2}], "not text"),
        ([{"a": {"\ud800": 2}}], "not text"),
    ],
)
def test_what_is_not_a_table_is_refused(data, message):
    with pytest.raises(InputError, match=message):
        as_columns(data)
