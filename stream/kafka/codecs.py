"""Kafka values to events: JSON, or Avro and JSON Schema in the Schema Registry's wire format."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache

import msgspec
import numpy as np

from detectors.errors import InputError
from detectors.features.limits import MAX_EVENT_BYTES
from stream.kafka.avro import compile_reader
from stream.kafka.bad_events import CAUSES, TOO_DEEP, BadEvent, Refused, check_shape, suspects
from stream.kafka.connection import Connection
from stream.kafka.registry import Registry, RegistryUnavailable

__all__ = ["CAUSES", "BadEvent", "Decoder", "RegistryUnavailable"]

HEADER_BYTES = 5  # A zero, which starts no JSON text, and the schema's id.
_LIKELY_HEADER = re.compile(rb"\0\0(?!\0\0\0)...", re.DOTALL)  # An id from 1 to 16 million.
_Read = Callable[[bytes], dict]
_FAULTS = (Refused, msgspec.DecodeError, UnicodeDecodeError, RecursionError)
_read_json: _Read = msgspec.json.Decoder(dict).decode


class Decoder:
    """For one thread at a time."""

    def __init__(self, connection: Connection) -> None:
        self._registry = Registry(connection) if connection.registry else None
        self._reader = lru_cache(maxsize=1000)(self._load_reader)

    def decode(self, values: Sequence[bytes | None]) -> tuple[list[dict], list[BadEvent]]:
        """One dict for each value, empty where it is bad. May raise RegistryUnavailable."""
        # Some .NET producers start every message with a byte-order mark.
        payloads = [value.removeprefix(b"\xef\xbb\xbf") if value else b"" for value in values]
        sizes = np.fromiter(map(len, payloads), np.int64, len(payloads))
        for index in (sizes > MAX_EVENT_BYTES).nonzero()[0].tolist():
            payloads[index], sizes[index] = b"", 0
        events: list[dict] = []
        bad: list[BadEvent] = []
        results = map(self._read_any if self._registry else _read_json, payloads)
        while len(events) < len(payloads):
            try:
                events.extend(results)  # Keeps what came before a fault, and resumes after it.
            except _FAULTS as fault:
                bad.append(BadEvent(len(events), *self._explain(values[len(events)], fault)))
                events.append({})
        for index in suspects(payloads, sizes, HEADER_BYTES):
            try:
                check_shape(events[index])
            except Refused as fault:
                bad.append(BadEvent(index, *fault.args))
                events[index] = {}
        return events, sorted(bad)

    def diagnose(self, values: Sequence[bytes | None]) -> None:
        """Raise InputError if most of a sample is unreadable because of a setting."""
        _, bad = self.decode(values)
        bad = [event for event in bad if event.cause != "tombstone"]
        present = sum(value is not None for value in values)
        for cause, message in _MISCONFIGURED.items():
            found = [event for event in bad if event.cause == cause]
            if len(found) > present / 2:
                raise InputError(message.format(found[0].detail))

    def _explain(self, value: bytes | None, fault: Exception) -> tuple[str, str]:
        """The cause and the detail."""
        if value is None:
            return "tombstone", "the message has no value"
        if len(value) > MAX_EVENT_BYTES:
            return "too_large", f"{len(value):,} bytes, over the limit of {MAX_EVENT_BYTES:,}"
        if not value.strip():
            return "empty", "the value is empty"
        if isinstance(fault, Refused):
            return fault.args[0], fault.args[1]
        if not self._registry and _LIKELY_HEADER.match(value):
            return "no_registry", "in the Schema Registry's wire format: set --registry"
        in_frame = self._registry and value[0] == 0
        return _explain_json(value[HEADER_BYTES:] if in_frame else value, fault)

    def _read_any(self, payload: bytes) -> dict:
        if len(payload) < HEADER_BYTES or payload[0]:
            return _read_json(payload)
        return self._reader(payload[:HEADER_BYTES])(payload)

    def _load_reader(self, header: bytes) -> _Read:
        assert self._registry
        schema = self._registry.schema(int.from_bytes(header))
        if schema.kind == "JSON":
            return lambda payload: _read_json(payload[HEADER_BYTES:])
        if schema.kind != "AVRO":
            return _refusing(f"its schema is {schema.kind[:20]!r}, not Avro or JSON Schema")
        try:
            return compile_reader(schema.text, schema.references, HEADER_BYTES)
        except Refused as fault:
            return _refusing(fault.args[1])


_OTHER_REGISTRY = "The events can't be read: {}. Give --registry the one that their producers use."
_MISCONFIGURED = {
    "no_registry": (
        "The events are not plain JSON: they are Avro, or another type in the Schema Registry's "
        "wire format. Give the registry's URL with --registry."
    ),
    "unknown_schema": _OTHER_REGISTRY,
    "bad_avro": _OTHER_REGISTRY,
    "bad_schema": "The events can't be read: {}. Monitor a copy of the topic in JSON or Avro.",
}


def _refusing(detail: str) -> _Read:
    """A reader, so that the verdict on a schema is cached like any other."""

    def read(_payload: bytes) -> dict:
        raise Refused("bad_schema", detail)

    return read


def _explain_json(value: bytes, fault: Exception) -> tuple[str, str]:
    if isinstance(fault, RecursionError):
        return "too_deep", TOO_DEEP
    if value.decode(errors="replace").encode() != value:
        return "bad_utf8", "the text is not UTF-8"
    if isinstance(fault, msgspec.ValidationError):
        kind = re.match(r"Expected `object`, got `(\w+)`", str(fault))
        if kind:
            return "not_object", f"a JSON {kind[1]}, not an object"
        return "bad_number", "a number is out of range"
    stopped = re.search(r"\(byte (\d+)\)", str(fault))
    if stopped and re.search(rb"[:,\[]\s*-?(NaN|Infinity)", value[: int(stopped[1]) + 20][-60:]):
        return "bad_number", "NaN and Infinity are not JSON: send null"
    return "bad_json", str(fault)
