"""Time and memory of the tools and reports, each as a fresh process.

    python -m benchmarks.tools DATA_FOLDER [--rows 100000] [--only stability]

DATA_FOLDER holds http.npz: KDD Cup 1999, as collected in ADBench (Han, Hu, Huang, Jiang and Zhao,
2022). It has 567,498 rows, so more than that are drawn with replacement. The wide table is
generated: 24 numbers and 6 categories.
"""

import argparse
import re
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.commands import cost_of

COMMANDS = [
    "stability events.csv --label y --detector cblof",
    "stability events.csv --label y --time time",
    "evaluate events.csv --label y",
    "evaluate events.csv --ignore y",
    "review events.csv --label y -o sheet.csv",
    "select events.csv --label y -o model",
    "select events.csv --ignore y --direction backward -o model",
    "reweight events.csv recent.csv --label y -o weights.csv",
    "fit events.csv --ignore y -o model",
    "replay events.csv --ignore y",
]


def write_tables(data: Path, rows: int, folder: Path) -> None:
    import numpy as np
    import pandas as pd

    rng, http = np.random.default_rng(0), np.load(data / "http.npz")
    picks = np.sort(rng.choice(len(http["y"]), rows, replace=rows > len(http["y"])))
    narrow = pd.DataFrame(http["X"][picks]).add_prefix("x").assign(y=http["y"][picks])
    odd = rng.random(rows) < 0.005
    numbers = rng.normal(size=(rows, 6)) @ rng.normal(size=(6, 24))
    numbers += rng.normal(size=(rows, 24)) * np.where(odd, 1, 0.5)[:, None]
    levels = {f"c{i}": rng.choice(list("abcdefgh"[: 3 + i]), rows) for i in range(6)}
    wide = pd.DataFrame(numbers.round(4)).add_prefix("x").assign(**levels, y=odd.astype(int))
    for name, table in (("http", narrow), ("wide", wide)):
        (folder / name).mkdir()
        table["time"] = pd.date_range("2026-01-01", periods=rows, freq="100ms")
        table.to_csv(folder / name / "events.csv", index=False)
        tilt = np.exp(0.7 * (table["x1"] - table["x1"].mean()).clip(-3, 3))
        recent = table.sample(frac=0.5, weights=tilt, replace=True, random_state=0)
        recent.to_csv(folder / name / "recent.csv", index=False)


def measure(command: str, folder: Path) -> str:
    seconds, cpu, megabytes = cost_of(f"{command} --report report.html", folder)
    report = (folder / "report.html").stat().st_size
    return f"{seconds:.1f} | {cpu:.1f} | {megabytes:.0f} | {report / 1e6:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--only", default="", help="Run the lines that match this pattern.")
    options = parser.parse_args()
    print(
        "| Table | Command | Seconds | CPU seconds | Peak MB | Report MB |",
        "|---" * 6 + "|",
        sep="\n",
    )
    with tempfile.TemporaryDirectory() as name:
        # In a process of its own, since a child's peak memory starts at its parent's.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_tables, options.data, options.rows, Path(name)).result()
        for table in ("http", "wide"):
            for command in COMMANDS:
                if re.search(options.only, f"{table} {command}"):
                    print(
                        f"| {table} | `{command}` | {measure(command, Path(name, table))} |",
                        flush=True,
                    )


if __name__ == "__main__":
    main()
