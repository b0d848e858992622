import math
from decimal import Decimal

import msgspec
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from detectors.features.convert import Converter, convert
from detectors.features.limits import MAX_LABEL_CHARS, MAX_NUMBER
from detectors.features.schema import Field, Schema
from tests.support.orders import comparable, reading

NUMBER, CATEGORY, BOOLEAN = (Field("x", kind) for kind in ("number", "category", "boolean"))
VECTOR = Field("x", "vector", width=2)
LENGTH = Field("x", "number", counts_items=True)


def read(field, *values):
    """Each value as detectors see it, or "unreadable"."""
    found = reading({"x": list(values)}, Schema((field,)))
    seen = [*found["levels"], *found["vectors"]] or [[row[0] for row in found["numbers"]]]
    return [
        "unreadable" if (row, "x") in found["unreadable"] else value
        for row, value in enumerate(seen[0])
    ]


@pytest.mark.parametrize(
    ("number", "spellings"),
    [
        (12.5, [12.5, "12.5", " 12.5 ", "+12.5", "1.25e1", "12,5", "$12.50", "12,50 €", "12.5%"]),
        (12.5, [Decimal("12.5"), np.float32(12.5), "012.5", "１２．５"]),
        (-1234.5, ["-1,234.5", "-1.234,5", "−1\xa0234,5", "(1,234.50)", "-1'234.5", "1234.5-"]),
        (1234567, ["1,234,567", "1.234.567", "12,34,567", np.int64(1234567)]),
        (1.234, ["1.234"]),
        (MAX_NUMBER, [1e308, 10**400, "1e300"]),
        (None, [None, math.nan, "", " ", "NaN", "NA", "n/a", "NULL", "None", "-", "\\N"]),
        ("unreadable", [math.inf, "-inf", "Infinity", "1e999", True, "true", "abc", "1,234"]),
        ("unreadable", ["1_000", "1.2.3", "0x10", "12 kg", [1], {"a": 1}, "\ud800", b"1"]),
    ],
)
def test_numbers(number, spellings):
    assert read(NUMBER, *spellings) == [number] * len(spellings)
    assert [read(NUMBER, value)[0] for value in spellings] == [number] * len(spellings)


def test_a_spelled_null_changes_no_neighbour():
    assert read(NUMBER, "1.5", "NA", 2, "None", "NULL") == [1.5, None, 2, None, None]
    assert read(NUMBER, "NA", "12,5", [1]) == [None, 12.5, "unreadable"]


def test_a_level_survives_being_retyped():
    assert read(CATEGORY, 1, 1.0, "1", "1.0", np.int8(1)) == ["1"] * 5
    assert read(CATEGORY, True, "true", "TRUE", np.True_) == ["true"] * 4
    assert read(CATEGORY, " é ", "e\u0301") == ["é"] * 2
    assert read(CATEGORY, ["b", "a"], '["a", "b"]') == ["[a, b]"] * 2


def test_levels_that_differ_stay_apart():
    values = [True, 1, False, 0, "007", 7, "+7", 2**63, 2**63 + 1, "a", "A", "x" * 999, "x" * 998]
    assert len(set(read(CATEGORY, *values))) == len(values)


def test_a_null_word_is_null_only_in_its_own_field():
    assert read(CATEGORY, "NA", "none", "n/a") == ["NA", "none", None]
    assert read(Field("x", "category", null_words=("na",)), "NA", "b") == [None, "b"]
    assert read(Field("x", "number", null_words=("unknown",)), "Unknown", "b") == [
        None,
        "unreadable",
    ]


def test_booleans():
    assert read(BOOLEAN, True, "FALSE", 1, "no") == ["true", "false", "true", "false"]
    assert read(BOOLEAN, None, "NA", 2, "maybe") == [None, None, "unreadable", "unreadable"]


def test_vectors():
    assert read(VECTOR, [1, 2.5], "[1, 2.5]", np.array([1, 2.5]), ["1", "2.5"]) == [[1, 2.5]] * 4
    assert read(VECTOR, None, [], "", [None, None]) == [None] * 4
    wrong = [[1], [1, 2, 3], [1, None], [1, "a"], [1, math.inf], [[1], [2]], 3, "[1,"]
    assert read(VECTOR, *wrong) == ["unreadable"] * len(wrong)


def test_lengths():
    assert read(LENGTH, [], [{"a": 1}], "[1, 2]", None, 3) == [0, 1, 2, None, "unreadable"]


@pytest.mark.parametrize("field", [NUMBER, CATEGORY, BOOLEAN, VECTOR, LENGTH])
def test_a_missing_column_is_all_null(field):
    schema = Schema((field,))
    assert reading({"y": [1, 2]}, schema) == reading({"x": [None, None]}, schema)
    assert read(field, None) == [None]


@pytest.mark.parametrize("field", [NUMBER, CATEGORY, BOOLEAN, VECTOR])
def test_an_objects_inner_fields_never_come_out(field):
    secret = {"email": "a@example.com"}
    assert "example" not in repr(convert({"x": [secret, [secret], [[secret]]]}, Schema((field,))))


scalars = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.floats(width=32).flatmap(lambda x: st.sampled_from([np.float32(x), np.float64(x)]))
    | st.text(st.characters(exclude_categories=()), max_size=5)
    | st.text("0123456789.,-+eE []", max_size=8)
    | st.sampled_from(
        [0, 1, 1.0, "1", "true", "null", "NaN", "nan", "-nan", "inf", 10**400, "1" * 5000]
    )
)
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("k"), inner),
    max_leaves=4,
)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(values, min_size=1, max_size=6))
def test_any_value_reads_the_same_alone_and_in_a_batch_and_is_safe_to_publish(batch):
    for field in (NUMBER, CATEGORY, BOOLEAN, VECTOR, LENGTH):
        assert read(field, *batch) == [read(field, value)[0] for value in batch]
        rows, unreadable = convert({"x": batch}, Schema((field,)))
        levels = [level for labels in rows.categories for level in labels.levels]
        assert all(len(level) <= MAX_LABEL_CHARS for level in levels)
        assert not any(np.isinf(array).any() for array in (rows.numbers, *rows.vectors))
        assert msgspec.json.decode(msgspec.json.encode([levels, unreadable]))[0] == levels


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.lists(values, max_size=3), min_size=1, max_size=4))
@example([[True], ["a"], [1], [True, 0], [False]])
def test_rows_read_the_same_in_parts_as_whole(parts):
    kinds = (NUMBER, CATEGORY, BOOLEAN, VECTOR, LENGTH)
    schema = Schema(tuple(replace(field, name=f"x{i}") for i, field in enumerate(kinds)))
    converter = Converter(schema)
    for part in parts:
        converter.add(dict.fromkeys(schema.names, part))
    whole = {key: [value for part in parts for value in part] for key in schema.names}
    assert comparable(*converter.finish()) == reading(whole, schema)


@pytest.mark.parametrize("others", [[], ["NA"], ["12,5"]])
def test_a_sign_on_nan_or_zero_is_dropped_whatever_else_the_batch_holds(others):
    assert read(NUMBER, "-nan", "-NaN", *others)[:2] == [None, None]
    rows, _ = convert({"x": ["-0", "-0.0", -0.0, *others]}, Schema((NUMBER,)))
    assert rows.numbers[:3].tobytes() == np.zeros(3).tobytes()


@pytest.mark.parametrize("value", [np.timedelta64(1, "s"), np.complex128(1j)])
def test_numpys_durations_and_complex_numbers_are_no_numbers(value):
    assert read(NUMBER, value) == ["unreadable"]
