"""From each window's verdict to incidents: one start and one end, however borderline the stream.

    steady ──a drifted window──► episode ──the same cause again, or breakage──► incident
       ▲                            │                                              │
       └────────calm windows────────┴─────────calm windows, or a model of it───────┘

A window is calm only well below the alarm line. Between the two, nothing changes state.
"""

from collections import Counter
from dataclasses import dataclass

import msgspec

from detectors.drift.breakage import Breakage
from detectors.drift.judge import Verdict
from stream.monitor.stretches import Mark, Stretch

SCORE = ""  # The novelty score, among causes that are otherwise field names.

_CALM_LEVEL = 0.5
_CALM_STEPS = 3
_STRONG_LEVEL = 1.3  # Two windows in a row at this level open an incident. Weaker ones need three
_WEAK_STEPS, _RECENT_STEPS = 3, 5  # of the last five.
_CLEAR_LEVEL = 2.5
_MAX_RELAPSES = 6
_MAX_STRETCHES = 12
_MAX_STRETCH_BYTES = 300_000


@dataclass(frozen=True, slots=True)
class Step:
    """The evidence of one window, or of several small ones pooled."""

    stretch: Stretch
    verdict: Verdict | None  # None where no event could be read.
    causes: dict[str, float]  # Those at or above the alarm line → their level.
    levels: dict[str, float]  # The level of every possible cause.
    broken: dict[str, Breakage]
    pooled: bool = False


class Incident(msgspec.Struct):
    id: str
    since: float
    fields: list[str]


class Episode(msgspec.Struct):
    """A run of drifted windows. It is an incident once it has persisted."""

    start: Mark
    clear: bool = False  # Single windows show it. Otherwise it is followed in pooled ones.
    incident: Incident | None = None
    lasted: float = 0.0  # The length of its windows that were not calm.
    stretches: list[Stretch] = []  # Its counts. The first may mix rows from before the change.
    recent: list[dict[str, float]] = []  # The causes of the last steps.
    peak: float = 0.0  # Its highest level.
    steps: int = 0  # Drifted ones.
    hits: dict[str, int] = {}  # Cause → steps.
    broken: dict[str, Breakage] = {}
    ever_broken: bool = False
    new_fields: list[str] = []
    calm_steps: int = 0
    calm_length: float = 0.0

    def add(self, step: Step) -> None:
        self.recent = [*self.recent, step.causes][-_RECENT_STEPS:]
        self.broken = step.broken
        self.ever_broken |= bool(step.broken)
        self._keep(step.stretch)
        if step.causes:
            self.steps += 1
            self.peak = max(self.peak, *step.causes.values())
            plain = SCORE in step.causes or max(step.causes.values()) >= _CLEAR_LEVEL
            self.clear |= bool(step.broken) or (plain and not step.pooled)
            self.hits = dict(Counter(self.hits) + Counter(list(step.causes)))
        # Before an incident opens, only drifted windows keep an episode alive.
        if step.causes or (self.incident and self._still_moved(step)):
            self.lasted += step.stretch.length
            self.calm_steps, self.calm_length = 0, 0.0
        else:
            self.calm_steps += 1
            self.calm_length += step.stretch.length

    def was_chance(self, step: Step) -> bool:
        """Whether this drifted step has nothing to do with the few before it."""
        return self.incident is None and not self.hits.keys() & step.causes.keys()

    @property
    def persists(self) -> bool:
        latest = self.recent[-1]
        before = self.recent[-2] if len(self.recent) > 1 else {}
        return bool(self.broken) or any(
            min(level, before.get(cause, 0)) >= _STRONG_LEVEL
            or sum(cause in causes for causes in self.recent) >= _WEAK_STEPS
            for cause, level in latest.items()
        )

    @property
    def fields(self) -> list[str]:
        """Those that drifted in a good part of the episode, rather than once by chance."""
        return [name for name, hits in self.hits.items() if name != SCORE and 3 * hits > self.steps]

    def is_over(self, relapses: int, least_calm: float) -> bool:
        """Each relapse doubles the calm that is needed, so a borderline stream can't flap."""
        if self.incident is None:
            return self.calm_steps >= _CALM_STEPS
        needed = _CALM_STEPS * 2 ** min(relapses, _MAX_RELAPSES)
        return self.calm_steps >= needed and self.calm_length >= least_calm

    def _still_moved(self, step: Step) -> bool:
        """Only the episode's own causes count: among many fields, some other is always warm."""
        own = (cause for cause, hits in self.hits.items() if 3 * hits > self.steps)
        # What was far beyond the line is no borderline case: once below it, it has gone.
        calm = min(max(self.peak / 10, _CALM_LEVEL), 1)
        return any(step.levels.get(cause, 0) >= calm for cause in own)

    def _keep(self, stretch: Stretch) -> None:
        """Bounded: the two shortest neighbours merge, though never the first or the newest."""
        self.stretches.append(stretch)
        most = min(_MAX_STRETCHES, max(_MAX_STRETCH_BYTES // len(stretch.packed), 4))
        if len(self.stretches) > most:
            kept = self.stretches
            i = min(range(1, len(kept) - 2), key=lambda i: kept[i].events + kept[i + 1].events)
            kept[i : i + 2] = [kept[i] + kept[i + 1]]
