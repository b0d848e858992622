"""A category field's vocabulary, and its levels as numbers."""

from functools import cached_property
from typing import Self

import msgspec
import numpy as np

from detectors.arrays import expect, require
from detectors.features.limits import MAX_CATEGORIES
from detectors.features.rows import Labels

UNSEEN, NULL, FIRST_LEVEL = 0, 1, 2  # Codes. Levels follow, the most common first.
PROFILED_LEVELS = 512
PRIOR_ROWS = 5  # A level's mean is pulled towards the overall one as if by this many rows.
FAINT = 0.01  # A category must explain this share of some measure's variance.


class Vocabulary(msgspec.Struct, frozen=True, dict=True):
    levels: list[str]
    counts: np.ndarray  # Reference rows with each code; UNSEEN has those of dropped levels.

    @classmethod
    def fit(cls, labels: Labels) -> Self:
        counts = np.bincount(labels.codes + 1, minlength=len(labels.levels) + 1)
        seen = {labels.levels[index]: counts[index + 1] for index in np.flatnonzero(counts[1:])}
        levels = sorted(seen, key=lambda level: (-seen[level], level))[:MAX_CATEGORIES]
        kept = [counts[0], *(seen[level] for level in levels)]
        return cls(levels, np.array([len(labels.codes) - sum(kept), *kept], np.float64))

    def __len__(self) -> int:
        return len(self.levels) + FIRST_LEVEL

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {level: code for code, level in enumerate(self.levels, FIRST_LEVEL)}

    def encode(self, labels: Labels) -> np.ndarray:
        find = self._codes.get
        codes = [find(level, UNSEEN) for level in labels.levels]
        codes.append(NULL)  # A null is -1, which indexes the end.
        return np.array(codes, np.int32).take(labels.codes)

    def rows_like(self) -> np.ndarray:
        """For each code, about how many of as many fresh rows would have it.

        Unseen levels are as common as the levels that were seen once (Good, 1953).
        """
        counts = self.counts.copy()
        counts[UNSEEN] += (counts[FIRST_LEVEL:] == 1).sum()
        return counts

    @cached_property
    def rarities(self) -> np.ndarray:
        """Float32 (codes, 1). A level 55 times rarer than the commonest is at 1."""
        counts = self.rows_like() + 1
        return (np.log(counts.max() / counts) / 4).astype(np.float32)[:, None]

    def check(self) -> None:
        expect(self.counts, np.float64, len(self))
        require((self.counts >= 0).all(), "a count is negative")


def profiles(vocabulary: Vocabulary, codes: np.ndarray, measures: np.ndarray) -> np.ndarray:
    """Float32 (codes, 0 to 2): where each level's rows lie among the measures, on average.

    A category that says nothing about the measures gets no columns, so it can't add noise.
    """
    from scipy.sparse import csr_array
    from sklearn.utils.extmath import randomized_svd

    rows, count = len(codes), min(len(vocabulary), PROFILED_LEVELS)
    members = csr_array(
        (np.ones(rows), (np.minimum(codes, count), np.arange(rows))), (count + 1, rows)
    )
    sums, sizes = (members @ measures)[:count], members.sum(axis=1)[:count, None]
    freedom = max(int(np.count_nonzero(sizes)) - 1, 0)
    explained = (sums**2 / np.maximum(sizes, 1)).sum(axis=0) / (measures.var(axis=0) + 0.01)
    table = np.zeros((len(vocabulary), min(2, freedom, measures.shape[1])), np.float32)
    # Chi-square, with room for long tails and for trying many columns.
    if explained.max() < freedom + 6 * np.sqrt(2 * freedom) + 10 + FAINT * rows:
        return table[:, :0]
    means = sums / (sizes + PRIOR_ROWS)
    # A full decomposition would cost levels² × measures, for each category field.
    axes = randomized_svd(means * np.sqrt(sizes), 2, n_iter=4, random_state=0)[2]
    table[:count] = means @ axes[: table.shape[1]].T
    return table


def indicators(vocabulary: Vocabulary, most: int) -> np.ndarray:
    """Float32 (codes, 1 to `most`): a column for each of the most common levels."""
    count = max(1, min(most, len(vocabulary.levels)))
    return np.eye(len(vocabulary), count, -FIRST_LEVEL, np.float32)
