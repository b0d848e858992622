"""A small table with one field of each ordinary sort."""

import csv
import io
from datetime import datetime, timedelta

import numpy as np

from detectors.features.convert import convert


def orders(count=300, seed=0):
    rng = np.random.default_rng(seed)
    return [
        {
            "time": (datetime(2024, 1, 1) + timedelta(hours=3 * row)).isoformat(),
            "id": row + 1,
            "amount": round(rng.normal(1200, 300), 2),
            "weight": round(rng.uniform(0.5, 3), 3),
            "items": int(rng.integers(900, 1100)),
            "country": str(rng.choice(["Germany", "Côte d'Ivoire", "Korea, South"])),
            "paid": bool(rng.random() < 0.7),
            "age": None if rng.random() < 0.1 else int(rng.integers(20, 60)),
        }
        for row in range(count)
    ]


def csv_text(records, **dialect):
    text = io.StringIO()
    writer = csv.DictWriter(text, records[0], **{"lineterminator": "\n"} | dialect)
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue()


def reading(columns, schema):
    return comparable(*convert(columns, schema))


def comparable(rows, unreadable):
    """What detectors would see, in a form that compares with ==."""
    return {
        "numbers": [[None if np.isnan(x) else x for x in row] for row in rows.numbers.tolist()],
        "levels": [[[*c.levels, None][code] for code in c.codes] for c in rows.categories],
        "vectors": [
            [None if np.isnan(v[0]) else v.tolist() for v in rows] for rows in rows.vectors
        ],
        "unreadable": [(entry.row, entry.field) for entry in unreadable],
    }
