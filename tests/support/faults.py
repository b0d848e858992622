"""The fault harness: payments flow through three workers while everything is done to them."""

import json
import random
import signal
import sys
import threading
import time
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from confluent_kafka import Producer
from confluent_kafka.admin import NewPartitions

from oddwatch import Reference
from oddwatch.payments import Payments
from stream.kafka.transport import SESSION_SECONDS
from tests.support.kafka import unique, wait_for
from tests.support.workers import Monitor

START = 1_750_000_000
WINDOWS = 120  # However many events are sent.
RESUME_SECONDS = 30
ODD_EVERY, BROKEN_EVERY = 251, 1009
FAULTS = ("kill", "freeze", "add_worker", "remove_worker", "restart_broker", "add_partitions")


@dataclass
class Findings:
    order: list = field(default_factory=list)
    resumed_after: list = field(default_factory=list)
    sent: int = 0
    planted: int = 0
    repeats: int = 0
    late: int = 0
    versions: int = 0


class Traffic(threading.Thread):
    """Sends at a steady rate up to `allowed`, so that each fault lands on moving traffic."""

    def __init__(self, address, topic, events, seed):
        super().__init__(daemon=True)
        self.payments = Payments(np.random.default_rng(seed))
        self.total, self.allowed, self.sent, self.partitions = events, 0, 0, 6
        self.seconds_apart = WINDOWS * 60 / events
        self.planted, self.broken, self.errors = set(), 0, []
        self._topic = topic
        self._producer = Producer(
            {
                "bootstrap.servers": address,
                "enable.idempotence": True,
                "queue.buffering.max.messages": 0,
                "topic.metadata.refresh.interval.ms": 1000,
                "log_level": 0,
            }
        )

    def run(self):
        step = self.total // 1000
        while self.sent < self.total:
            time.sleep(0.05)
            numbers = np.arange(self.sent, min(self.sent + step, self.allowed))
            events = self.payments.at(START + numbers * self.seconds_apart)
            for number, event in zip(numbers.tolist(), events, strict=True):
                self._send(number, event)
            self._producer.flush()
            self.sent += len(numbers)

    def _send(self, number, event):
        if number % ODD_EVERY == 0:
            event["amount"] = 10_000.0 + number % 5000
            self.planted.add(event["payment_id"])
        value = json.dumps(event)
        if number % BROKEN_EVERY == 1 and event["payment_id"] not in self.planted:
            value, self.broken = value[:-9], self.broken + 1
        self._producer.produce(
            self._topic,
            value,
            partition=number % self.partitions,
            on_delivery=lambda error, _: error and self.errors.append(error),
        )


class Trial:
    def __init__(self, broker, monitor, traffic, rng):
        self.broker, self.monitor, self.traffic, self.rng = broker, monitor, traffic, rng
        self.workers, self.findings = [], Findings()

    def run(self):
        self.workers += [self.monitor.start() for _ in range(3)]
        for worker in self.workers:
            worker.ready()
        faults = self.rng.sample(FAULTS, len(FAULTS))
        faults.insert(self.rng.randrange(1, len(faults) - 1), "kill_owner_in_refit")
        self.traffic.start()
        for number, fault in enumerate(faults, 1):
            self.traffic.allowed = self.traffic.total * number // (len(faults) + 1)
            self.findings.order.append(fault)
            print(time.strftime("%T"), fault, file=sys.stderr)
            getattr(self, fault)()
            wait_for(lambda: self.traffic.sent == self.traffic.allowed, 120)
        self.traffic.allowed = self.traffic.total
        self.traffic.join()
        self.wait(lambda: self.monitor.caught_up(self.traffic.total))

    def wait(self, condition, seconds=120):
        def met():
            for worker in self.workers:
                assert worker.alive, f"A worker ended by itself:\n{worker.log}"
            time.sleep(0.2)
            return condition()

        return wait_for(met, seconds)

    def kill(self, victim=None):
        self.wait(lambda: all("Partitions" in worker.log for worker in self.workers))
        victim = victim or self.rng.choice(self.workers)
        self.workers.remove(victim)
        victim.kill()
        killed = time.monotonic()
        time.sleep(1)  # What is sent meanwhile is beyond the victim's reach.
        before = self.monitor.ends()
        self.workers.append(self.monitor.start())
        self.wait(
            lambda: all(
                self.monitor.progress().accepted.get(p, 0) >= end for p, end in before.items()
            )
        )
        self.findings.resumed_after.append(time.monotonic() - killed)

    def kill_owner_in_refit(self):
        self.traffic.payments.surcharge = 150
        owner = self.wait(lambda: next((w for w in self.workers if "Fitting" in w.log), None))
        self.kill(owner)

    def freeze(self):
        victim = next((worker for worker in self.workers if worker.owns_drift), self.workers[0])
        victim.process.send_signal(signal.SIGSTOP)
        time.sleep(SESSION_SECONDS + 4)
        victim.process.send_signal(signal.SIGCONT)

    def add_worker(self):
        self.workers.append(self.monitor.start().ready())

    def remove_worker(self):
        leaver = self.workers.pop(self.rng.randrange(len(self.workers))).ready()
        assert leaver.stop() == 0, leaver.log

    def restart_broker(self):
        self.wait(lambda: all("Partitions" in worker.log for worker in self.workers))
        self.broker.restart()

    def add_partitions(self):
        admin = self.broker.admin()
        admin.create_partitions([NewPartitions(self.monitor.topic, 8)])[self.monitor.topic].result()
        time.sleep(2)  # Until the producer has heard of them.
        self.traffic.partitions = 8

    def check(self):
        monitor, traffic, findings = self.monitor, self.traffic, self.findings
        assert not traffic.errors
        ids = defaultdict(list)
        for alert in monitor.read(monitor.topics.alerts):
            if alert["type"] == "novelty":
                ids[alert["kept"]["payment_id"]].append(alert["id"])
        missed = sorted(traffic.planted - ids.keys())
        assert not missed, f"Planted events have no alert: {missed}"
        assert all(len(set(repeats)) == 1 for repeats in ids.values()), "A repeat has a new id."

        self.wait(lambda: monitor.counted() == traffic.total, 10)
        windows = monitor.windows()
        spans = [(window["start"], window["end"], window["events"]) for window in windows]
        overlapping = [(a, b) for a, b in pairwise(spans) if a[1] > b[0]]
        assert not overlapping, f"Windows overlap: {overlapping}"
        assert len(monitor.dead_letters()) == monitor.progress().dead == traffic.broken

        history = monitor.history()
        assert len(history.lives) > 1, "The shift was never learned."
        assert all(history.stored[b].version.parent == a for a, b in pairwise(history.lives))
        version = "oddwatch_model_version"
        self.wait(lambda: all(w.metric(version) == history.live for w in self.workers), 30)
        assert max(findings.resumed_after) < RESUME_SECONDS, findings

        findings.sent, findings.planted = traffic.total, len(traffic.planted)
        findings.repeats = sum(len(repeats) - 1 for repeats in ids.values())
        findings.late = sum(window["late"] for window in windows) + monitor.progress().late
        findings.versions = len(history.stored)
        return findings


def run_trial(broker, folder, events, seed):
    """Raises AssertionError where a promise is broken. `broker` is restarted along the way."""
    model = folder / "model"
    before = START - 600 + np.arange(10_000) * 0.06
    Reference.fit(Payments(np.random.default_rng(seed + 1)).at(before), time="time").save(model)
    topic = broker.create_topic(unique("faults"), 6)
    options = ("--model", model, "--keep", "payment_id", "--refit-after", "6m")
    with Monitor(broker, topic, *options) as monitor:
        trial = Trial(
            broker, monitor, Traffic(broker.address, topic, events, seed), random.Random(seed)
        )
        trial.run()
        return trial.check()
