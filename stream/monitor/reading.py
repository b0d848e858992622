"""A batch as one model reads it: arrays for the good events, and dead letters for the rest."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from detectors.features.columns import as_list
from detectors.features.convert import Converter
from detectors.features.rows import Rows, Unreadable
from detectors.features.schema import is_under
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


@dataclass(slots=True, kw_only=True)
class Reading:
    """`rows`, `times` and each list in `kept` have an entry for every record."""

    batch: Batch
    model: Model
    rows: Rows
    times: np.ndarray
    kept: dict[str, list]
    ignored: tuple[str, ...]
    broken: list[DeadLetter]  # Records that are no events.
    unreadable: list[Unreadable]  # Values of the wrong type.
    new_fields: dict[str, int]  # Fields that the model has never met → the first offset with each.

    def new_fields_before(self, offset: int) -> list[str]:
        return [name for name, first in self.new_fields.items() if first < offset]

    def dead_letters(self, start: int, stop: int) -> list[DeadLetter]:
        letters = {letter.record: letter for letter in self.broken}
        for bad in self.unreadable:
            detail = f"{bad.field}: expected {bad.expected}"
            letters.setdefault(bad.row, DeadLetter(bad.row, "wrong_type", detail))
        return sorted(letter for letter in letters.values() if start <= letter.record < stop)


def read_batch(batch: Batch, model: Model, settings: MonitorSettings) -> Reading:
    schema, time = model.reference.schema, settings.time
    wanted = dict.fromkeys([*schema.names, *settings.keep, *([time] if time else [])])
    converter, times, broken = Converter(schema), [], []
    kept: dict[str, list] = {name: [] for name in settings.keep}
    for columns, letters in batch.decode(list(wanted)):
        broken += [letter._replace(record=converter.rows + letter.record) for letter in letters]
        converter.add(columns)
        times += [to_seconds(columns[time])] if time else []
        for name, values in kept.items():
            values += as_list(columns[name])
        del columns  # The next part then reuses this one's memory, which is still in cache.
    rows, unreadable = converter.finish()
    ignored = (*settings.ignore, *schema.ignored)
    new = [n for n in batch.others if n not in schema.left_out and not is_under(n, ignored)]
    return Reading(
        batch=batch,
        model=model,
        rows=rows,
        times=np.concatenate(times) if time else batch.stamps,
        kept=kept,
        ignored=ignored,
        broken=broken,
        unreadable=unreadable,
        new_fields={
            name[:_LONGEST_NAME]: int(batch.offsets[batch.others[name]])
            for name in new[:NAMES_KEPT]
        },
    )
