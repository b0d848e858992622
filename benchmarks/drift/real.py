"""Public streams, each fitted on its first quarter.

occupancy: Candanedo and Feldheim, 2016. elec2: Harries, 1999. bike: Fanaee-T and Gama, 2013.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from detectors.features.columns import row_count
from detectors.reference import Reference
from oddwatch.files import open_table
from tests.support.drift import Backtest, by_rows, by_time
from tests.support.drift_streams import cut

# Stream → its label, its time field, and windows beside the default.
_STREAMS = {
    "occupancy": (("Occupancy",), "date", [3600]),
    "elec2": (("class",), None, [48, 336]),
    "bike": ((), None, [24, 168]),
}
_PLANTED_SHARE = 0.005


def streams(folder: Path) -> Iterator[list[str]]:
    yield [
        "Stream",
        "Window",
        "Flagged outside incidents (≤ 5%)",
        "Flagged in all",
        "In incidents (≤ 33%)",
        "Planted outliers caught (≥ 80%)",
        "Refits",
    ]
    for name, (ignore, time, windows) in _STREAMS.items():
        columns = open_table(folder / f"{name}.csv.gz").read()
        quarter = row_count(columns) // 4
        first, rest = cut(columns, 0, quarter), cut(columns, quarter)
        reference = Reference.fit(first, ignore=ignore, time=time)
        planted, spiked = _plant(reference, first, rest)
        for window in [60 if time else 1000, *windows]:
            settings = (
                by_time(window, time=time, ignore=ignore)
                if time
                else by_rows(window, ignore=ignore)
            )
            run = Backtest(reference, rest, settings)
            inside = np.array(run.in_incident)
            events, novel = np.array([(each.events, each.novel) for each in run.windows]).T
            yield [
                name,
                f"{window // 60} min" if time else f"{window:,} rows",
                f"{novel[~inside].sum() / events[~inside].sum():.1%}",
                f"{novel.sum() / events.sum():.1%}",
                f"{events[inside].sum() / events.sum():.0%}",
                f"{Backtest(reference, spiked, settings).novel[planted].mean():.0%}",
                str(len(run.of("refit"))),
            ]


def faults(folder: Path) -> Iterator[list[str]]:
    yield ["Known fault", "Alert at row", "What it says"]
    for name, rows, window, row in (("elec2", 11_328, 1000, 17_424), ("bike", 1400, 24, 1551)):
        columns, ignore = open_table(folder / f"{name}.csv.gz").read(), _STREAMS[name][0]
        reference = Reference.fit(cut(columns, 0, rows), ignore=ignore)
        run = Backtest(
            reference, cut(columns, rows, row + 3 * window), by_rows(window, ignore=ignore)
        )
        alerts = [alert for alert in run.of("drift") if rows + alert.end > row]
        said = [f"{rows + alerts[0].end:,.0f}", alerts[0].summary] if alerts else ["none", ""]
        yield [f"{name}, from row {row:,}", *said]


def _plant(reference: Reference, first: dict, rest: dict) -> tuple[np.ndarray, dict]:
    """In a few rows, one number that varies moves by six of the reference's σ, up or down."""
    rng = np.random.default_rng(0)
    sigmas = {field.name: np.std(first[field.name]) for field in reference.schema.numbers}
    names = [name for name, sigma in sigmas.items() if sigma > 1e-9]
    spiked = {**rest, **{name: np.array(rest[name], float) for name in names}}
    rows = np.flatnonzero(rng.random(row_count(rest)) < _PLANTED_SHARE)
    for row, name in zip(rows, rng.choice(names, len(rows)), strict=True):
        spiked[name][row] += 6 * sigmas[name] * rng.choice([-1, 1])
    return rows, spiked
