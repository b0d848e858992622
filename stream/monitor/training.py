"""From a refit's rows to the version that it publishes."""

import numpy as np

from detectors.errors import InputError
from detectors.features.columns import row_count, taken
from detectors.features.rows import Columns
from detectors.features.schema import is_under
from detectors.features.times import to_seconds
from detectors.reference import Reference
from stream.monitor.history import Setup
from stream.monitor.refit import Outcome, RefitRequest, attempt
from stream.monitor.settings import MonitorSettings
from stream.monitor.tracker import Settled
from stream.monitor.version import Cause, Version
from stream.monitor.window import Spans


def warm_up_request(spans: Spans) -> RefitRequest:
    return RefitRequest(cause="warm-up", spans=spans, start=0.0, end=0.0, provisional=True)


def train(
    request: RefitRequest,
    current: Reference | None,
    setup: Setup,
    columns: Columns,
    stamps: np.ndarray | None,
) -> Outcome:
    """Fit the first model, or a candidate to replace `current`. `stamps` are Kafka's timestamps."""
    settings = setup.settings
    columns, times = _in_time_order(columns, stamps, settings)
    try:
        if current is None:
            outcome = Outcome("passed", _first_model(setup, columns, times), "", {})
        else:
            # The monitor may ignore more than the model's recipe does, or keep time differently.
            hidden = {settings.time} - {current.recipe.time}
            seen = {
                name: column
                for name, column in columns.items()
                if name not in hidden and not is_under(name, settings.ignore)
            }
            outcome = attempt(request, current, seen, times)
        if outcome.reference is not None and settings.false_alarm_rate:
            outcome.reference.check_rate(settings.false_alarm_rate)
    except InputError as error:
        return Outcome("failed", None, str(error), {})
    if outcome.result == "passed" and settings.refit == "ask" and current is not None:
        why = f"It passed its checks, and --refit ask holds every candidate. {outcome.why}"
        return Outcome("held", outcome.reference, why.strip(), outcome.evidence)
    return outcome


def version_of(request: RefitRequest, outcome: Outcome, parent: int | None) -> Version:
    """Its number is 0 until a history gives it one."""
    assert outcome.reference is not None
    return Version(
        number=0,
        parent=parent,
        cause=request.cause,
        rows=outcome.reference.rows,
        period=outcome.reference.period,
        trained={partition: end for partition, (_, end) in request.spans.items()},
        provisional=request.provisional,
        held=outcome.result == "held",
        note=outcome.why,
    )


def settled(attempt: int, outcome: Outcome, held_number: int | None) -> Settled:
    """For a refit that did not go live. Only a pin holds one that passed."""
    return Settled(
        attempt=attempt,
        result="failed" if outcome.result == "failed" else "held",
        why="The monitor is pinned." if outcome.result == "passed" else outcome.why,
        evidence=outcome.evidence,
        held_number=held_number,
    )


def brought_version(cause: Cause, reference: Reference, parent: int | None) -> Version:
    """For a model that a person fitted."""
    return Version(
        number=0, parent=parent, cause=cause, rows=reference.rows, period=reference.period
    )


def _first_model(setup: Setup, columns: Columns, times: np.ndarray | None) -> Reference:
    # An ignored field may be rare enough to be missing from the first events.
    absent = dict.fromkeys(setup.settings.ignore, [None] * row_count(columns))
    return Reference.fit({**absent, **columns}, times=times, **setup.recipe)


def _in_time_order(
    columns: Columns, stamps: np.ndarray | None, settings: MonitorSettings
) -> tuple[Columns, np.ndarray | None]:
    time = settings.time
    times = to_seconds(columns[time]) if time and time in columns else stamps
    if times is None:
        return columns, None
    order = np.argsort(times, kind="stable")
    ordered = taken(columns, order)
    return ordered, None if settings.by_rows and not settings.time else times[order]
