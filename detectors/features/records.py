"""Events as dicts, turned into columns with dotted names."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import chain
from typing import Any

from detectors.errors import InputError
from detectors.features.limits import MAX_DEPTH, MAX_FIELDS
from detectors.features.picking import pick, values_of
from detectors.features.schema import is_under
from detectors.features.spellings import valid_unicode
from detectors.features.wording import shown


def columns_of(
    records: Sequence[dict], names: Sequence[str] | None = None, ignore: Collection[str] = ()
) -> dict[str, list]:
    """One list for each name, with None where a record lacks it.

    `{"a": {"b": 1}}` and `{"a.b": 1}` both give "a.b". Without `names`, every field is found.
    """
    if names is None:
        names = names_in(records, ignore)
    return pick(records, names)


def names_in(
    records: Sequence[dict], ignore: Collection[str] = (), within: Collection[str] = ()
) -> list[str]:
    """Every dotted name, in order of appearance. An object in `ignore` counts as one field.

    `within` keeps only the names under those given, whatever their case and spaces.
    """
    wanted = [fold(name) for name in within]
    names: dict[str, None] = {}
    for name in _walk(records, "", ignore, depth=1):
        if not wanted or is_under(fold(name), wanted):
            names[name] = None
            check_field_count(names)
    return list(names)


def fold(name: str) -> str:
    """A field's name without regard to case, spaces and underscores."""
    return "".join(name.casefold().replace("_", " ").split())


def check_name(name: Any) -> None:
    if not isinstance(name, str) or valid_unicode(name) != name:
        raise InputError(f"The field name {shown(name)} is not text. Use text for every key.")


def check_field_count(names: Collection[str]) -> None:
    if len(names) <= MAX_FIELDS:
        return
    parent, count = Counter(name.rpartition(".")[0] for name in names).most_common(1)[0]
    if parent and count > MAX_FIELDS // 2:
        remedy = f"Most are keys of {shown(parent)}: leave it out with --ignore."
    else:
        remedy = "Drop some, or put those that form an embedding in one list."
    raise InputError(f"The data has over {MAX_FIELDS:,} fields, which is the limit. {remedy}")


def _walk(
    objects: Sequence[dict], prefix: str, ignore: Collection[str], depth: int
) -> Iterator[str]:
    for key in dict.fromkeys(chain.from_iterable(objects)):
        check_name(key)
        name = prefix + key
        values = values_of(objects, key)
        types = set(map(type, values)) - {type(None)}
        nesting = {kind for kind in types if issubclass(kind, dict)}
        if not nesting or depth == MAX_DEPTH or is_under(name, ignore):
            yield name
            continue
        if types != nesting:
            yield name
        children = [value for value in values if isinstance(value, dict)]
        yield from _walk(children, name + ".", ignore, depth + 1)
