"""An alert for each flagged event."""

import numpy as np

from stream.monitor.alerts import Novelty, iso_times
from stream.monitor.reading import Reading


def novelty_alerts(
    monitor: str, topic: str, partition: int, reading: Reading, flagged: np.ndarray
) -> list[Novelty]:
    """`flagged` holds places in the batch. A file has no topic, and its origins are rows."""
    if not len(flagged):
        return []
    batch, decoded, kept = reading.batch, reading.decoded, reading.decoded.kept.items()
    prefix = f"{monitor}/{topic}/{partition}/" if topic else f"{monitor}/"
    records, times = flagged.tolist(), decoded.times[flagged]
    return [
        Novelty(
            id=f"{prefix}{offset}",
            severity="info",
            monitor=monitor,
            time=time,
            model=reading.model.version.number,
            origin={"topic": topic, "partition": partition, "offset": offset}
            if topic
            else {"row": offset},
            key=key,
            score=score,
            p_value=p_value,
            reasons=reasons,
            kept={name: values[record] for name, values in kept} if kept else {},
        )
        for record, offset, time, key, score, p_value, reasons in zip(
            records,
            batch.offsets[flagged].tolist(),
            iso_times(np.where(np.isnan(times), batch.stamps[flagged], times)),
            batch.keys(records, decoded.ignored),
            reading.scores[flagged].tolist(),
            reading.p_values[flagged].tolist(),
            reading.reasons[flagged].tolist(),
            strict=True,
        )
    ]
