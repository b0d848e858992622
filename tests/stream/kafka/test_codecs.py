import json

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from detectors.errors import InputError
from detectors.features.limits import MAX_DEPTH, MAX_EVENT_BYTES, MAX_FIELDS
from stream.kafka.codecs import CAUSES, Decoder
from stream.kafka.connection import Connection

decoder = Decoder(Connection(broker="unused"))
seeded = settings(derandomize=True, deadline=None)
GOOD = b'{"amount": 1.5}'


def nested(depth, opening='{"a":', closing="}"):
    return ('{"a":' + opening * (depth - 1) + "1" + closing * (depth - 1) + "}").encode()


def wide(fields):
    return json.dumps({"inner": dict.fromkeys(range(fields), 1)}).encode()


BAD = {
    "tombstone": [None],
    "empty": [b"", b" \n"],
    "bad_json": [
        b'{"a": ',
        b"SECRET",
        b'{"a":1}{"a":2}',
        b'{"a":1},{"a":2}',
        b'{"a":1}\n{}',
        bytes(8),
    ],
    "bad_utf8": [b'{"a": "SECRET\xff"}', b'{"\xc3": 1}'],
    "not_object": [b'[{"a": 1}]', b"12", b'"SECRET"', b"null", b"[" * 100_000],
    "bad_number": [
        b'{"a": NaN}',
        b'{"a": [1, Infinity]}',
        b'{"a": -Infinity}',
        b'{"a": 1e999}',
        b'{"a": ' + b"9" * 1_000_000 + b"}",
    ],
    "too_large": [b'{"a": "' + b"x" * MAX_EVENT_BYTES + b'"}'],
    "too_deep": [nested(MAX_DEPTH + 1), nested(MAX_DEPTH + 1, "[", "]"), nested(1_000_000)],
    "too_many_fields": [wide(MAX_FIELDS + 1), wide(400_000)],
    "no_registry": [b"\0\0\0\0\x07SECRET"],
}


@pytest.mark.timeout(20)
@pytest.mark.parametrize("cause", BAD)
def test_a_bad_event_gets_its_cause_and_leaves_its_neighbours(cause):
    for value in BAD[cause]:
        events, (bad,) = decoder.decode([GOOD, value, GOOD])
        assert events == [{"amount": 1.5}, {}, {"amount": 1.5}]
        assert (bad.index, bad.cause) == (1, cause), str(value)[:40]
        assert "SECRET" not in bad.detail


@pytest.mark.parametrize(
    "value",
    [
        nested(MAX_DEPTH),
        wide(MAX_FIELDS),
        b"{}",
        b"\xef\xbb\xbf" + GOOD,
        b'{"big": 123456789012345678901234567890}',
        json.dumps({"text": "{[:" * 10_000}).encode(),
        json.dumps({"items": [{"sku": 1, "price": 2}] * 5000}).encode(),
    ],
    ids=["deepest", "widest", "no fields", "byte-order mark", "long integer", "brackets", "items"],
)
def test_events_up_to_the_limits_are_read(value):
    assert decoder.decode([value]) == ([json.loads(value)], [])


@seeded
@given(st.text('"\\[]{}a', max_size=6))
@example("]" * 5)
def test_brackets_and_quotes_in_text_neither_hide_nor_add_depth(text):
    def cause(depth):
        value = b'{"t": %s, %s' % (json.dumps(text).encode(), nested(depth)[1:])
        return [event.cause for event in decoder.decode([value])[1]]

    assert (cause(MAX_DEPTH), cause(MAX_DEPTH + 1)) == ([], ["too_deep"])


def test_halves_of_an_object_in_two_messages_do_not_join():
    events, bad = decoder.decode([b'{"a": [1', b"2]}"])
    assert (events, len(bad)) == ([{}, {}], 2)


scalars = st.none() | st.booleans() | st.integers() | st.floats(-1e300, 1e300) | st.text()
objects = st.dictionaries(
    st.text(),
    st.recursive(scalars, lambda v: st.lists(v) | st.dictionaries(st.text(), v), max_leaves=6),
    max_size=4,
)
texts = objects.map(lambda event: json.dumps(event, ensure_ascii=False).encode())
damaged = st.builds(
    lambda text, at, noise: text[:at] + noise + text[at + 1 :],
    texts,
    st.integers(0, 40),
    st.binary(max_size=2),
)
deep = st.integers(MAX_DEPTH - 1, MAX_DEPTH + 2).map(nested)


@seeded
@given(st.lists(objects, max_size=2))
def test_any_object_is_read_as_it_was_written(events):
    assert decoder.decode([json.dumps(event).encode() for event in events]) == (events, [])


@seeded
@given(st.lists(st.none() | st.binary() | texts | damaged | deep, max_size=8))
def test_a_value_reads_the_same_alone_and_in_any_batch(values):
    events, bad = decoder.decode(values)
    alone = [decoder.decode([value]) for value in values]
    assert events == [event for (event,), _ in alone]
    assert bad == [b._replace(index=i) for i, (_, found) in enumerate(alone) for b in found]
    assert all(event.cause in CAUSES and events[event.index] == {} for event in bad)


def test_avro_without_a_registry_is_diagnosed_only_when_it_is_most_of_the_topic():
    (avro,) = BAD["no_registry"]
    decoder.diagnose([GOOD, GOOD, avro])
    decoder.diagnose([])
    with pytest.raises(InputError, match=r"Avro.*--registry"):
        decoder.diagnose([avro, avro, GOOD, None, None, None])
