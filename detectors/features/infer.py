"""A schema from reference rows and the user's options."""

from collections.abc import Iterable, Mapping
from typing import get_args

from detectors.errors import InputError
from detectors.features.columns import row_count
from detectors.features.kinds import Choice, choose_field
from detectors.features.records import check_field_count, check_name
from detectors.features.rows import Columns
from detectors.features.schema import Field, Kind, Schema, is_under
from detectors.features.times import check_times
from detectors.features.wording import listed, require_fields, shown


def infer_schema(
    columns: Columns,
    *,
    time: str | None = None,
    ignore: Iterable[str] = (),
    types: Mapping[str, Kind] | None = None,
    check_names: bool = True,
) -> Schema:
    """Choose a kind for every column. Rows are in arrival order.

    A refit passes `check_names=False`: a field that the first fit knew may be gone by then.
    """
    ignored, types = tuple(ignore), types or {}
    if not row_count(columns):
        raise InputError("The data has no rows. Give rows from a period that was ordinary.")
    check_field_count(columns.keys())
    if check_names:
        _check_names(columns, time, ignored, types)
    choices: dict[str, Choice] = {}
    for name, column in columns.items():
        check_name(name)
        if name == time:
            choices[name] = "the event time"
        elif is_under(name, ignored):
            choices[name] = "ignored, as asked"
        else:
            choices[name] = choose_field(name, column, types.get(name))
    return _schema(choices, time, ignored)


def _check_names(
    columns: Columns, time: str | None, ignored: tuple[str, ...], types: Mapping[str, Kind]
) -> None:
    require_fields(ignored, columns.keys(), "--ignore", objects=True)
    require_fields(types, columns.keys(), "--type")
    if time is not None:
        require_fields([time], columns.keys(), "--time")
        check_times(time, columns[time])
    for name, kind in types.items():
        if kind not in get_args(Kind):
            raise InputError(
                f"--type gives {shown(name)} the type {shown(kind)}. "
                f"Use one of {listed(get_args(Kind))}."
            )


def _schema(choices: dict[str, Choice], time: str | None, ignored: tuple[str, ...]) -> Schema:
    fields = tuple(choice for choice in choices.values() if isinstance(choice, Field))
    # The keys of an ignored object may be personal data themselves.
    left_out = {
        name: choice
        for name, choice in choices.items()
        if isinstance(choice, str) and not is_under(name, ignored)
    } | dict.fromkeys(ignored, "ignored, as asked")
    if not fields:
        reasons = "; ".join(f"{shown(name)}: {why}" for name, why in list(left_out.items())[:4])
        raise InputError(
            f"No field is left to watch ({reasons}). "
            "Keep one with --type FIELD=number or --type FIELD=category."
        )
    return Schema(fields, left_out, time, ignored)
