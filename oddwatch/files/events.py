"""Rows of a file as the events that a producer would have sent."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from detectors.features.columns import as_list
from detectors.features.limits import MAX_DEPTH
from detectors.features.rows import Columns
from detectors.features.spellings import EXACT_INTEGERS, valid_unicode


def events_of(columns: Columns, *, typed: bool = False) -> Iterator[dict]:
    """One JSON-ready event a row, which converts exactly as the row does.

    Text that spells a number, a boolean or a list becomes one. With `typed`, the columns come
    from a format that has those types: text stays text, and dotted names are nested again.
    """
    values = [[_json_value(value, typed) for value in as_list(c)] for c in columns.values()]
    names = list(columns)
    paths = [_path(name, names) if typed else [name] for name in names]
    flat = all(len(path) == 1 for path in paths)
    for row in zip(*values, strict=True):
        yield dict(zip(names, row, strict=True)) if flat else _nested(paths, row)


def _json_value(value: Any, typed: bool, depth: int = 0) -> Any:
    if isinstance(value, float):
        if not math.isfinite(value):
            return None if math.isnan(value) else str(value)
        # A column of whole numbers is held as floats once it has a null.
        return int(value) if value.is_integer() and abs(value) < EXACT_INTEGERS else value
    if isinstance(value, str):
        return valid_unicode(value) if typed else _from_text(value)
    if isinstance(value, list) and depth < MAX_DEPTH:
        return [_json_value(item, True, depth + 1) for item in value]
    if isinstance(value, dict) and depth < MAX_DEPTH:
        return {
            valid_unicode(key): _json_value(item, True, depth + 1) for key, item in value.items()
        }
    return value


def _from_text(text: str) -> Any:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if text[:1] in "-0123456789[":
        with suppress(ValueError, RecursionError):
            value = msgspec.json.decode(text)
            if isinstance(value, list) or abs(value) < EXACT_INTEGERS:
                return value
    return text or None


def _path(name: str, names: list[str]) -> list[str]:
    """Where a field goes. It stays flat if one of its parents holds a value of its own."""
    parts = name.split(".")
    parents = (".".join(parts[:depth]) for depth in range(1, len(parts)))
    return [name] if any(parent in names for parent in parents) else parts


def _nested(paths: list[list[str]], row: tuple) -> dict:
    event: dict = {}
    for path, value in zip(paths, row, strict=True):
        parent = event
        for key in path[:-1]:
            parent = parent.setdefault(key, {})
        parent[path[-1]] = value
    return event
