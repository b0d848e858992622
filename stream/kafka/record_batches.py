"""One partition's share of a fetch response, as Kafka's record batches.

aiokafka's own loop would build two Python objects for each record, and its checksum takes a tenth
of a large event's whole cost.
"""

import struct
from collections import deque
from typing import Any

import google_crc32c
from aiokafka import conn
from aiokafka.consumer import fetcher
from aiokafka.errors import CorruptRecordException
from aiokafka.record.memory_records import MemoryRecords

from stream.kafka.ledger import Fetch
from stream.kafka.long_reads import LongReads

_HEADER = struct.Struct(">8xi4xb4x")  # A batch's length and format. Its checksum covers the rest.
_UNCOUNTED_BYTES = 12  # The offset and the length itself.
_CURRENT_FORMAT = 2


class CheckedRecords:
    """Stands in for aiokafka's MemoryRecords, which does not give its bytes back."""

    def __init__(self, data: bytes) -> None:
        self._records, self._rest = MemoryRecords(data), memoryview(data)
        self.has_next, self.size_in_bytes = self._records.has_next, self._records.size_in_bytes

    def next_batch(self) -> Any:
        batch: Any = self._records.next_batch()
        length, version = _HEADER.unpack_from(self._rest)
        end = _UNCOUNTED_BYTES + length
        body, self._rest = self._rest[_HEADER.size : end], self._rest[end:]
        current = version == _CURRENT_FORMAT
        if not (google_crc32c.value(body) == batch.crc if current else batch.validate_crc()):
            raise CorruptRecordException(f"Invalid checksum before offset {batch.next_offset}")
        return batch


def tune_aiokafka() -> None:
    """For the whole process, since aiokafka has no setting for these."""
    fetcher.MemoryRecords = CheckedRecords
    conn.AIOKafkaProtocol = LongReads
    conn.READER_LIMIT = 2**26  # Or the socket is paused and resumed for each piece of a response.


def committed_batches(response: fetcher.PartitionRecords) -> Fetch:
    start, raw = response.next_fetch_offset, response._records
    del response._records_iterator  # A cycle, which would hold the bytes until a collection.
    fetch = Fetch(start, start, raw.size_in_bytes(), deque())
    while raw.has_next():
        batch = raw.next_batch()
        fetch.end = max(fetch.end, batch.next_offset)
        if batch.is_transactional:
            response._consume_aborted_up_to(batch.base_offset)
            if batch.is_control_batch and response._contains_abort_marker(batch):
                response._aborted_producers.discard(batch.producer_id)
            if batch.producer_id in response._aborted_producers:
                continue
        if not batch.is_control_batch and batch.next_offset > start:
            fetch.batches.append(batch)
    return fetch
