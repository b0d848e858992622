"""Picking dotted names out of nested objects."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache, reduce
from itertools import repeat
from operator import iadd, itemgetter
from typing import Any


def pick(objects: Sequence[dict], names: Sequence[str]) -> dict[str, list]:
    """One list for each name, with None where an object lacks it."""
    columns: dict[str, Any] = dict.fromkeys(names)
    _plan(tuple(columns)).fill(columns, objects)
    return columns


def values_of(objects: Sequence[dict], key: str) -> list:
    return list(map(dict.get, objects, repeat(key)))


@lru_cache(maxsize=16)
def _plan(names: tuple[str, ...]) -> "_Level":
    return _Level("", names)


class _Level:
    """What is wanted from the objects under one prefix."""

    def __init__(self, prefix: str, names: Sequence[str]) -> None:
        self._blank = dict.fromkeys(name.partition(".")[0] for name in names)
        place = {key: index for index, key in enumerate(self._blank)}
        self._leaves = [(prefix + name, place[name]) for name in names if "." not in name]
        nested: dict[str, list[str]] = {}
        for head, _, rest in (name.partition(".") for name in names if "." in name):
            nested.setdefault(head, []).append(rest)
        self._parents = [
            (head, place[head], _Level(f"{prefix}{head}.", rests)) for head, rests in nested.items()
        ]

    def fill(self, columns: dict[str, list], objects: Sequence) -> None:
        if not set(map(type, objects)) <= {dict}:
            # Copied, or a defaultdict would invent the keys that it lacks.
            objects = [dict(item) if isinstance(item, dict) else self._blank for item in objects]
        found = self._transposed(objects)
        for name, place in self._leaves:
            columns[name] = found[place]
        dotted = [key for key in set().union(*objects) if "." in key] if self._parents else []
        for head, place, level in self._parents:
            flat = {key: key[len(head) + 1 :] for key in dotted if key.startswith(head + ".")}
            level.fill(columns, _merged(objects, found[place], flat) if flat else found[place])

    def _transposed(self, objects: Sequence[dict]) -> list[list]:
        # A decoder reuses its key objects, and a dict finds the very same object fastest.
        own = {key: key for key in objects[0]} if len(objects) > 1 else {}
        keys = list(map(own.get, self._blank, self._blank))
        if len(keys) > 1:
            with suppress(KeyError):
                cells: list = reduce(iadd, map(itemgetter(*keys), objects), [])
                return [cells[place :: len(keys)] for place in range(len(keys))]
        return [values_of(objects, key) for key in keys]


def _merged(parents: Sequence[dict], children: list, flat: dict[str, str]) -> list[dict]:
    """Each child, with what its parent holds for it in dotted keys."""
    return [
        (child if isinstance(child, dict) else {})
        | {flat[key]: value for key, value in parent.items() if key in flat}
        for parent, child in zip(parents, children, strict=True)
    ]
