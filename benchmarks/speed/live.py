"""A worker's latency, memory and idle cost."""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice

import msgspec
import numpy as np
from confluent_kafka import Consumer, TopicPartition

from benchmarks.speed.bench import EVENTS_PER_SECOND, ODDWATCH, note, table, verdict
from benchmarks.speed.pipelines import ENVIRONMENT, Oddwatch
from benchmarks.speed.workloads import PLAIN, WIDE
from oddwatch import Reference

_WARM_UP_SECONDS, _STEADY_SECONDS, _IDLE_SECONDS = 4, 12, 10


class Traffic:
    """Sends events at a steady rate, keyed by their time, and notes when their alerts arrive."""

    def __init__(self, bench, topic, alerts, rate, partitions):
        self.topic, self.rate, self.values = topic, rate, cycle(bench.pool(PLAIN))
        self.partitions = partitions
        # Unbatched writes to many partitions would leave the worker no core beside the broker.
        self.producer = bench.producer(**{"linger.ms": 0 if partitions <= 4 else 5})
        self.producer.list_topics(topic, 10)
        self.consumer = Consumer(bench.kafka.config | {"group.id": topic, "fetch.wait.max.ms": 10})
        self.consumer.assign([TopicPartition(alerts, 0, 0)])
        self.sent, self.delays = 0, {}

    def run(self, finished):
        start, before = time.monotonic(), self.sent
        while not finished():
            now = time.monotonic()
            for value in islice(self.values, before + int((now - start) * self.rate) - self.sent):
                partition = self.sent % self.partitions
                self.producer.produce(self.topic, value, f"{now}/{self.sent}", partition)
                self.sent += 1
            self.producer.poll(0)
            self._receive()

    def run_for(self, seconds):
        start = time.monotonic()
        self.run(lambda: time.monotonic() > start + seconds)
        return start, time.monotonic()

    def milliseconds(self, start, end):
        return [1000 * delay for sent, delay in self.delays.values() if start <= sent < end]

    def _receive(self):
        for message in self.consumer.consume(1000, 0.001):
            alert = msgspec.json.decode(message.value())
            if alert["type"] == "novelty":
                sent = float(alert["key"].partition("/")[0])
                self.delays.setdefault(alert["id"], (sent, time.monotonic() - sent))


def latency(bench):
    loads = [(1_000, 4), (20_000, 4), (20_000, 32)]
    rows = [row for load in loads for row in _latency_rows(bench, *load)]
    headers = ["Events a second", "Partitions", "Worker", "Alerts", "Median, ms", "p99, ms"]
    headers += ["Cores used", "Target"]
    table("From an event being sent to its alert being received", headers, rows)


def _latency_rows(bench, rate, partitions):
    # Short windows give a refit its rows at once. At 1%, the slow stream has too few alerts.
    options = ["--window", "2s", "--false-alarm-rate", 0.05 if rate < 10_000 else 0.01]
    topic = bench.new_topic("latency", partitions)
    with Oddwatch(bench, PLAIN, topic, *options) as pipeline, ThreadPoolExecutor() as threads:
        pipeline.wait_until_assigned(partitions)
        traffic = Traffic(bench, topic, pipeline.alerts, rate, partitions)
        traffic.run_for(_WARM_UP_SECONDS)
        before = pipeline.cpu_seconds()
        steady = traffic.run_for(_STEADY_SECONDS)
        cores = (pipeline.cpu_seconds() - before) / _STEADY_SECONDS
        refit = threads.submit(_refit, pipeline)
        traffic.run(refit.done)
        traffic.run_for(2)  # Late alerts must be counted too.
        traffic.consumer.close()
        pipeline.reading(at_least=traffic.sent)
    for state, period, limit in (("scoring", steady, 50), ("refitting", refit.result(), 250)):
        delays = traffic.milliseconds(*period)
        middle, tail = np.percentile(delays, [50, 99])
        figures = [f"{len(delays):,}", f"{middle:.0f}", f"{tail:.0f}"]
        figures.append(f"{cores:.2f}" if period is steady else "")
        yield [
            f"{rate:,}",
            str(partitions),
            state,
            *figures,
            verdict(f"under {limit}", tail < limit),
        ]


def _refit(pipeline):
    """Ask for a refit. Give the time from its start until half a second after its outcome."""
    command = [*ODDWATCH, "models", "refit", *pipeline.monitor]
    with subprocess.Popen(command, env=ENVIRONMENT, stderr=subprocess.DEVNULL):
        pipeline.wait(lambda: pipeline.total("refit_running"))
        start = time.monotonic() - pipeline.poll_seconds
        pipeline.wait(lambda: not pipeline.total("refit_running"))
        return start, time.monotonic() + 0.5


def _peak_megabytes(bench, workload, topic, events):
    with Oddwatch(bench, workload, topic) as pipeline:
        pipeline.reading(at_least=events)
        pipeline.check_alerts(0.01)
    return pipeline.peak_megabytes


def memory(bench):
    peaks = {}
    for events in (PLAIN.events // 10, PLAIN.events):
        topic, count = bench.filled_topic(PLAIN, events)
        peaks[count] = _peak_megabytes(bench, PLAIN, topic, count)
    small, large = peaks.values()
    targets = [
        verdict("under 400", small < 400),
        verdict("under 400, within 10%", large < min(400, 1.1 * small)),
    ]
    rows = [
        [f"{n:,}", f"{peak:.0f}", t] for (n, peak), t in zip(peaks.items(), targets, strict=True)
    ]
    table("Memory of a worker", ["Backlog, events", "Peak resident MB", "Target"], rows)


def crowded(bench):
    """Compressed backlogs on many partitions, each of which may wait with a batch in hand."""
    rows = []
    for workload, partitions in ((PLAIN, 64), (WIDE, 16), (WIDE, 64)):
        topic, count = bench.new_topic("crowded", partitions), bench.scaled(workload.events)
        producer = bench.producer(**{"compression.type": "zstd"})
        start = time.time() - count / EVENTS_PER_SECOND
        bench.fill(producer, topic, partitions, bench.pool(workload), count, start)
        peak = _peak_megabytes(bench, workload, topic, count)
        rows.append(
            [workload.title, str(partitions), f"{peak:.0f}", verdict("under 400", peak < 400)]
        )
    table("Compressed backlogs", ["Events", "Partitions", "Peak resident MB", "Target"], rows)


def ever_new(bench):
    """Every event has a category, a Kafka key and a field name that no other has."""
    known = [event | {"device": f"d{n}"} for n, event in enumerate(PLAIN.reference())]
    model, count = bench.folder / "ever-new.model", bench.scaled(10_000_000)
    Reference.fit(known, types={"device": "category"}).save(model)
    topic, producer = bench.new_topic("ever-new"), bench.producer(**{"compression.type": "lz4"})
    start = time.time() - count / EVENTS_PER_SECOND
    for n, value in enumerate(islice(cycle(bench.pool(PLAIN)), count)):
        value = b'{"device":"new%d","field%d":1,%s' % (n, n, value[1:])
        stamp = int(1000 * (start + n / EVENTS_PER_SECOND))
        producer.produce(topic, value, b"key%d" % n, n % 4, timestamp=stamp)
        if n % 50_000 == 0:
            producer.flush()
    producer.flush()
    rows = []
    with Oddwatch(bench, PLAIN, topic, "--model", model) as pipeline:
        for events in (count // 10, count // 2, count):
            pipeline.reading(at_least=events)
            rows.append([f"{events:,}", f"{pipeline.peak_megabytes:.0f}"])
    bench.delete_topics(topic)
    table("Memory with ever-new categories and keys", ["Events so far", "Peak resident MB"], rows)


def idle(bench):
    topic, count = bench.filled_topic(PLAIN, PLAIN.events // 10)
    with Oddwatch(bench, PLAIN, topic) as pipeline:
        pipeline.reading(at_least=count)
        note("Watching an idle worker")
        time.sleep(2)
        before = pipeline.cpu_seconds()
        time.sleep(_IDLE_SECONDS)
        share = (pipeline.cpu_seconds() - before) / _IDLE_SECONDS
    table(
        "An idle worker",
        ["Share of a core", "Target"],
        [[f"{share:.1%}", verdict("under 3%", share < 0.03)]],
    )
