"""The drift policy: closed windows in; reports, alerts and refit requests out."""

import math
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

import msgspec

from detectors.drift.judge import FieldFinding, Finding, Judge, Verdict
from detectors.reference import Reference
from stream.monitor.alerts import Alert
from stream.monitor.announcer import Announcer
from stream.monitor.evidence import Examiner, Pool, unreadable_shares
from stream.monitor.incidents import Episode, Incident, Step
from stream.monitor.lineage import Lineage, Plan
from stream.monitor.planner import Planner, Setbacks
from stream.monitor.refit import RefitRequest
from stream.monitor.settings import MonitorSettings
from stream.monitor.stretches import Stretch
from stream.monitor.version import Arrival, Version
from stream.monitor.window import Window

MIN_WINDOW_EVENTS = 50  # A time window with fewer joins the next.
_RELAPSE_STEPS = 10  # Drift that is back within this many times the calm that ended it relapsed.
_MAX_NEW_FIELDS = 20
_FAMILIAR_WINDOWS = 3
_MAX_FAMILIAR = 200


class WindowReport(msgspec.Struct, kw_only=True):
    start: float
    end: float
    events: int
    novel: int
    late: int
    model: int
    drifted: bool | None  # This window's own verdict. None where it has too few events for one.
    fields: dict[str, FieldFinding] = {}
    joint: Finding | None = None  # The relations between number fields.
    score: Finding | None = None  # The novelty score.
    unreadable: dict[str, int] = {}


class Observation(NamedTuple):
    report: WindowReport
    alerts: list[Alert]
    request: RefitRequest | None


class PolicyState(msgspec.Struct):
    activations: int = 0
    lineage: Lineage = msgspec.field(default_factory=Lineage)
    pool: Pool = msgspec.field(default_factory=Pool)
    episode: Episode | None = None
    setbacks: Setbacks = msgspec.field(default_factory=Setbacks)
    pending: Plan | None = None
    held: Plan | None = None  # Someone may yet approve it.
    familiar: dict[str, int] = {}  # Name → the calm windows that it was in.
    relapses: int = 0
    relapse_until: float = -math.inf
    relapse_fields: list[str] = []


class Policy:
    def __init__(
        self, monitor: str, settings: MonitorSettings, state: PolicyState | None = None
    ) -> None:
        self._monitor, self._settings = monitor, settings
        self.state = state or PolicyState()
        self.pinned = False

    @property
    def pending(self) -> RefitRequest | None:
        return self.state.pending.request if self.state.pending else None

    @property
    def incident(self) -> Incident | None:
        return self.state.episode.incident if self.state.episode else None

    def attach(self, version: Version, reference: Reference) -> None:
        """Continue from a saved state, with the version that was live in it."""
        settings, lineage = self._settings, self.state.lineage
        if not self.state.activations:
            self.state.activations = 1
            lineage.restart(version, rolled_back=False)
        rate = settings.false_alarm_rate or reference.recipe.false_alarm_rate
        judge = Judge(reference.baseline, rate, settings.psi_cutoff)
        # A model that was fitted on a time field knows nothing of Kafka's timestamps.
        timed = not settings.by_rows and reference.schema.time in (None, settings.time)
        thinning = min(reference.rows / lineage.events, 1)
        self._version = version
        self._examiner = Examiner(judge, timed, thinning, settings.psi_cutoff is not None)
        self._planner = Planner(settings, self._examiner, lineage, reference.rows)
        self._announcer = Announcer(self._monitor, settings, version.number, judge)

    def activate(self, version: Version, reference: Reference, arrival: Arrival) -> list[Alert]:
        """A version has gone live."""
        state, incident, episode = self.state, self.incident, None
        plan = state.held if arrival == "approved" else state.pending
        if plan and arrival != "rolled back" and version.trained == plan.trained:
            rested = self._examiner.judge.baseline.sample and not reference.baseline.sample
            state.lineage.adopt(plan, version.provisional, bool(rested), self._settings.refit_after)
            if state.episode and state.episode.start.events >= plan.end.events:
                # The drift began after this model's last row, so the model is no answer to it.
                incident, episode = None, state.episode
                episode.stretches = []  # They were counted in the old model's bins.
        else:
            state.lineage.restart(version, rolled_back=arrival == "rolled back")
        state.pool, state.setbacks, state.episode = Pool(), Setbacks(), episode
        state.pending = state.held = None
        state.relapses, state.relapse_until = 0, -math.inf
        state.activations += 1
        self._meet(reference.schema.left_out, _FAMILIAR_WINDOWS)
        self.attach(version, reference)
        if state.activations == 1:
            return []
        now = state.lineage.now
        alerts: list[Alert] = [
            self._announcer.refit(version, arrival, incident, now, state.activations)
        ]
        if incident:
            alerts.append(self._announcer.resolved(incident, "refit", now))
        return alerts

    def observe(self, window: Window) -> Observation:
        state = self.state
        stretch = state.lineage.advance(window, learnable=self._version.cause == "warm-up")
        verdict, unreadable = self._examiner.verdict(stretch), unreadable_shares(window)
        report = self._report(window, verdict, bool(unreadable))
        if report.drifted is False:
            self._meet(window.new_fields, 1)
        if not window.evidence or report.drifted is None:
            return Observation(report, [], None)
        step = self._examiner.step(state.pool, state.episode, stretch, verdict, unreadable)
        if step is None:
            return Observation(report, [], None)
        alerts = self._follow(step, window.new_fields, unreadable)
        return Observation(report, alerts, self._request(step))

    def settle(
        self,
        request: RefitRequest,
        result: Literal["held", "failed"],
        why: str,
        evidence: dict[str, Any],
        held_number: int | None,
    ) -> list[Alert]:
        """The pending refit did not go live."""
        state, setbacks, now = self.state, self.state.setbacks, self.state.lineage.now
        plan, state.pending = state.pending, None
        if plan and result == "held":
            state.held = plan
        if request.cause == "growth":
            state.lineage.postpone_growth()
        elif plan and state.episode and request.cause == "drift":
            setbacks.note(plan, result == "held", state.episode, self._settings.refit_after)
        if result == "held":
            return [self._announcer.held(request, why, evidence, held_number, now)]
        return [self._announcer.failed(request, why, evidence, now)]

    def request_now(self) -> RefitRequest | None:
        """A refit that a person asked for. None if there are no rows for one."""
        if self.state.pending is None:
            self.state.pending = self._planner.on_demand(self.state.episode)
        return self.pending

    def horizon(self) -> tuple[int, float]:
        """No request comes before this many windows, nor from one that ends before this time."""
        state = self.state
        if self.pinned or self._settings.refit == "off":
            return 1, math.inf
        growth = self._planner.growth_time()
        if not state.lineage.now.events:  # Nothing is known of the stream's clock yet.
            return 1 if growth < math.inf else 2, -math.inf
        counted = state.pool.waiting.start if state.pool.waiting else state.lineage.now
        drift = counted.time + self._planner.wait(state.episode, state.setbacks)
        return 1 if state.episode or growth <= drift else 2, min(growth, drift)

    def _meet(self, names: Iterable[str], windows: int) -> None:
        """A name that was there all along is no sign of a rename, though the model lacks it."""
        familiar = self.state.familiar
        for name in names:
            if name in familiar or len(familiar) < _MAX_FAMILIAR:
                familiar[name] = min(familiar.get(name, 0) + windows, _FAMILIAR_WINDOWS)

    def _follow(
        self, step: Step, new_fields: list[str], unreadable: dict[str, float]
    ) -> list[Alert]:
        state = self.state
        if step.causes and (state.episode is None or state.episode.was_chance(step)):
            state.episode = Episode(step.stretch.start)
        episode = state.episode
        state.lineage.note_calm(None if episode else step.stretch, self._settings.refit_after)
        if episode is None:
            return []
        episode.add(step)
        appeared = [name for name in new_fields if state.familiar.get(name, 0) < _FAMILIAR_WINDOWS]
        episode.new_fields = list(dict.fromkeys(episode.new_fields + appeared))[:_MAX_NEW_FIELDS]
        if episode.is_over(state.relapses, self._planner.least_calm(episode)):
            return self._end(episode, step.stretch)
        if episode.incident is None and episode.persists:
            again = episode.start.time <= state.relapse_until and (
                not episode.fields or set(episode.fields) & set(state.relapse_fields)
            )
            state.relapses = state.relapses + 1 if again else 0
        elif episode.incident is None or not self._announcer.has_news(episode, step):
            return []
        return [self._announcer.drift(episode, step, unreadable)]

    def _end(self, episode: Episode, latest: Stretch) -> list[Alert]:
        state = self.state
        was_held = state.setbacks.held is not None
        state.episode, state.setbacks = None, Setbacks()
        if episode.incident is None:
            return []
        if self._planner.is_change(episode) or episode.ever_broken or was_held:
            state.lineage.skip(episode.start, latest.end)
        state.relapse_until = latest.end.time + _RELAPSE_STEPS * episode.calm_length
        state.relapse_fields = episode.fields
        return [self._announcer.resolved(episode.incident, "returned", latest.end)]

    def _request(self, step: Step) -> RefitRequest | None:
        state = self.state
        if state.pending or self.pinned or self._settings.refit == "off":
            return None
        if state.episode is None:
            state.pending = self._planner.for_growth(step.stretch)
        elif state.episode.incident:
            state.pending = self._planner.for_drift(state.episode, step, state.setbacks)
        return self.pending

    def _report(self, window: Window, verdict: Verdict | None, unreadable: bool) -> WindowReport:
        report = WindowReport(
            start=window.start,
            end=window.end,
            events=window.events,
            novel=window.novel,
            late=window.late,
            model=self._version.number,
            drifted=unreadable or None,
            unreadable=window.unreadable,
        )
        if verdict:
            report.drifted = unreadable or verdict.drifted
            report.fields, report.joint, report.score = verdict.fields, verdict.joint, verdict.score
            for name, levels in window.unseen.items():
                report.fields[name].unseen = levels
        return report
