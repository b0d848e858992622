"""A refit's child process: read the rows back, fit, and publish the outcome.

Running it twice does no harm: the history takes one version for each attempt.
"""

import os
import sys

import msgspec

from detectors.errors import InputError
from detectors.features.records import columns_of
from stream.kafka.codecs import RegistryUnavailable
from stream.kafka.connection import Connection
from stream.kafka.model_log import ModelLog
from stream.kafka.publisher import Publisher
from stream.kafka.readback import read_spans
from stream.kafka.startup import sample_events
from stream.kafka.topics import Topics
from stream.monitor.refit import MAX_REFIT_ROWS, WARM_UP_ROWS, Outcome, RefitRequest
from stream.monitor.training import settled, train, version_of

GAVE_UP, TRY_AGAIN = 65, 75  # As in sysexits.h.


class Job(msgspec.Struct):
    connection: Connection
    topics: Topics
    attempt: int
    request: RefitRequest
    parent: int | None  # The live version.
    current: int | None  # The version in use, which differs if the live one is damaged.


def run(job: Job) -> int:
    log = ModelLog(job.connection, job.topics.models)
    reason = f"attempt {job.attempt} on {job.parent}"
    outcome = _fit(job, log)
    version = None
    if candidate := outcome.candidate:
        version = log.publish(candidate, version_of(job.request, outcome, job.parent), reason)
        if version is None or not version.held:
            return 0  # The live version changed, which settles the request.
    if job.current is None:
        print(outcome.why)
        return GAVE_UP
    publisher = Publisher(job.connection)
    publisher.append(
        job.topics.summaries, settled(job.attempt, outcome, version.number if version else None)
    )
    publisher.flush()
    return 0


def _fit(job: Job, log: ModelLog) -> Outcome:
    setup = log.history.setup
    assert setup is not None
    current = log.reference(job.current) if job.current else None
    sample = read_spans(job.connection, job.topics.events, job.request.spans, MAX_REFIT_ROWS)
    if current is None and len(sample.records) < WARM_UP_ROWS:
        why = f"Only {len(sample.records):,} events are readable, of the {WARM_UP_ROWS:,} needed."
        try:
            sample_events(job.connection, job.topics.events, newest=True)
        except InputError as cause:
            why += f" {cause}"
        return Outcome("failed", None, why, {})
    try:
        ignored = (*setup.settings.ignore, *(current.schema.ignored if current else ()))
        columns = columns_of(sample.records, ignore=ignored)
    except InputError as error:
        return Outcome("failed", None, str(error), {})
    outcome = train(job.request, current, setup, columns, sample.timestamps)
    if outcome.result == "failed" and sample.expired:
        why = f"{sample.expired:,} events of its period had expired from the topic. {outcome.why}"
        return Outcome("failed", None, why, {**outcome.evidence, "expired": sample.expired})
    return outcome


def main() -> int:
    os.nice(10)  # Scoring comes first.
    try:
        return run(msgspec.msgpack.decode(sys.stdin.buffer.read(), type=Job))
    except (InputError, RegistryUnavailable) as outage:
        print(outage)
        return TRY_AGAIN


if __name__ == "__main__":
    sys.exit(main())
