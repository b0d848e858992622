"""Records one monitor's internal topics: `python -m tests.support.topic_fixtures FOLDER`.

Run it once for each new format. A released format's fixtures are never made again.
"""

import sys
import tempfile
from pathlib import Path

import msgspec

from oddwatch import Reference
from stream.kafka.model_log import ModelLog
from tests.support.command import run_here
from tests.support.kafka import Broker
from tests.support.payments import ODD, payments
from tests.support.workers import Monitor


def live(broker, monitor):
    """A life that writes every kind of record: drift, a held refit, and a person's commands."""

    def send(start, count, surcharge):
        broker.produce(monitor.topic, payments(start, count, surcharge), partition=0)
        worker.wait(lambda: len(monitor.windows()) == (start + count) // 1000)
        worker.wait(lambda: monitor.caught_up(start + count))

    worker = monitor.start()
    send(0, 1500, 0)
    send(1500, 6000, 150)
    for command in (["reject"], ["approve", 2], ["rollback"], ["refit"], ["pin"]):
        assert run_here("models", *command, *monitor.target).returncode == 0
        worker.wait(lambda: monitor.progress().epoch == monitor.history().epoch)
    send(7500, 1000, 150)
    assert worker.stop() == 0


def record(folder):
    with Broker() as broker, tempfile.TemporaryDirectory() as scratch:
        model = Path(scratch, "model")
        Reference.fit(payments(-2000, 1000), time="time", detector="mahalanobis").save(model)
        options = ("--model", model, "--refit", "ask", "--refit-after", "4m")
        with Monitor(broker, broker.create_topic("payments", 2), *options) as monitor:
            live(broker, monitor)
            for role in ("models", "summaries", "state"):
                messages = broker.messages(getattr(monitor.topics, role))
                records = [(message.key(), message.value()) for message in messages]
                (folder / f"{role}.msgpack").write_bytes(msgspec.msgpack.encode(records))
            log, events = ModelLog(monitor.connection, monitor.topics.models), payments(0, 3)
            events[0] |= ODD
            recorded = {
                "lives": log.history.lives,
                "events": events,
                "scores": [
                    log.reference(n).score(events).score.tolist() for n in log.history.stored
                ],
                "windows": [[w["start"], w["events"], w["novel"]] for w in monitor.windows()],
            }
    (folder / "recorded.json").write_bytes(msgspec.json.format(msgspec.json.encode(recorded)))


if __name__ == "__main__":
    record(Path(sys.argv[1]))
