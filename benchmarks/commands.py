"""What one oddwatch command costs, as a fresh process."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float  # A child's peak starts at its parent's, so call this from a small process.


def cost_of(command: str, folder: Path) -> Cost:
    arguments = [sys.executable, "-m", "oddwatch", *command.split()]
    with open(folder / "log", "w") as log:
        start = time.perf_counter()
        process = subprocess.Popen(arguments, cwd=folder, stdout=subprocess.DEVNULL, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    if status:
        sys.exit(f"{command} failed:\n{(folder / 'log').read_text()}")
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
