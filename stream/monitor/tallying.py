"""Count scored events into a Tally for each time slot."""

import numpy as np

from detectors.drift.baseline import Baseline
from detectors.features.rows import Rows
from stream.monitor.summary import NAMES_KEPT, Judged, Tally


def tally_scored(
    baseline: Baseline,
    version: int,
    rows: Rows,
    scores: np.ndarray,
    novel: np.ndarray,
    slots: np.ndarray,
    offsets: np.ndarray,
    partition: int,
) -> dict[int, Tally]:
    """Every array has one entry for each row."""
    if not len(rows):
        return {}
    distinct, groups = _group(slots)
    counts = baseline.count(rows, scores, groups, len(distinct)).astype(np.int64)
    first, last = np.empty((2, len(distinct)), np.int64)
    # Where an index repeats, the last value written stays.
    first[groups[::-1]], last[groups] = offsets[::-1], offsets
    tallies = [
        Tally({partition: (start, end + 1)}, events, 0, {version: Judged(events, flagged, bins)})
        for start, end, events, flagged, bins in zip(
            first.tolist(),
            last.tolist(),
            np.bincount(groups).tolist(),
            np.bincount(groups[novel], minlength=len(distinct)).tolist(),
            counts,
            strict=True,
        )
    ]
    _name_unseen(baseline, rows, groups, [tally.judged[version] for tally in tallies])
    return dict(zip(distinct.tolist(), tallies, strict=True))


def _group(slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct slots, and each row's index among them. Only the starts of runs are sorted."""
    if (slots == slots[0]).all():
        return slots[:1], np.zeros(len(slots), np.int32)
    starts = np.concatenate(([0], np.flatnonzero(slots[1:] != slots[:-1]) + 1, [len(slots)]))
    distinct, group_of_run = np.unique(slots[starts[:-1]], return_inverse=True)
    return distinct, np.repeat(group_of_run.astype(np.int32), starts[1:] - starts[:-1])


def _name_unseen(baseline: Baseline, rows: Rows, groups: np.ndarray, judged: list[Judged]) -> None:
    masks = baseline.unseen(rows)
    for field, labels in zip(
        rows.schema.categories if masks else [], rows.categories, strict=False
    ):
        if (mask := masks.get(field.name)) is None:
            continue
        pairs, events = np.unique(
            groups[mask].astype(np.int64) * len(labels.levels) + labels.codes[mask],
            return_counts=True,
        )
        # A stream of ever-new categories has as many pairs as events: name only the commonest.
        for index in np.argsort(-events, kind="stable")[: NAMES_KEPT * len(judged)].tolist():
            group, code = divmod(int(pairs[index]), len(labels.levels))
            levels = judged[group].unseen.setdefault(field.name, {})
            if len(levels) < NAMES_KEPT:
                levels[labels.levels[code]] = int(events[index])
