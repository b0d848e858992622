import pytest
from aiokafka.errors import CorruptRecordException
from aiokafka.record.default_records import DefaultRecordBatchBuilder

from stream.kafka.record_batches import CheckedRecords

CHECKSUM_AT = 17


def batch_of(values, compression=0):
    builder = DefaultRecordBatchBuilder(2, compression, 0, -1, -1, -1, 2**20)
    for offset, value in enumerate(values):
        builder.append(offset, 1, None, value, [])
    return bytes(builder.build())


def values_in(data):
    records, values = CheckedRecords(data), []
    while records.has_next():
        values += [record.value for record in records.next_batch()]
    return values


def test_whole_batches_are_read_and_a_cut_one_is_left():
    data = batch_of([b"a", b"bb"]) + batch_of([b"c" * 500], compression=1) + batch_of([b"d"])
    assert values_in(data) == [b"a", b"bb", b"c" * 500, b"d"]
    assert values_in(data[:-1]) == [b"a", b"bb", b"c" * 500]


def test_any_changed_byte_under_the_checksum_is_noticed():
    first, second = batch_of([b"a"]), batch_of([b'{"amount": 12}'])
    for place in range(len(first) + CHECKSUM_AT, len(first + second)):
        data = bytearray(first + second)
        data[place] ^= 1
        with pytest.raises(CorruptRecordException):
            values_in(bytes(data))
