"""Runs a stream through the real monitor, and gathers what came out."""

import numpy as np

from detectors.drift.baseline import Baseline
from detectors.drift.describe import Describer
from detectors.drift.judge import Judge
from detectors.features.columns import row_count
from detectors.features.convert import convert
from detectors.features.schema import Field, Schema
from oddwatch.replay import Replay
from stream.monitor.policy import WindowReport
from stream.monitor.settings import MonitorSettings
from stream.monitor.window import Window


def by_rows(window=1000, **more):
    return MonitorSettings(**{"window": window, "refit_after": 5 * window, "by_rows": True, **more})


def by_time(window=60, **more):
    return MonitorSettings(**{"window": window, "refit_after": 3600, "time": "time", **more})


class Backtest:
    def __init__(self, reference, columns, settings):
        columns = {
            name: column.tolist() if getattr(column, "dtype", None) == np.dtype(object) else column
            for name, column in columns.items()
        }
        replay = Replay(columns, reference, settings)
        self.windows, self.alerts = [], []
        self.novel = np.zeros(row_count(columns), bool)
        self.closed = {}  # Alert id → the windows that had closed when it was sent.
        self.in_incident = []  # For each window: the one that opens an incident counts as inside.
        is_open = False
        for item in replay:
            if isinstance(item, WindowReport):
                self.windows.append(item)
                self.in_incident.append(is_open)
            elif item.type == "novelty":
                self.novel[item.origin["row"]] = True
            else:
                self.alerts.append(item)
                self.closed[item.id] = len(self.windows)
                if item.type == "drift":
                    is_open = self.in_incident[-1] = True
                is_open &= item.type != "drift_resolved"
        self.references = replay.references

    @property
    def types(self):
        return [alert.type for alert in self.alerts]

    @property
    def drifted_share(self):
        return np.mean([window.drifted for window in self.windows if window.drifted is not None])

    def of(self, kind):
        return [alert for alert in self.alerts if alert.type == kind]

    def when(self, kind):
        """For each such alert, how many windows had closed."""
        return [self.closed[alert.id] for alert in self.of(kind)]


def window_of(reference, columns, start, evidence=True):
    """These rows as one closed window of a file, for driving a Policy by hand."""
    rows, _ = convert(columns, reference.schema)
    scores, end = reference.score_rows(rows), start + len(rows)
    novel = int((reference.p_values(scores) <= reference.recipe.false_alarm_rate).sum())
    return Window(
        start=start,
        end=end,
        spans={0: (start, end)},
        events=len(rows),
        novel=novel,
        late=0,
        judged=len(rows),
        judged_novel=novel,
        counts=reference.baseline.total(rows, scores).astype(np.int64),
        unseen={},
        unreadable={},
        new_fields=[],
        evidence=evidence,
    )


class Fields:
    """A baseline with no novelty model, for testing verdicts on fields quickly."""

    def __init__(self, columns, times=None, psi_cutoff=None):
        self.schema = Schema(tuple(_field(name, column) for name, column in columns.items()))
        rows = self.rows(columns)
        self.baseline = Baseline.fit(rows, np.zeros(len(rows)), times, np.random.default_rng(0))
        self.judge = Judge(self.baseline, 0.01, psi_cutoff)

    def rows(self, columns):
        return convert(columns, self.schema)[0]

    def verdict(self, columns, period=None):
        rows = self.rows(columns)
        return self.judge.judge(self.baseline.total(rows, np.zeros(len(rows))), 0, period)

    def verdicts(self, columns, window, hours_from=None):
        """With `hours_from`, each window is one hour."""
        rows = self.rows(columns)
        groups = np.arange(len(rows)) // window
        counts = self.baseline.count(rows, np.zeros(len(rows)), groups, groups[-1] + 1)
        for hour, each in enumerate(counts):
            period = hours_from and (hours_from + 3600 * hour, hours_from + 3600 * (hour + 1))
            yield self.judge.judge(each, 0, period)

    def describe(self, verdict, unseen=None):
        return Describer(self.judge, verdict, unseen or {}, []).fields()


def _field(name, column):
    if column.ndim == 2:
        return Field(name, "vector", width=column.shape[1])
    return Field(name, "number" if column.dtype == float else "category")
