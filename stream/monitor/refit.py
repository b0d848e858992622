"""One attempt at a refit: fit a candidate, check it on later rows, and decide if it may go live."""

from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np

from detectors.drift.faults import broken_fields
from detectors.drift.foreign import foreign_cluster
from detectors.drift.judge import tolerated_novelty
from detectors.drift.null import BURST
from detectors.drift.recent import Recent
from detectors.drift.sentences import percent
from detectors.errors import InputError
from detectors.features.rows import Columns
from detectors.features.wording import listed
from detectors.reference import Reference
from stream.monitor.refit_rows import RefitRows
from stream.monitor.version import Cause
from stream.monitor.window import Spans

MAX_REFIT_ROWS = 50_000
WARM_UP_ROWS = 1_000
HELD_OUT_SHARE = 0.2
_MIN_HELD_OUT, _MAX_HELD_OUT = 10, 5_000
_MIN_ROWS = 50
_STILL_MOVING_PSI = 0.1


class RefitRequest(msgspec.Struct, kw_only=True):
    """Places among its rows are given as shares of them, which a sample preserves."""

    cause: Cause
    spans: Spans
    start: float
    end: float
    provisional: bool
    recent: float = 1.0  # The latest rows, which called for it.
    skipped: list[tuple[float, float]] = []  # Incidents that passed.
    replaces: bool = False  # The rows are a new population, rather than more of the old.
    settled: bool = False  # They should be alike from first to last.
    extends: float | None = None  # They join the model's own rows, and are this many times as long.
    rate: float | None = None  # The monitor's false-alarm rate.
    timed: bool = False  # The rows' times are on the live model's clock.
    retyped: list[str] = []
    new_fields: list[str] = []
    rolled_back: bool = False


class Outcome(NamedTuple):
    result: Literal["passed", "held", "failed"]
    reference: Reference | None
    why: str
    evidence: dict[str, Any]

    @property
    def candidate(self) -> Reference | None:
        """The model, if it is fit to become a version."""
        return None if self.result == "failed" else self.reference


def rows_needed(rate: float, model_rows: int) -> int:
    """Enough for ten false alarms, to place the threshold. Never more than the model had itself."""
    return int(max(min(10 / rate, model_rows, MAX_REFIT_ROWS / 2), 200, 0.3 / rate))


def attempt(
    request: RefitRequest, current: Reference, columns: Columns, times: np.ndarray | None
) -> Outcome:
    """`columns` are an even sample of the request's spans, in time order."""
    rows = RefitRows.of(columns, times, request.recent, request.skipped)
    if len(rows) < _MIN_ROWS:
        why = f"Only {len(rows)} of its rows could be read, and it needs {_MIN_ROWS}."
        return Outcome("failed", None, why, {"rows": len(rows)})
    rate, kept = request.rate or current.recipe.false_alarm_rate, current.baseline.sample
    latest = rows.last(max(int(rows.recent.sum()), _MIN_ROWS))
    hold = _hold(request, current, latest)
    if kept and request.extends is not None:
        rows = rows.after(kept, current, request.extends, rate)
    elif kept and request.cause == "growth" and latest.is_steady(current):
        rows = latest  # The model was fitted while the stream moved, and it has stood still since.
    try:
        outcome = _checked_candidate(request, current, rows, rate)
    except InputError as error:
        outcome = Outcome("failed", None, str(error), {})
    if hold:
        return Outcome("held", outcome.reference, hold.why, outcome.evidence | hold.evidence)
    if outcome.result == "passed" and request.rolled_back:
        why = "It passed its checks, but the live version was chosen by a rollback."
        return outcome._replace(result="held", why=why)
    return outcome if outcome.result == "passed" else outcome._replace(reference=None)


def _hold(request: RefitRequest, current: Reference, rows: RefitRows) -> Outcome | None:
    recent = Recent.of(current, rows.columns, rows.times if request.timed else None)
    broken = broken_fields(recent, request.new_fields)
    broken |= dict.fromkeys(request.retyped, "has changed type")
    if broken:
        faults = [f"{listed([name])} {fault}" for name, fault in broken.items()]
        more = f"; so have {len(faults) - 3} more" if len(faults) > 3 else ""
        why = f"A producer looks broken: {'; '.join(faults[:3])}{more}."
        return Outcome("held", None, why, {"broken": broken})
    steady = request.replaces or current.baseline.sample is None
    if cluster := foreign_cluster(recent, steady):
        rest = "is unchanged" if cluster.rest_unchanged else "has moved as well"
        where = f" ({'. '.join(cluster.differences)})" if cluster.differences else ""
        why = (
            f"{percent(cluster.share)} of events form a foreign cluster{where}, while the rest "
            f"{rest}. A refit would stop flagging them."
        )
        return Outcome("held", None, why, {"foreign_cluster": msgspec.to_builtins(cluster)})
    return None


def _checked_candidate(
    request: RefitRequest, current: Reference, rows: RefitRows, rate: float
) -> Outcome:
    """A candidate that fails is returned too: if it is held, a person may still want it."""
    held_out = int(np.clip(rows.recent.sum() * HELD_OUT_SHARE, _MIN_HELD_OUT, _MAX_HELD_OUT))
    candidate = rows.take(np.arange(len(rows) - held_out)).fitted_like(current)
    candidate.check_rate(rate)
    later = rows.last(held_out).columns
    now, before = (Recent.of(model, later, None) for model in (candidate, current))
    share, old_share = (float((each.p_values <= rate).mean()) for each in (now, before))
    evidence = {"held_out": held_out, "novel_share": share, "novel_share_before": old_share}
    flags = f"flags {percent(share)} of {held_out:,} later rows (before: {percent(old_share)})."
    if share > _most_flagged(request, rate, held_out, old_share):
        return Outcome("failed", candidate, f"The candidate {flags}", evidence)
    if not request.settled:  # The latest rows are the ones that it can least do without.
        return Outcome("passed", rows.fitted_like(current), f"A trial fit {flags}", evidence)
    findings = now.verdict(slice(None)).fields
    if moving := [n for n, f in findings.items() if f.drifted and f.psi > _STILL_MOVING_PSI]:
        why = f"The stream is still moving: {listed(moving, 3)} drifted again in the later rows."
        return Outcome("failed", candidate, why, evidence | {"moving": moving})
    return Outcome("passed", candidate, f"It {flags}", evidence)


def _most_flagged(request: RefitRequest, rate: float, held_out: int, old_share: float) -> float:
    """An unsettled stream always brings something new. There, a candidate that adds to the model
    has only to be no worse than it, and one that replaces it to be much better."""
    tolerated = tolerated_novelty(rate)
    most = tolerated + 2 * (tolerated / held_out) ** 0.5
    if request.settled:
        return most
    return most + BURST / held_out + (old_share / 4 if request.replaces else old_share)
