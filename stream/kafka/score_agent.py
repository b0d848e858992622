"""The score agent: events in; alerts, dead letters and summaries out.

Each round takes these steps, in order. A crash after any of them loses nothing:

1. Score.                              Redone from the committed offset.
2. Alerts and dead letters are acked.  Repeated, under the same ids.
3. The summary is acked.               Its repeat is refused, and the scorer skips ahead.
4. The offset is committed.
"""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from stream.kafka.codecs import Decoder, RegistryUnavailable
from stream.kafka.context import Context
from stream.kafka.event_batch import EventBatch
from stream.kafka.ledger import ROUND_EVENTS, Lane, allowance
from stream.kafka.publisher import Publisher
from stream.monitor.policy import MIN_WINDOW_EVENTS
from stream.monitor.reading import Model, Reading, read_batches
from stream.monitor.scorer import Scorer, Step
from stream.monitor.summary import Limit
from stream.monitor.tracker import Progress

log = logging.getLogger(__name__)

BATCH_EVENTS = 8192  # Enough to hide the cost of a step.
GROUP_EVENTS = 4096  # Smaller batches are scored together with those of other partitions.
SUMMARY_SECONDS = 0.5
STALE_SECONDS = 30  # Events that have waited this long are a backlog.
FEW_WINDOWS = 3
_REGISTRY_RETRY_SECONDS = 2


@dataclass
class _Partition:
    number: int
    lane: Lane
    scorer: Scorer
    backlog_end: int  # Before this offset, the drift owner sets the pace.
    summarised_at: float = 0.0
    # A partition starts with a summary, even an empty one, to learn whether it starts right.
    introduced: bool = False
    unconfirmed: deque[tuple[int, int]] = field(default_factory=deque)  # Log offset, summary's end.
    batch: EventBatch | None = None  # Taken from the lane, and not yet fully scored.
    batch_bytes: int = 0


_Group = list[tuple[_Partition, EventBatch]]


class _Scored(NamedTuple):
    step: Step
    dead_letters: list[dict[str, Any]]  # As messages, so that the batch need not be kept.


class ScoreAgent:
    def __init__(self, context: Context) -> None:
        self._context, self._status, self._feeds = context, context.status, context.feeds
        self._publisher = Publisher(context.connection)
        self._decoder = Decoder(context.connection)
        self._partitions: dict[int, _Partition] = {}
        self._turns: deque[int] = deque()
        self._lock = asyncio.Lock()
        self._registry_retry_at: float | None = None

    @property
    def paused(self) -> bool:
        return self._registry_retry_at is not None

    def adopt(self, committed: dict[int, int | None]) -> None:
        progress, setup = self._feeds.state.progress, self._feeds.models.setup
        for number, offset in committed.items():
            accepted = (progress.accepted if progress else setup.start).get(number, 0)
            self._open(number, max(offset or 0, accepted))
        self._turns = deque(committed)

    async def release(self) -> None:
        """Finish the round under way, and sum up all that was scored."""
        async with self._lock:
            await self._summarise([p for p in self._partitions.values() if p.scorer.unsummarised])
            self._partitions, self._turns, self._status.lag = {}, deque(), {}

    async def work(self) -> None:
        """Score until nothing is left that may be scored now."""
        busy = True
        while busy:
            async with self._lock:
                busy = await self._round()
                self._status.beat("score")
            await asyncio.sleep(0)

    def lag(self) -> dict[int, int]:
        retained = self._feeds.retained
        return {
            number: max(0, retained.get(number, (0, 0))[1] - partition.scorer.offset)
            for number, partition in self._partitions.items()
        }

    def _open(self, number: int, offset: int) -> None:
        context = self._context
        lane = context.ledger.open((context.topics.events, number), offset)
        scorer = Scorer(context.status.monitor, context.setup, number, offset)
        end = self._feeds.retained.get(number, (0, 0))[1]
        self._partitions[number] = _Partition(number, lane, scorer, backlog_end=end)

    async def _round(self) -> bool:
        models, progress = self._feeds.models, self._feeds.state.progress
        if not models.model or not progress or progress.revision != self._context.setup.revision:
            return False
        self._rewind_losers(progress)
        scored = await self._score(models.model, models.epoch, progress)
        await self._deliver(scored)
        now = time.monotonic()
        partitions = self._partitions.values()
        await self._summarise([p for p in partitions if _due(p, now, models.epoch, progress)])
        return bool(scored)

    def _rewind_losers(self, progress: Progress) -> None:
        for number, partition in list(self._partitions.items()):
            end = None
            while partition.unconfirmed and partition.unconfirmed[0][0] < progress.digested:
                _, end = partition.unconfirmed.popleft()
            accepted = progress.accepted.get(number, 0)
            if end is not None and end != accepted:
                log.info("Partition %d is counted up to offset %d: going there.", number, accepted)
                self._open(number, accepted)

    async def _score(self, model: Model, epoch: int, progress: Progress) -> list[_Scored]:
        """Step 1, for partitions in turn."""
        scored, events, topic = [], 0, self._context.topics.events
        for group in self._groups(epoch, progress):
            await self._load([pair for pair in group if not _holds(pair[0], model)], model)
            for partition, batch in group:
                limits = _limits(partition, epoch, progress)
                if limits is not None and _holds(partition, model):
                    step = partition.scorer.step(limits)
                    dead = [
                        batch.dead_letter(x, topic, partition.number) for x in step.dead_letters
                    ]
                    scored.append(_Scored(step, dead))
                    partition.batch = batch if partition.scorer.reading else None
                    events += len(step.scores) + len(step.dead_letters)
            if events >= ROUND_EVENTS:
                break
        return scored

    def _groups(self, epoch: int, progress: Progress) -> Iterator[_Group]:
        """The partitions that have events to score now, a few at a time where those are few."""
        group: _Group = []
        events = 0
        for _ in range(len(self._turns)):
            partition = self._partitions[self._turns[0]]
            self._turns.rotate(-1)
            waiting = partition.batch or partition.lane
            ready = waiting and _limits(partition, epoch, progress) is not None
            if ready and (batch := partition.batch or self._take(partition)):
                group.append((partition, batch))
                events += len(batch.offsets)
            if events >= GROUP_EVENTS:
                yield group
                group, events = [], 0
        yield group

    async def _load(self, group: _Group, model: Model) -> None:
        readings = await self._read([batch for _, batch in group], model) if group else []
        for (partition, batch), reading in zip(group, readings, strict=False):
            partition.scorer.load(reading)
            if self._is_backlog(partition, batch):
                partition.backlog_end = max(partition.backlog_end, batch.end)

    def _take(self, partition: _Partition) -> EventBatch | None:
        held = sum(p.batch_bytes for p in self._partitions.values() if p.batch)
        taken = partition.lane.take(BATCH_EVENTS, allowance(held, len(self._partitions)))
        if taken.expired:
            self._status.lost(taken.expired)
            log.error(
                "%d events of partition %d were deleted by retention before they were scored.",
                taken.expired,
                partition.number,
            )
        if taken.records:
            partition.batch = EventBatch(taken.records, taken.end, self._decoder)
        else:
            partition.scorer.skip_to(taken.end)
        partition.batch_bytes = taken.size
        return partition.batch

    async def _read(self, batches: list[EventBatch], model: Model) -> list[Reading]:
        """Empty while the Schema Registry is down."""
        if time.monotonic() < (self._registry_retry_at or 0):
            return []
        read = partial(read_batches, batches, model, self._context.setup.settings)
        try:
            # A schema look-up blocks, and /healthz must still answer.
            found = await asyncio.to_thread(read) if self._context.connection.registry else read()
        except RegistryUnavailable as outage:
            if not self.paused:
                log.warning("Scoring is paused until the Schema Registry answers: %s", outage)
            self._registry_retry_at = time.monotonic() + _REGISTRY_RETRY_SECONDS
            return []
        if self.paused:
            log.info("The Schema Registry answers again, and scoring has resumed.")
        self._registry_retry_at = None
        return found

    def _is_backlog(self, partition: _Partition, batch: EventBatch) -> bool:
        """Old events with more behind them, or history sent far faster than it happened."""
        newest, end = batch.stamps[-1], self._feeds.retained.get(partition.number, (0, 0))[1]
        if time.time() - newest > STALE_SECONDS and (partition.lane or end > batch.end):
            return True
        settings = self._context.setup.settings
        if settings.by_rows:
            return len(batch.offsets) > settings.window
        if len(batch.offsets) <= FEW_WINDOWS * MIN_WINDOW_EVENTS:
            return False
        gained = partition.scorer.seconds_spanned - (newest - batch.stamps[0])
        return gained > FEW_WINDOWS * settings.window

    async def _deliver(self, scored: list[_Scored]) -> None:
        """Step 2."""
        topics, status = self._context.topics, self._status
        for step, dead_letters in scored:
            self._publisher.alerts(topics.alerts, step.alerts)
            for message in dead_letters:
                self._publisher.send(topics.dead_letters, **message)
        await self._publisher.delivered()
        now = time.time()
        for step, _ in scored:
            status.scored(step.scores, step.p_values, len(step.alerts), now - step.stamps)
            status.alerts(step.alerts)
            for letter in step.dead_letters:
                if not status.dead_letters[letter.cause]:
                    log.warning(
                        "An event went to %s (%s: %s). Others like it are not logged.",
                        *(topics.dead_letters, letter.cause, letter.detail),
                    )
                status.dead_letter(letter.cause)

    async def _summarise(self, partitions: list[_Partition]) -> None:
        """Step 3. Step 4 is the transport's, which commits what the ledger calls finished."""
        for partition in partitions:
            summary = partition.scorer.summarise()
            partition.introduced, partition.summarised_at = True, time.monotonic()
            sent = partial(_note_sent, partition, summary.end)
            self._publisher.append(self._context.topics.summaries, summary, on_offset=sent)
        await self._publisher.delivered()
        for partition in partitions:
            partition.lane.finished = partition.scorer.offset


def _holds(partition: _Partition, model: Model) -> bool:
    """Whether the scorer has its batch, as this model reads it."""
    reading = partition.scorer.reading
    return reading is not None and reading.model is model


def _limits(partition: _Partition, epoch: int, progress: Progress) -> Sequence[Limit] | None:
    """None where the partition has to wait for the drift owner. Live scoring never does."""
    if partition.scorer.offset >= partition.backlog_end:
        return ()
    behind = progress.refitting or progress.epoch != epoch
    return None if behind or partition.scorer.blocked(progress.limits) else progress.limits


def _due(partition: _Partition, now: float, epoch: int, progress: Progress) -> bool:
    if not partition.scorer.unsummarised:
        return not partition.introduced
    overdue = now - partition.summarised_at >= SUMMARY_SECONDS
    return overdue or partition.scorer.summary_due or _limits(partition, epoch, progress) is None


def _note_sent(partition: _Partition, end: int, offset: int) -> None:
    partition.unconfirmed.append((offset, end))
