import json
from types import SimpleNamespace

from stream.kafka.codecs import Decoder
from stream.kafka.connection import Connection
from stream.kafka.event_batch import EventBatch
from stream.monitor.choices import defaults
from stream.monitor.reading import Model, read_batches
from stream.monitor.version import Version
from tests.support.orders import comparable
from tests.support.payments import ODD, payments, reference


def batch_of(start, count, changes):
    values = [json.dumps(event).encode() for event in payments(start, count)]
    for record, change in changes.items():
        values[record] = change and json.dumps(json.loads(values[record]) | change).encode()
    records = [
        SimpleNamespace(offset=start + record, timestamp=0, key=None, value=value)
        for record, value in enumerate(values)
    ]
    return EventBatch(records, start + count, Decoder(Connection(broker="unused")))


def seen(reading):
    return {
        "rows": comparable(reading.rows, reading.unreadable),
        "scores": reading.scores.tolist(),
        "novel": reading.novel.nonzero()[0].tolist(),
        "reasons": reading.reasons.tolist(),
        "dead": [letter[:2] for letter in reading.dead_letters(0, len(reading.rows))],
        "new": reading.decoded.new_fields,
    }


def test_partitions_that_are_scored_together_read_as_each_does_alone():
    model = Model(Version(number=1, parent=None, cause="seed", rows=5000), reference())
    settings = defaults(None, timed=True)
    changes = {3: ODD, 1500: None, 1600: ODD | {"account_age": "old"}, 1999: {"coupon": "a"}}
    batches = [batch_of(0, 5, {0: None, 4: ODD}), batch_of(100, 2000, changes), batch_of(9, 1, {})]
    together = list(map(seen, read_batches(batches, model, settings)))
    assert together == [seen(*read_batches([batch], model, settings)) for batch in batches]
    long = together[1]
    assert long["dead"] == [(1500, "tombstone"), (1600, "wrong_type")]
    assert set(long["novel"]) & set(changes) - {1999} == {3}
    assert long["new"] == {"coupon": 2099}
