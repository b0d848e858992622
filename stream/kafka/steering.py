"""What a person can do to a live monitor's models."""

import time

from detectors.errors import InputError
from detectors.reference import Reference
from stream.kafka.connection import Connection
from stream.kafka.contact import Contact
from stream.kafka.feeds import State
from stream.kafka.model_log import ModelLog
from stream.kafka.publisher import Publisher
from stream.kafka.startup import check_fields, sample_events
from stream.kafka.topics import Topics
from stream.monitor.choices import check_model
from stream.monitor.history import Activate, Pin, Reject
from stream.monitor.tracker import Asked
from stream.monitor.training import brought_version
from stream.monitor.version import Arrival, Version
from stream.monitor.wire import DamagedRecord

ANSWER_SECONDS = 30  # A running drift owner takes up a request well within this.
_RACED = "Another change reached the history first. See `oddwatch models list`, and try again."


class Steering:
    def __init__(self, connection: Connection, name: str) -> None:
        self._connection, self._topics = connection, Topics.of(name, name)
        contact = Contact(connection, self._topics.models)
        unknown = InputError(
            f"{connection.broker} has no monitor {name!r}. Give --name as its workers have it, or"
            " start one with `oddwatch run`."
        )
        if not contact.partitions(self._topics.models):
            raise unknown
        contact.require(self._topics.models, "Read")
        self._log = ModelLog(connection, self._topics.models)
        self.history = self._log.history
        if self.history.setup is None:
            raise unknown
        self.setup = self.history.setup

    def version(self, number: int | None) -> Version:
        """None stands for the live version."""
        stored = self.history.stored.get((self.history.live if number is None else number) or 0)
        if stored is None:
            known = f"1 to {len(self.history.stored)}" if self.history.stored else "none yet"
            missing = "live version" if number is None else f"version {number}"
            raise InputError(f"There is no {missing}. The versions are: {known}.")
        return stored.version

    def reference(self, number: int) -> Reference:
        try:
            return self._log.reference(number)
        except DamagedRecord as damage:
            raise InputError(str(damage)) from None

    def push(self, reference: Reference) -> Version:
        check_model(reference, self.setup.settings, {})
        events = sample_events(self._connection, self.setup.topic, newest=True)
        check_fields(reference, events, self.setup.topic)
        version = self._log.publish(
            reference, brought_version("push", reference, self.history.live)
        )
        if version is None:
            raise InputError(_RACED)
        return version

    def approve(self, number: int | None) -> Version:
        waiting = self.history.waiting
        if number is None and not waiting:
            raise InputError("No candidate is held. `oddwatch models refit` makes one.")
        version = waiting[-1] if number is None else self.version(number)
        if not version.held:
            raise InputError(
                f"Version {number} is not held. `oddwatch models rollback {number}` makes it live."
            )
        return self._activate(version, "approved")

    def reject(self, number: int | None) -> list[int]:
        """None stands for all that wait."""
        waiting = [version.number for version in self.history.waiting]
        if number is None and not waiting:
            raise InputError("No candidate is held.")
        if number is not None and self.version(number).number not in waiting:
            raise InputError(f"Version {number} is not waiting. See `oddwatch models list`.")
        numbers = waiting if number is None else [number]
        self._log.append(Reject(numbers))
        return numbers

    def rollback(self, number: int | None) -> Version:
        if number is None and (number := self.version(None).parent) is None:
            raise InputError("The live version is the first. `oddwatch models push` replaces it.")
        version = self.version(number)
        if version.number not in self.history.lives:
            raise InputError(
                f"Version {number} was never live. `oddwatch models approve {number}` makes it so."
            )
        return self._activate(version, "rolled back")

    def pin(self, pinned: bool) -> Version:
        version = self.version(None)
        self._log.append(Pin(pinned))
        return version

    def refit(self) -> str:
        """Ask the drift owner for a refit, and wait for what comes of it."""
        if self.history.pinned:
            raise InputError("The monitor is pinned. Run `oddwatch models pin --off` first.")
        self.version(None)
        offsets: list[int] = []
        publisher = Publisher(self._connection)
        publisher.append(self._topics.summaries, Asked(), on_offset=offsets.append)
        publisher.flush()
        state, deadline = State(), time.monotonic() + ANSWER_SECONDS
        while True:
            progress = state.catch_up(self._connection, self._topics.state).progress
            if progress and progress.digested > offsets[0]:
                if not progress.refitting:
                    return progress.outcome
            elif time.monotonic() > deadline:
                raise InputError("No worker has answered. The refit will run when one starts.")
            time.sleep(0.5)

    def _activate(self, version: Version, arrival: Arrival) -> Version:
        if version.number == self.history.live:
            raise InputError(f"Version {version.number} is already live.")
        check_model(self.reference(version.number), self.setup.settings, {})
        self._log.append(Activate(version.number, self.history.live, arrival))
        if self.history.live != version.number:
            raise InputError(_RACED)
        return version
