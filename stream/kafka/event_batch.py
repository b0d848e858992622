"""Kafka records, as a batch for the scorer."""

import re
from collections.abc import Iterator
from operator import attrgetter
from typing import Any

import numpy as np

from detectors.errors import InputError
from detectors.features.records import columns_of, names_in
from detectors.features.rows import Columns
from detectors.features.spellings import read_label
from stream.kafka.codecs import Decoder
from stream.monitor.batch import DeadLetter, first_value

LONGEST_DEAD_LETTER = 900_000  # Leaves room for headers under a broker's default limit.
# Decoded, a part is five times this size, and should stay within one core's own cache.
_PART_EVENTS, _PART_BYTES = 768, 200_000
_MOST_OTHERS = 50
_DISTINCT = 4  # A shorter value inside a key is likely a coincidence, unless it stands alone.


class EventBatch:
    def __init__(self, records: list[Any], end: int, decoder: Decoder) -> None:
        self.end = end
        self.offsets = np.fromiter(map(attrgetter("offset"), records), np.int64, len(records))
        milliseconds = np.fromiter(map(attrgetter("timestamp"), records), np.int64, len(records))
        self.stamps = np.where(milliseconds < 0, np.nan, milliseconds / 1000)
        self.others: dict[str, int] = {}
        self._values = list(map(attrgetter("value"), records))
        self._records, self._decoder = records, decoder

    def decode(self, names: list[str]) -> Iterator[tuple[Columns, list[DeadLetter]]]:
        """May raise RegistryUnavailable."""
        sample = self._values[:: len(self._values) // 8 + 1]
        size = 1 + sum(map(len, filter(None, sample))) // len(sample)
        part = max(1, min(_PART_EVENTS, _PART_BYTES // size))
        wanted, (last, _) = set(names), self._decoder.decode(self._values[-1:])
        sought = [name for name in _names(last) if name not in wanted][:_MOST_OTHERS]
        for start in range(0, len(self._values), part):
            yield self._part(start, start + part, names, sought)

    def _part(
        self, start: int, stop: int, names: list[str], sought: list[str]
    ) -> tuple[Columns, list[DeadLetter]]:
        events, bad = self._decoder.decode(self._values[start:stop])
        # A field is usually there from the first event on, which spares reading the rest.
        for some in (events[:1], events) if sought else ():
            for name, column in columns_of(some, sought).items():
                if (row := first_value(column)) is not None:
                    self.others[name] = start + row
                    sought.remove(name)
        return columns_of(events, names), [DeadLetter(*event) for event in bad]

    def keys(self, records: list[int], ignored: tuple[str, ...]) -> list[str | None]:
        raw = [self._records[record].key for record in records]
        keys = [None if key is None else key.decode(errors="replace") for key in raw]
        if not ignored or not any(keys):
            return keys
        events, _ = self._decoder.decode([self._values[record] for record in records])
        columns = columns_of(events, ignored).values()
        return [
            None if key and _repeats(key, values) else key
            for key, *values in zip(keys, *columns, strict=True)
        ]

    def dead_letter(self, letter: DeadLetter, topic: str, partition: int) -> dict[str, Any]:
        """The fields of its message: the event as it came, with the cause and origin in headers."""
        record = self._records[letter.record]
        key, value = record.key, record.value
        headers = {
            "cause": letter.cause,
            "detail": letter.detail[:1000].encode(errors="replace"),
            "topic": topic,
            "partition": str(partition),
            "offset": str(record.offset),
        }
        if len(key or b"") + len(value or b"") > LONGEST_DEAD_LETTER:
            key, value = key and key[:1000], value and value[:LONGEST_DEAD_LETTER]
            headers["truncated"] = "true"
        return {"value": value, "key": key, "headers": headers}


def _names(events: list[dict]) -> list[str]:
    try:
        return names_in(events)
    except InputError:  # Too many to name.
        return []


def _repeats(key: str, value: Any) -> bool:
    if isinstance(value, dict | list):
        inner = value.values() if isinstance(value, dict) else value
        return any(_repeats(key, item) for item in inner)
    if value is None or value == "":
        return False
    return any(
        text in key and (len(text) >= _DISTINCT or text == key or text in re.split(r"[\W_]+", key))
        for text in (str(value), read_label(value))
        if text
    )
