"""Labels from a field of the data, from a review sheet, or from a list."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from detectors.errors import InputError
from detectors.evaluation.labels import ANOMALY, ORDINARY, UNLABELLED, Truth, Unlabelled
from detectors.evaluation.study import Study, twins
from detectors.features.frames import as_columns
from detectors.features.labels import read_labels
from detectors.features.spellings import read_label
from detectors.features.wording import listed, shown
from oddwatch.tools.data import is_path
from oddwatch.tools.sheet import read_sheet

_WORDS = {
    ANOMALY: "anomaly anomalous abnormal outlier odd novel fraud attack bad 1 true t yes y x",
    ORDINARY: "ordinary normal inlier benign legit legitimate good ok 0 false f no n",
    UNLABELLED: "unknown unsure maybe unlabelled unlabeled skip na",
}
MEANINGS = {word: mark for mark, words in _WORDS.items() for word in words.split()}


def truth_of(
    study: Study, label: str | None, labels: Any, anomaly: Any, unlabelled: Unlabelled | None
) -> Truth | None:
    values = list(anomaly) if isinstance(anomaly, list | tuple | set) else [anomaly]
    values = [value for value in values if value is not None]
    if label and labels is not None:
        raise InputError("--label and --labels both give the labels. Give one.")
    if not label and labels is None:
        if values or unlabelled:
            raise InputError("--anomaly and --unlabelled need labels. Give --label or --labels.")
        return None
    if is_path(labels):
        truth = Truth.of(_from_sheet(study, labels, values), unlabelled or "ordinary", [_FOUND])
    else:
        column = (
            study.columns[label] if label else as_columns({"labels": _listed(labels)})["labels"]
        )
        truth = Truth.of(_from_column(study, column, values), unlabelled, [])
    truth.check()
    return truth


_FOUND = "A sheet holds only the anomalies that some detector found, so recall is overstated."


def _listed(labels: Any) -> Any:
    if np.ndim(labels) != 1:
        raise InputError("labels must be the path of a review sheet, or one label for each row.")
    return labels


def _from_column(study: Study, column: Sequence, anomaly: list) -> np.ndarray:
    if len(column) != len(study):
        raise InputError(
            f"There are {len(column):,} labels for {len(study):,} rows; give one a row."
        )
    marks = marks_of(column, anomaly, "The labels")
    if not anomaly and (marks == ANOMALY).mean() > 0.5:
        common = read_label(column[int(np.argmax(marks == ANOMALY))])
        raise InputError(
            f"Most rows are labelled {shown(common)}, so it may not mean an anomaly. "
            "Name the value that does with --anomaly."
        )
    return marks


def _from_sheet(study: Study, path: Any, anomaly: list) -> np.ndarray:
    """A sheet lists a record once, so its label goes to every copy."""
    rows, cells = read_sheet(path, study.columns)
    given, first = marks_of(cells, anomaly, f"The labels in {path}"), twins(study.rows)
    rows, given = rows[given != UNLABELLED], given[given != UNLABELLED]
    if not len(rows):
        raise InputError(f"{path} has no labels yet. Write anomaly or ordinary under `label`.")
    marks = np.full(len(study), UNLABELLED, np.int8)
    marks[first[rows]] = given
    marks = marks[first]
    marks[rows] = given
    if len(both := rows[marks[rows] != given]):
        raise InputError(f"{path} labels row {both[0]} as both anomaly and ordinary. Keep one.")
    return marks


def marks_of(column: Sequence, anomaly: list, subject: str) -> np.ndarray:
    """Where values are named as anomalies, every other value but "anomaly" is ordinary."""
    labels = read_labels(column)
    words = [level.casefold() for level in labels.levels]
    if anomaly:
        named = {(read_label(value) or "").casefold() for value in anomaly}
        if absent := named - set(words):
            raise InputError(
                f"{subject} never say {listed(sorted(absent))}. "
                f"Give --anomaly one of {listed(labels.levels)}."
            )
        named.add("anomaly")
        rest = [UNLABELLED if MEANINGS.get(word) == UNLABELLED else ORDINARY for word in words]
        table = [ANOMALY if word in named else mark for word, mark in zip(words, rest, strict=True)]
    elif unclear := [level for level in labels.levels if level.casefold() not in MEANINGS]:
        raise InputError(
            f"{subject} say {listed(unclear)}, which could mean either. Write anomaly or "
            "ordinary, or name each value that marks an anomaly with --anomaly."
        )
    else:
        table = [MEANINGS[word] for word in words]
    return np.array([*table, UNLABELLED], np.int8)[labels.codes]
