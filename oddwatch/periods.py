"""The rows of a reference period, from a file or from a topic."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from detectors.errors import InputError
from detectors.features.columns import row_count, taken
from detectors.features.records import columns_of
from detectors.features.rows import Columns
from detectors.features.times import to_seconds
from detectors.features.wording import shown
from oddwatch.files import open_table
from oddwatch.files.columns import bytes_per_row
from oddwatch.files.table import SAMPLE_BYTES

if TYPE_CHECKING:
    from stream.kafka.connection import Connection

MAX_FILE_ROWS = 1_000_000
MAX_TOPIC_ROWS = 200_000
_PROBE_ROWS = 20


class Period(NamedTuple):
    columns: Columns
    times: np.ndarray | None  # Kafka's timestamps, where no field holds the time.
    notes: list[str]
    ignore: Sequence[str]


def of_file(path: str, expect: Sequence[str], ignore: Sequence[str]) -> Period:
    table = open_table(path, expect=expect, ignore=ignore)
    columns = table.read(MAX_FILE_ROWS)
    # Events may spell an ignored field as the user did or as the file does. Neither may be kept.
    twins = {own: columns[name] for name, own in table.renamed.items() if name in ignore}
    notes = _sampled(row_count(columns), table.row_count)
    return Period({**columns, **twins}, None, notes, (*ignore, *twins))


def of_topic(
    connection: "Connection",
    topic: str,
    start: str | None,
    end: str | None,
    time: str | None,
    ignore: Sequence[str],
) -> Period:
    """The events between two Kafka timestamps, in time order."""
    from stream.kafka.readback import read_spans, spans_between

    first, last = _bound("--from", start, "earliest"), _bound("--to", end, "latest")
    if first is not None and last is not None and first >= last:
        raise InputError(f"--from {start} is not before --to {end}. Swap them.")
    connection.check(topic)
    spans = spans_between(connection, topic, first, last)
    total = sum(high - low for low, high in spans.values())
    probe = columns_of(read_spans(connection, topic, spans, _PROBE_ROWS).records, ignore=ignore)
    # Until it is converted, each value is a Python object in a dict.
    limit = min(MAX_TOPIC_ROWS, SAMPLE_BYTES // (2 * bytes_per_row(probe) + 200))
    sample = read_spans(connection, topic, spans, limit)
    if not sample.records:
        raise _no_events(topic, total, bounded=first is not None or last is not None)
    columns = columns_of(sample.records, ignore=ignore)
    times = to_seconds(columns[time]) if time in columns else sample.timestamps
    order = np.argsort(times, kind="stable")
    notes = _sampled(min(limit, total), total)
    if skipped := min(limit, total) - len(order):
        notes.append(f"{skipped:,} offsets held no readable event, and were left out.")
    return Period(taken(columns, order), None if time else times[order], notes, ignore)


def _bound(option: str, text: str | None, open_end: str) -> float | None:
    if text is None or text == open_end:
        return None
    seconds = float(to_seconds([text])[0])
    # Small numbers, such as 20260301, are more likely dates than moments of 1970.
    if math.isnan(seconds) or (text.isdigit() and seconds < 1e8):
        raise InputError(f"{option} {shown(text)} is not a time. Write it as 2026-03-01T08:00.")
    return seconds


def _no_events(topic: str, offsets: int, *, bounded: bool) -> InputError:
    if offsets:
        return InputError(
            f"None of the {offsets:,} messages of {shown(topic)} is an event that can be read. "
            "Events are JSON objects; for Avro or JSON Schema, give --registry."
        )
    if bounded:
        return InputError(
            f"{shown(topic)} has no events in that period. Widen --from and --to, which go by "
            "Kafka's timestamps."
        )
    return InputError(f"{shown(topic)} has no events yet. Wait for some, or fit on a file.")


def _sampled(rows: int, total: int) -> list[str]:
    return (
        [f"Read {rows:,} of {total:,} rows, in short runs spread evenly."] if rows < total else []
    )
