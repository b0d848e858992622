"""A pipeline under measurement: its processes, its progress and its alerts."""

import json
import os
import re
import subprocess
import time
from contextlib import suppress
from http.client import HTTPConnection
from typing import NamedTuple

import psutil

from benchmarks.speed.bench import ODDWATCH, ROOT
from benchmarks.speed.workloads import AVRO_SCHEMA
from tests.support.kafka import free_port, unique

# No pipeline gains from BLAS threads here, and each would be charged for their spinning.
ENVIRONMENT = {name: value for name, value in os.environ.items() if "ODDWATCH" not in name} | {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "PYTHONPATH": str(ROOT),
}
PATIENCE_SECONDS = 120


class Reading(NamedTuple):
    events: int
    cpu_seconds: float


class Pipeline:
    """A context manager. It has a consumer group and an alerts topic of its own."""

    poll_seconds = 0.01

    def __init__(self, bench):
        self.bench, self.name = bench, unique("run")
        self.alerts = bench.kafka.create_topic(f"{self.name}.alerts")
        self.log = bench.folder / f"{self.name}.log"
        self.processes, self.peak_megabytes = [], 0.0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            for member in self._family(process):
                with suppress(psutil.NoSuchProcess):
                    member.kill()
            process.wait()
        self.bench.delete_topics(self.name)

    def start(self, command):
        with self.log.open("a") as log:
            # The peers make folders wherever they start.
            options = {"stdout": log, "stderr": log, "env": ENVIRONMENT, "cwd": self.bench.folder}
            self.processes.append(
                psutil.Popen(list(map(str, command)), stdin=subprocess.DEVNULL, **options)
            )

    def events(self):
        raise NotImplementedError

    def cpu_seconds(self):
        """User and system time of every process, with their children, living or not."""
        return sum(
            sum(member.cpu_times()[:4]) for p in self.processes for member in self._family(p)
        )

    def wait(self, condition):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (result := condition()):
            if time.monotonic() > deadline or any(p.poll() is not None for p in self.processes):
                raise RuntimeError(
                    f"A pipeline stopped or stalled:\n{self.log.read_text()[-3000:]}"
                )
            resident = max(process.memory_info().rss for process in self.processes)
            self.peak_megabytes = max(self.peak_megabytes, resident / 1e6)
            time.sleep(self.poll_seconds)
        return result

    def reading(self, at_least):
        events = self.wait(lambda: (events := self.events()) >= at_least and events)
        return Reading(events, self.cpu_seconds())

    def check_alerts(self, share):
        """Fail unless about `share` of the events so far have an alert on the topic."""
        before = self.events()
        alerts = self.bench.message_count(self.alerts)
        low, high = share * before, share * self.events()
        if not low / 2 - 2 * low**0.5 <= alerts <= 2 * high + 4 * high**0.5:
            raise RuntimeError(
                f"{alerts:,} alerts for {before:,} events, where {share:.0%} are due"
            )
        return alerts / before

    @staticmethod
    def _family(process):
        with suppress(psutil.NoSuchProcess):
            return [process, *process.children(recursive=True)]
        return []


class Peer(Pipeline):
    def __init__(self, bench, module, workload, topic):
        super().__init__(bench)
        python = ODDWATCH[0] if module == "stock_faust" else bench.peers_python
        avro = ["--avro-schema", json.dumps(AVRO_SCHEMA)] if workload.avro else []
        self.start(
            [
                *(
                    python,
                    "-m",
                    f"benchmarks.speed.peers.{module}",
                    "--broker",
                    bench.kafka.address,
                ),
                *("--topic", topic, "--alerts", self.alerts),
                *("--reference", bench.reference_file(workload), *avro),
            ]
        )

    def events(self):
        counts = re.findall(r"^(\d+)\n", self.log.read_text(), re.MULTILINE)
        return int(counts[-1]) if counts else 0


class Oddwatch(Pipeline):
    """`oddwatch run` with default settings. Answering our scrapes is charged to it."""

    poll_seconds = 0.1

    def __init__(self, bench, workload, topic, *options, workers=1):
        super().__init__(bench)
        self.monitor = ["--broker", bench.kafka.address, "--topic", topic, "--name", self.name]
        registry = ["--registry", bench.registry.url] if workload.avro else []
        self.ports = [free_port() for _ in range(workers)]
        for port in self.ports:
            self.start(
                [
                    *(*ODDWATCH, "run", *self.monitor, "--alerts-topic", self.alerts),
                    *("--model", bench.model_file(workload), "--port", port, *registry, *options),
                ]
            )

    def metrics(self, name):
        """For each worker, the values of the metric's series. Empty until it answers."""
        pattern = re.compile(rf"^oddwatch_{name}(?:{{.*}})? (\S+)$", re.MULTILINE)
        return [list(map(float, pattern.findall(_scrape(port)))) for port in self.ports]

    def total(self, name):
        return sum(map(sum, self.metrics(name)))

    def events(self):
        return int(self.total("events_total"))

    def wait_until_assigned(self, partitions):
        """Until every worker has its share."""
        share = partitions // len(self.ports)
        self.wait(lambda: all(len(lags) == share for lags in self.metrics("lag_events")))


def _scrape(port):
    connection = HTTPConnection("127.0.0.1", port, timeout=30)
    try:
        connection.request("GET", "/metrics")
        return connection.getresponse().read().decode()
    except ConnectionError:
        return ""
    finally:
        connection.close()
