"""How each command's and detector's cost grows with ten times the rows, or ten times the fields.

    python -m benchmarks.growth [--only PATTERN] [--rows 20000] [--fields 20] [--broker HOST:PORT]

The events are generated, and unlike those of the other benchmarks: long tails, counts, nulls that
are spelled NA, categories of 3 to 3,000 levels, and a time. Without a broker, `send` is left out.
"""

import argparse
import re
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.commands import cost_of

FIT = "fit events.csv --ignore y --time time"
COMMANDS = [
    f"{FIT} -o model --report report.html",
    "score model events.csv",
    "score model events.jsonl",
    "score model events.parquet",
    "replay events.csv --model model --report report.html",
    "replay events.csv --ignore y --time time",
    "evaluate events.csv --label y",
    "stability events.csv --label y --time time",
    "review events.csv --label y -o sheet.csv",
    "select events.csv --label y -o selected",
    "reweight events.csv recent.csv --label y -o weights.csv",
]


def write_files(folder: Path, rows: int, fields: int) -> None:
    import duckdb
    import numpy as np
    import pandas as pd

    rng, odd = np.random.default_rng(7), np.arange(rows) % 200 == 199
    values = rng.standard_t(5, (rows, 4)) @ rng.normal(size=(4, fields))
    values += rng.normal(size=values.shape) * np.where(odd, 4, 1)[:, None]
    kinds = [
        lambda column, _: column.round(4),
        lambda column, _: np.exp(column / 4).round(2),
        lambda column, _: rng.poisson(np.exp(np.clip(column / 4, -5, 5))),
        lambda column, _: np.where(rng.random(rows) < 0.1, np.nan, column.round(2)),
        lambda _, i: np.char.add("v", (rng.zipf(1.5, rows) % (3 * 10 ** (i // 5 % 4))).astype(str)),
    ]
    table = pd.DataFrame({f"x{i}": kinds[i % 5](values[:, i], i) for i in range(fields)})
    times = pd.date_range("2026-01-01", periods=rows, freq="100ms")
    table = pd.concat([table, pd.DataFrame({"y": odd.astype(int), "time": times})], axis=1)
    folder.mkdir()
    table.to_csv(folder / "events.csv", index=False, na_rep="NA")
    table[table["x0"] > rng.normal(0, 4, rows)].to_csv(folder / "recent.csv", index=False)
    table.to_json(folder / "events.jsonl", orient="records", lines=True, date_format="iso")
    duckdb.from_df(table).write_parquet(str(folder / "events.parquet"))


def detector_names() -> list[str]:
    from detectors.novelty.catalog import names

    return [name for name in names() if name != "default"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="Run the commands that match this pattern.")
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--fields", type=int, default=20)
    parser.add_argument("--broker")
    options = parser.parse_args()
    rows, fields = options.rows, options.fields
    sizes = [(rows, fields), (10 * rows, fields), (rows, 10 * fields)]
    titles = [f"{rows:,} × {fields}" for rows, fields in sizes]
    print(
        "CPU seconds and peak MB\n",
        f"| Command | {' | '.join(titles)} |",
        "|---" * 4 + "|",
        sep="\n",
    )
    with tempfile.TemporaryDirectory() as name:
        folders = [Path(name, title) for title in titles]
        with ProcessPoolExecutor(1) as pool:  # This process has to stay small.
            list(pool.map(write_files, folders, *zip(*sizes, strict=True)))
            detectors = pool.submit(detector_names).result()
        for folder in folders:
            cost_of(f"{FIT} -o model", folder)
        send = f"send events.csv --broker {options.broker} --topic growth"
        commands = [*COMMANDS, send] if options.broker else [*COMMANDS]
        for detector in detectors:
            commands += [
                f"{FIT} --detector {detector} -o {detector}",
                f"score {detector} events.csv",
            ]
        for command in filter(re.compile(options.only).search, commands):
            costs = [cost_of(command, folder) for folder in folders]
            cells = [f"{cost.cpu_seconds:.1f}, {cost.megabytes:.0f}" for cost in costs]
            print(f"| `{command}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
