"""Speed and memory beside peer stacks, on Apache Kafka. Prints Markdown tables.

Figures are CPU time after warm-up, as the median (and range) of several runs. The broker's own
time is not counted. Run it on a quiet machine.
"""

import argparse
import os
import platform
import signal
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.speed import live, offline, summaries, throughput
from benchmarks.speed.bench import Bench, note

PARTS = {
    "peers": throughput.peers,
    "wide": throughput.wide,
    "embedding": throughput.embedding,
    "avro": throughput.avro,
    "half-novel": throughput.half_novel,
    "latency": live.latency,
    "memory": live.memory,
    "crowded": live.crowded,
    "ever-new": live.ever_new,
    "idle": live.idle,
    "scaling": throughput.scaling,
    "summaries": summaries.summaries,
    "python": offline.python,
    "files": offline.files,
    "start-up": offline.start_up,
}


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="parts to run")
    parser.add_argument("--runs", type=int, default=5, help="runs of each measurement")
    parser.add_argument("--scale", type=float, default=1, help="multiplies topic and file sizes")
    parser.add_argument("--broker", help="a running broker to use, in place of starting one")
    args = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that workers are stopped too.
    machine = f"{os.cpu_count()} CPUs ({platform.machine()}), Python {platform.python_version()}"
    print(f"{machine}. Median and range of {args.runs} runs, at scale {args.scale:g}.\n")
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack, threadpool_limits(1):
        bench = Bench(stack, Path(folder), args.runs, args.scale, args.broker)
        for part in args.only:
            start = time.monotonic()
            PARTS[part](bench)
            note(f"{part} took {time.monotonic() - start:.0f} s")


if __name__ == "__main__":
    main()
