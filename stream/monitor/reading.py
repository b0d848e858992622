"""A batch as one model reads and scores it, with dead letters for the records that it can't."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from detectors.features.columns import as_list
from detectors.features.convert import Converter
from detectors.features.rows import Rows, Unreadable
from detectors.features.schema import Schema, is_under
from detectors.features.times import to_seconds
from detectors.reference import Reference
from stream.monitor.batch import Batch, DeadLetter
from stream.monitor.settings import MonitorSettings
from stream.monitor.summary import NAMES_KEPT
from stream.monitor.version import Version

_LONGEST_NAME = 200


class Model(NamedTuple):
    version: Version
    reference: Reference


class Decoded(NamedTuple):
    """What a batch holds beside the model's fields. `times` and `kept` cover every record."""

    times: np.ndarray
    kept: dict[str, list]
    broken: list[DeadLetter]  # Records that are no events.
    ignored: tuple[str, ...]
    new_fields: dict[str, int]  # Fields that the model has never met → the first offset with each.


@dataclass(slots=True, kw_only=True)
class Reading:
    """`rows` and the arrays have an entry for every record."""

    batch: Batch
    model: Model
    decoded: Decoded
    rows: Rows
    unreadable: list[Unreadable]  # Values of the wrong type.
    scores: np.ndarray
    p_values: np.ndarray
    novel: np.ndarray  # Never true of a dead letter.
    reasons: np.ndarray  # A list of them for each novel record.

    def new_fields_before(self, offset: int) -> list[str]:
        return [name for name, first in self.decoded.new_fields.items() if first < offset]

    def dead_letters(self, start: int, stop: int) -> list[DeadLetter]:
        letters = {letter.record: letter for letter in self.decoded.broken}
        for bad in self.unreadable:
            detail = f"{bad.field}: expected {bad.expected}"
            letters.setdefault(bad.row, DeadLetter(bad.row, "wrong_type", detail))
        return sorted(letter for letter in letters.values() if start <= letter.record < stop)


def read_batches(
    batches: Sequence[Batch], model: Model, settings: MonitorSettings
) -> list[Reading]:
    """Several at once, since scoring a few events costs nearly as much as a few hundred."""
    reference = model.reference
    converter = Converter(reference.schema)
    parts, decoded, dead = [], [], []
    for batch in batches:
        start = converter.rows
        decoded.append(_decode(batch, converter, reference.schema, settings))
        parts.append(slice(start, converter.rows))
        dead += [start + letter.record for letter in decoded[-1].broken]
    rows, unreadable = converter.finish()
    scores = reference.score_rows(rows)
    p_values = reference.p_values(scores)
    novel = p_values <= (settings.false_alarm_rate or reference.recipe.false_alarm_rate)
    novel[dead + [bad.row for bad in unreadable]] = False
    reasons = _reasons(reference, rows, novel)
    return [
        Reading(
            batch=batch,
            model=model,
            decoded=beside,
            rows=rows.take(part),
            unreadable=[
                replace(bad, row=bad.row - part.start)
                for bad in unreadable
                if part.start <= bad.row < part.stop
            ],
            scores=scores[part],
            p_values=p_values[part],
            novel=novel[part],
            reasons=reasons[part],
        )
        for batch, beside, part in zip(batches, decoded, parts, strict=True)
    ]


def _decode(
    batch: Batch, converter: Converter, schema: Schema, settings: MonitorSettings
) -> Decoded:
    """The model's own fields go to the converter."""
    time, first = settings.time, converter.rows
    wanted = dict.fromkeys([*schema.names, *settings.keep, *([time] if time else [])])
    times, broken = [], []
    kept: dict[str, list] = {name: [] for name in settings.keep}
    for columns, letters in batch.decode(list(wanted)):
        broken += [bad._replace(record=converter.rows - first + bad.record) for bad in letters]
        converter.add(columns)
        times += [to_seconds(columns[time])] if time else []
        for name, values in kept.items():
            values += as_list(columns[name])
        del columns  # The next part then reuses this one's memory, which is still in cache.
    ignored = (*settings.ignore, *schema.ignored)
    new = [n for n in batch.others if n not in schema.left_out and not is_under(n, ignored)]
    offsets = {n[:_LONGEST_NAME]: int(batch.offsets[batch.others[n]]) for n in new[:NAMES_KEPT]}
    return Decoded(np.concatenate(times) if time else batch.stamps, kept, broken, ignored, offsets)


def _reasons(reference: Reference, rows: Rows, novel: np.ndarray) -> np.ndarray:
    reasons, flagged = np.empty(len(rows), object), np.flatnonzero(novel)
    if len(flagged):
        found = reference.explain(rows.take(flagged))
        reasons[flagged] = np.fromiter(found, object, len(found))
    return reasons
