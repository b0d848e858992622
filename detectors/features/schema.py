"""Which fields a model reads, and as what."""

from collections.abc import Iterable
from functools import cached_property
from typing import Literal

import msgspec

Kind = Literal["number", "category", "boolean", "vector"]


def is_under(name: str, parents: Iterable[str]) -> bool:
    """Whether `name` is one of `parents`, or a field nested in one."""
    return any(name == parent or name.startswith(parent + ".") for parent in parents)


class Field(msgspec.Struct, frozen=True):
    name: str  # Nested objects give dotted names.
    kind: Kind
    why: str = ""  # How the kind was chosen, for people.
    width: int = 1  # The length of a vector.
    nullable: bool = False  # Whether some reference rows had no value.
    counts_items: bool = False  # A number that is the length of a list.
    null_words: tuple[str, ...] = ()  # What stands for null here, beside the usual spellings.


class Schema(msgspec.Struct, frozen=True, dict=True):
    fields: tuple[Field, ...]
    left_out: dict[str, str] = {}  # Field name → why no detector sees it.
    time: str | None = None
    ignored: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        return [field.name for field in self.fields]

    @cached_property
    def numbers(self) -> list[Field]:
        return [field for field in self.fields if field.kind == "number"]

    @cached_property
    def categories(self) -> list[Field]:
        """Booleans too: they are categories with the levels "true" and "false"."""
        return [field for field in self.fields if field.kind in ("category", "boolean")]

    @cached_property
    def vectors(self) -> list[Field]:
        return [field for field in self.fields if field.kind == "vector"]
