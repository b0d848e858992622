"""The policy's promises to its driver."""

import math

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from detectors.reference import Reference
from stream.monitor.policy import Policy, PolicyState
from stream.monitor.refit import attempt
from stream.monitor.version import Version
from tests.support.drift import by_rows, window_of
from tests.support.drift_streams import payments

SEED = Version(number=1, parent=None, cause="seed", rows=2000)


@pytest.fixture(scope="module")
def reference():
    return Reference.fit(payments(np.random.default_rng(0), 2000))


class Driver:
    def __init__(self, reference, window=500, version=SEED):
        self.reference, self.settings, self.row = reference, by_rows(window), 0
        self.policy, self.rng = Policy("m", self.settings), np.random.default_rng(1)
        assert self.policy.activate(version, reference, "published") == []

    def observe(self, shift, evidence=True):
        rows = payments(self.rng, self.settings.window, shift)
        window = window_of(self.reference, rows, self.row, evidence)
        self.row = window.end
        return self.policy.observe(window)

    def requests(self, shift, windows, outcome=None):
        """The windows, from 1, at which one was made."""
        made = []
        for count in range(1, windows + 1):
            if request := self.observe(shift).request:
                made.append(count)
                if outcome:
                    self.policy.settle(request, outcome, "why", {}, None)
        return made

    def restart(self):
        state = msgspec.msgpack.decode(msgspec.msgpack.encode(self.policy.state), type=PolicyState)
        self.policy = Policy("m", self.settings, state)
        self.policy.attach(SEED, self.reference)


stories = st.lists(st.tuples(st.sampled_from([0, 20, 150, 400]), st.integers(1, 12)), max_size=5)


@settings(derandomize=True, deadline=None, max_examples=15)
@given(story=stories, window=st.sampled_from([120, 500]))
def test_a_restored_policy_continues_identically_and_keeps_to_its_horizon(reference, story, window):
    steady, restarted = Driver(reference, window), Driver(reference, window)
    promises, is_open = [], False
    for count, shift in enumerate(shift for shift, times in story for _ in range(times)):
        windows, time = steady.policy.horizon()
        promises.append((count + windows - 1, time))
        restarted.restart()
        seen = steady.observe(shift)
        assert seen == restarted.observe(shift)
        for alert in seen.alerts:
            assert alert.type == ("drift_resolved" if is_open else "drift")
            is_open = not is_open
        if seen.request:
            assert all(count >= first and steady.row >= time for first, time in promises)
            for driver in (steady, restarted):
                driver.policy.settle(seen.request, "failed", "why", {}, None)


def test_the_state_stays_bounded_through_a_long_incident(reference):
    driver = Driver(reference)
    driver.requests(150, 30)
    early = len(msgspec.msgpack.encode(driver.policy.state))
    driver.requests(150, 200)
    assert len(msgspec.msgpack.encode(driver.policy.state)) < 1.1 * early


def test_one_request_stays_pending_and_leaves_out_the_first_window(reference):
    driver = Driver(reference)
    driver.requests(0, 2)
    assert driver.requests(150, 12) == [5]
    assert driver.policy.pending.spans == {0: (1500, 3500)}


def test_each_failure_doubles_the_wait(reference):
    assert Driver(reference).requests(150, 45, outcome="failed") == [5, 10, 20, 40]


def test_a_pinned_model_gets_incidents_but_no_requests(reference):
    driver = Driver(reference)
    driver.policy.pinned = True
    assert driver.requests(150, 10) == []
    assert driver.policy.incident.fields == ["amount"]
    assert driver.policy.horizon()[1] == math.inf


def test_windows_that_are_no_evidence_get_a_verdict_and_nothing_more(reference):
    driver = Driver(reference)
    seen = [driver.observe(150, evidence=False) for _ in range(8)]
    assert all(each.report.drifted and not each.alerts and not each.request for each in seen)


def test_a_rollback_is_not_undone(reference):
    driver = Driver(reference)
    (alert,) = driver.policy.activate(SEED, reference, "rolled back")
    assert alert.summary == "Rolled back to version 1."
    driver.requests(150, 5)
    outcome = attempt(driver.policy.pending, reference, payments(driver.rng, 2000, 150), None)
    assert outcome.result == "held"
    assert "rollback" in outcome.why


def test_a_rollback_is_forgotten_once_the_stream_has_long_agreed_with_it(reference):
    driver = Driver(reference)
    driver.policy.activate(SEED, reference, "rolled back")
    driver.requests(0, 25)
    driver.requests(150, 6)
    assert not driver.policy.pending.rolled_back


def test_a_refit_on_demand_takes_the_rows_since_the_change(reference):
    driver = Driver(reference)
    assert driver.policy.request_now() is None
    driver.requests(0, 4)
    driver.requests(150, 4)
    request = driver.policy.request_now()
    assert (request.cause, request.spans) == ("manual", {0: (2500, 4000)})


def slow_refit(reference, cause, arrival):
    """A driver whose calm stream has called for a refit, and what makes that refit go live."""
    driver = Driver(reference, version=msgspec.structs.replace(SEED, provisional=True))
    assert driver.requests(0, 12 if cause == "growth" else 4) == ([12] if cause == "growth" else [])
    request = driver.policy.request_now()
    assert request.cause == cause
    if arrival == "approved":
        driver.policy.settle(request, "held", "why", {}, 2)

    def finish():
        driver.reference = Reference.fit(payments(driver.rng, driver.row // 2))
        trained = {0: request.spans[0][1]}
        version = Version(number=2, parent=1, cause=cause, rows=6000, trained=trained)
        return driver.policy.activate(version, driver.reference, arrival)

    return driver, finish


@pytest.mark.parametrize("arrival", ["published", "approved"])
@pytest.mark.parametrize("cause", ["growth", "manual"])
@pytest.mark.parametrize("drifted", [1, 3])
def test_a_model_of_rows_from_before_the_drift_does_not_end_it(reference, cause, arrival, drifted):
    driver, finish = slow_refit(reference, cause, arrival)
    began = driver.row
    alerts = [alert for _ in range(drifted) for alert in driver.observe(150).alerts] + finish()
    seen = [driver.observe(150) for _ in range(6)]
    alerts += [alert for each in seen for alert in each.alerts]
    assert sorted(alert.type for alert in alerts) == ["drift", "refit"]
    assert [alert.fields for alert in alerts if alert.type == "refit"] == [[]]
    assert driver.policy.incident.since == began
    assert driver.policy.pending.cause == "drift"
    assert driver.policy.pending.spans[0][0] > began


def test_drift_that_outlives_a_refit_still_ends_and_is_never_learned(reference):
    driver, finish = slow_refit(reference, "growth", "published")
    driver.requests(150, 3)
    finish()
    (alert,) = (alert for _ in range(3) for alert in driver.observe(0).alerts)
    assert (alert.type, alert.cause) == ("drift_resolved", "returned")
    assert driver.policy.state.lineage.skipped == [(6000, driver.row)]
