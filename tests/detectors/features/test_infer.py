import uuid

import numpy as np
import pytest

from detectors.errors import InputError
from detectors.features.convert import convert
from detectors.features.infer import infer_schema
from detectors.features.limits import MAX_VECTOR

N = 2000
rng = np.random.default_rng(0)
ROW = np.arange(N)
NOISE = rng.normal(size=N)


def pick(*values):
    return [values[index] for index in rng.integers(len(values), size=N)]


def choice(name, column, **options):
    """The field's kind, or why it was left out."""
    schema = infer_schema({"noise": NOISE[: len(column)], name: column}, **options)
    return schema.left_out.get(name) or schema.fields[1].kind


SIGNAL = {
    "a slowly rising sensor": ("level", ROW / 100 + NOISE / 50, "number"),
    "a rising sensor in whole units": ("level", np.round(ROW / 20 + NOISE), "number"),
    "a noiseless ramp": ("level", np.linspace(20.0, 21.0, N), "number"),
    "numbers that never repeat": ("bytes", rng.integers(10**12, size=N), "number"),
    "sizes that look like epoch seconds": ("bytes", rng.integers(10**9, 2 * 10**9, N), "number"),
    "a duration": ("response_time", rng.exponential(size=N), "number"),
    "the hour of a sorted log": ("time", ROW % 48, "number"),
    "a name that only ends in id": ("paid", rng.integers(1000, size=N), "number"),
    "months of one's own": ("month", rng.integers(1, 13, N), "number"),
    "a weekday": ("day", ROW // 100 % 7, "number"),
    "a rate by the month": ("fee_per_month", ROW // 500, "number"),
    "a sensor that steps up": ("level", ROW // 100, "number"),
    "a constant": ("x", [5] * N, "number"),
    "zeros and ones": ("x", pick(0, 1), "number"),
    "numbers as text": ("x", [f"{x:.2f}" for x in NOISE], "number"),
    "numbers with a typing error": ("x", ["oops", *NOISE[1:].tolist()], "number"),
    "hours with leading zeros": ("x", pick("07", "08", "11"), "number"),
    "all null": ("x", [None] * N, "category"),
    "one word": ("x", ["a"] * N, "category"),
    "a few shops": ("shop_id", pick(11, 12, 13), "category"),
    "postcodes": ("x", pick("02134", "10001", "94110"), "category"),
    "grades": ("x", pick("1", "2", "3+"), "category"),
    "versions": ("x", pick("1.2.10", "1.3.11"), "category"),
    "stock sentences": (
        "x",
        pick("the card was declined twice", "all went well today"),
        "category",
    ),
    "three hundred cities": ("x", pick(*(f"city {i}" for i in range(300))), "category"),
    "tags": ("x", pick(["a"], ["a", "b"], []), "category"),
    "text or an object": ("x", pick("guest", {"a": 1}), "category"),
    "booleans": ("x", pick(True, "false", None, "NA"), "boolean"),
    "an embedding": ("x", rng.normal(size=(N, 8)).tolist(), "vector"),
    "an embedding that is mostly null": ("x", [[1.0, 2.0]] * 5 + [None] * (N - 5), "vector"),
    "a basket": ("x", pick([{"sku": 1}], [{"sku": 1}, {"sku": 2}]), "number"),
    "lists of any length": ("x", pick([1.0], [1.0, 2.0]), "number"),
}
BOOKKEEPING = {
    "a row number": ("n", ROW, "counter"),
    "a sequence with gaps": ("n", np.cumsum(rng.integers(1, 50, N)), "counter"),
    "offsets of four partitions": ("n", ROW // 4 + ROW % 4 * 10**6, "an id"),
    "shuffled row numbers": ("n", rng.permutation(N), "an id"),
    "a batch number": ("batch", ROW // 50, "counter"),
    "the month that a log is in": ("mnth", ROW // 700 + 1, "part of the date"),
    "this year": ("year", [2026] * N, "part of the date"),
    "months by name": ("Month", ["Jan"] * 1000 + ["Feb"] * 1000, "part of the date"),
    "customers": ("customerId", rng.integers(500, size=N), "an id"),
    "customers as text": ("user.id", [f"u{i}" for i in rng.integers(500, size=N)], "an id"),
    "uuids": ("x", [str(uuid.UUID(bytes=rng.bytes(16))) for _ in ROW], "an id"),
    "epoch seconds": ("x", 1.7e9 + ROW * 0.37, "timestamp"),
    "shuffled milliseconds": ("created_at", 1.7e12 + rng.permutation(N), "timestamp"),
    "dates that repeat": ("x", pick("2024-01-01", "2024-01-02"), "timestamp"),
    "ambiguous dates": ("x", pick("1/2/11", "1/3/11"), "timestamp"),
    "comments": ("x", [f"please send it to door {i}" for i in ROW], "free text"),
}


@pytest.mark.parametrize("case", SIGNAL)
def test_signal_is_watched_and_can_be_read(case):
    name, column, kind = SIGNAL[case]
    assert choice(name, column) == kind
    assert len(convert({name: column}, infer_schema({name: column}))[1]) <= 1


@pytest.mark.parametrize("case", BOOKKEEPING)
def test_bookkeeping_is_left_out_with_a_reason(case):
    name, column, why = BOOKKEEPING[case]
    assert why in choice(name, column)


def test_a_common_word_among_numbers_is_null_and_a_new_one_is_not():
    schema = infer_schema({"x": ["unknown" if row % 5 == 0 else NOISE[row] for row in ROW]})
    assert "'unknown' read as null" in schema.fields[0].why
    assert [entry.row for entry in convert({"x": ["unknown", "oops"]}, schema)[1]] == [1]


def test_na_is_a_region_among_regions_and_null_among_words():
    assert "na" not in infer_schema({"x": pick("EU", "APAC", "NA")}).fields[0].null_words
    assert "na" in infer_schema({"x": pick("red", "green", "NA")}).fields[0].null_words


def test_a_type_that_is_asked_for_wins():
    assert choice("n", ROW, types={"n": "number"}) == "number"
    assert choice("n", pick(200, 404), types={"n": "category"}) == "category"
    assert choice("n", pick(0, 1), types={"n": "boolean"}) == "boolean"


def test_ignoring_an_object_hides_even_the_names_of_its_fields():
    schema = infer_schema({"user.ann": ROW, "username": NOISE}, ignore=["user"])
    assert schema.names == ["username"]
    assert list(schema.left_out) == ["user"]
    assert schema.ignored == ("user",)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "tme"}, "--time names 'tme'.*Did you mean 'time'"),
        ({"ignore": ["Colour"]}, "--ignore names 'Colour'.*Did you mean 'colour'"),
        ({"types": {"q": "number"}}, "--type names 'q'.*Use one of 'time', 'colour'"),
        ({"types": {"colour": "text"}}, "Use one of 'number'"),
        ({"types": {"colour": "number"}}, "mostly holds values such as 'red'"),
        ({"types": {"colour": "vector"}}, "does not hold lists"),
        ({"time": "colour"}, "not a time"),
        ({"ignore": ["colour"]}, "No field is left to watch.*a timestamp"),
    ],
)
def test_a_mistaken_option_is_named(options, message):
    with pytest.raises(InputError, match=message):
        infer_schema({"time": ["2024-01-01"] * N, "colour": ["red"] * N}, **options)


def test_a_refit_accepts_that_a_named_field_is_gone():
    schema = infer_schema({"x": NOISE}, time="t", ignore=["y"], check_names=False)
    assert schema.names == ["x"]


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([], "no rows"),
        ([[0.5] * (MAX_VECTOR + 1)], "limit is 4,096"),
        (["1,234", "999"], "thousands"),
    ],
)
def test_what_cannot_be_fitted_is_refused(column, message):
    with pytest.raises(InputError, match=message):
        infer_schema({"x": column})
