"""Why a message is no event, and the limits on an event's shape."""

from typing import Any, NamedTuple

import numpy as np

from detectors.features.limits import MAX_DEPTH, MAX_FIELDS
from detectors.kernels import kernel

# These become metric labels and dead-letter causes. The scorer finds the last.
CAUSES = (
    "tombstone",
    "empty",
    "too_large",
    "bad_utf8",
    "bad_json",
    "bad_number",
    "not_object",
    "too_deep",
    "too_many_fields",
    "no_registry",
    "unknown_schema",
    "bad_schema",
    "bad_avro",
    "wrong_type",
)
TOO_DEEP = f"nested more than {MAX_DEPTH} deep"
_OPEN, _CLOSE, _COLON, _QUOTE, _BACKSLASH = b'{}:"\\'
_SQUARE_TO_CURLY = 0x20  # The one bit in which they differ.


class BadEvent(NamedTuple):
    index: int  # type: ignore[assignment]
    cause: str
    detail: str  # Holds nothing of the event, so it may be logged.


class Refused(Exception):
    """Its arguments are a cause and a detail."""


def check_shape(event: dict) -> None:
    """Raise Refused if the event is too deep or too wide. A list counts as one field."""
    level: list[Any] = [event]
    for _ in range(MAX_DEPTH):
        level = [inner for outer in level for inner in _items(outer) if type(inner) in (dict, list)]
        if not level:
            break
    else:
        raise Refused("too_deep", TOO_DEEP)
    if _count_fields(event) > MAX_FIELDS:
        raise Refused("too_many_fields", f"more than {MAX_FIELDS:,} fields")


def suspects(payloads: list[bytes], sizes: np.ndarray, header: int) -> list[int]:
    """The JSON texts with enough nesting or colons to fail check_shape, which is far slower.

    A payload that starts with a zero has `header` bytes before its text.
    """
    found = np.empty(len(sizes), np.bool_)
    _mark_suspects(np.frombuffer(b"".join(payloads), np.uint8), sizes, header, found)
    return found.nonzero()[0].tolist()


@kernel
def _mark_suspects(text: np.ndarray, sizes: np.ndarray, header: int, found: np.ndarray) -> None:
    end = 0
    for index, size in enumerate(sizes):
        start, end = end + (header if size and not text[end] else 0), end + size
        event = text[start:end]
        brackets = colons = np.uint32(0)
        for place in range(len(event)):
            brackets = np.uint32(brackets + (event[place] | _SQUARE_TO_CURLY == _OPEN))
            colons = np.uint32(colons + (event[place] == _COLON))
        found[index] = colons > MAX_FIELDS or (brackets > MAX_DEPTH and _nests_too_deep(event))


@kernel
def _nests_too_deep(event: np.ndarray) -> bool:
    depth, quoted, escaped = 0, False, False
    for byte in event:
        if quoted:
            quoted, escaped = escaped or byte != _QUOTE, byte == _BACKSLASH and not escaped
        else:
            quoted = byte == _QUOTE
            depth += (byte | _SQUARE_TO_CURLY == _OPEN) - (byte | _SQUARE_TO_CURLY == _CLOSE)
            if depth > MAX_DEPTH:
                return True
    return False


def _items(container: dict | list) -> Any:
    return container.values() if isinstance(container, dict) else container


def _count_fields(event: dict) -> int:
    inner = [value for value in event.values() if type(value) is dict and value]
    return len(event) - len(inner) + sum(map(_count_fields, inner))
