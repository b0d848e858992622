"""The batch transport: Faust keeps the group, and the ledger keeps the records.

Stock Faust spends two asyncio tasks on every record. Here a fetch goes onto the ledger whole, and
Faust carries one empty message to wake the partition's agent.

Every use of Faust's internals is in this module, and of aiokafka's here, in `record_batches` or in
`long_reads`. Both are pinned, and tests/stream/kafka/test_transport.py fails if a name moves.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import Any

import aiokafka
import faust
from aiokafka import TopicPartition
from aiokafka.consumer.fetcher import FetchResult
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from aiokafka.errors import (
    GroupAuthorizationFailedError,
    KafkaError,
    NoOffsetForPartitionError,
    OffsetOutOfRangeError,
    TopicAuthorizationFailedError,
)
from faust.app.base import BootStrategy
from faust.transport.drivers import aiokafka as stock
from faust.types import TP, ConsumerMessage
from mode import Service

from detectors.errors import InputError
from stream.kafka.ledger import ROUND_EVENTS, Fetch, Ledger, Partition
from stream.kafka.record_batches import committed_batches, tune_aiokafka

log = logging.getLogger(__name__)
_faust_log = logging.getLogger("faust.oddwatch")  # Or Faust would chatter under our name.

SESSION_SECONDS = 10  # A dead worker's partitions move after this long.
# After a small fetch the next one waits, or a whole core would go on batches of a few events.
_SMALL_FETCH_BYTES, _PAUSE_SECONDS = 256 * 1024, 0.012
_FETCH_BYTES = 32 * 2**20  # Shared among the topic's partitions, so memory does not grow with them.
# Larger responses of small events would make the heap grow with a backlog.
_LEAST_RESPONSE, _MOST_RESPONSE = 4 * 2**20, 8 * 2**20


class _NoProducer(BootStrategy):
    enable_kafka_producer = False  # The worker's own publisher reports every delivery.


class App(faust.App):
    BootStrategy = _NoProducer
    logger = _faust_log

    def __init__(
        self, group: str, client: dict[str, Any], partitions: int, fail: Callable[[Any], None]
    ) -> None:
        """`client` holds aiokafka's connection settings. `fail` gets any fatal error."""
        self.ledger, self.client_settings, self.fail = Ledger(), client, fail
        self.partition_bytes = min(_MOST_RESPONSE, max(128 * 1024, _FETCH_BYTES // partitions))
        self.before_release: Callable[[], Awaitable[None]] | None = None
        super().__init__(
            group,
            broker="oddwatch://",
            key_serializer="raw",
            value_serializer="raw",
            web_enabled=False,  # It would bind every interface.
            topic_allow_declare=False,
            topic_disable_leader=True,
            broker_commit_interval=1.0,
            loop=asyncio.get_running_loop(),
        )

    def _create_directories(self) -> None:
        """A worker needs no disk."""

    async def _producer_flush(self, logger: Any) -> None:
        """There is no Faust producer."""

    async def crash(self, reason: BaseException) -> None:
        self.fail(reason)

    async def committed(self, partitions: list[Partition]) -> dict[Partition, int]:
        thread = self.consumer._thread  # type: ignore[attr-defined]
        return await thread.call_thread(thread.read_committed, partitions)


class _Thread(stock.AIOKafkaConsumerThread):
    """Runs aiokafka on its own loop, so heartbeats go on while a batch is scored."""

    app: App
    logger = _faust_log

    def _create_worker_consumer(self, transport: Any) -> aiokafka.AIOKafkaConsumer:
        self._wanted_more = asyncio.Event()
        tune_aiokafka()
        return aiokafka.AIOKafkaConsumer(
            **self.app.client_settings,
            group_id=self.app.conf.id,
            partition_assignment_strategy=[RoundRobinPartitionAssignor],
            enable_auto_commit=False,
            auto_offset_reset="none",  # The ledger says where to read, and must hear of a gap.
            isolation_level="read_committed",
            fetch_max_wait_ms=100,
            fetch_max_bytes=_LEAST_RESPONSE,
            max_partition_fetch_bytes=self.app.partition_bytes,
            session_timeout_ms=SESSION_SECONDS * 1000,
            rebalance_timeout_ms=SESSION_SECONDS * 1500,
            heartbeat_interval_ms=1000,
            metadata_max_age_ms=5000,  # How soon added partitions are noticed.
        )

    def wake(self) -> None:
        self.thread_loop.call_soon_threadsafe(self._wanted_more.set)

    async def collect(self, wanted: dict[Partition, int], timeout: float) -> dict[TP, list[Fetch]]:
        if found := await self._drain(wanted):
            return found
        fetched = self._ensure_consumer()._fetcher._create_fetch_waiter()
        woken = asyncio.ensure_future(self._wanted_more.wait())
        await asyncio.wait([fetched, woken], timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
        fetched.cancel()
        woken.cancel()
        self._wanted_more.clear()
        return await self._drain(wanted)

    async def _drain(self, wanted: dict[Partition, int]) -> dict[TP, list[Fetch]]:
        consumer = self._ensure_consumer()
        fetcher, subscription = consumer._fetcher, consumer._subscription
        found: dict[TP, list[Fetch]] = {}
        consumed = False
        for key, offset in wanted.items():
            partition = TopicPartition(*key)
            if subscription.reassignment_in_progress or not subscription.is_assigned(partition):
                continue
            state = subscription.subscription.assignment.state_value(partition)
            if not state.has_valid_position or state.position != offset:
                consumer.seek(partition, offset)
            elif (result := fetcher._records.pop(partition, None)) is not None:
                consumed = True
                if fetch := await self._unwrap(partition, offset, result, state):
                    found[TP(*key)] = [fetch]
        if consumed:
            self._pace([fetch for (fetch,) in found.values()])
        return found

    def _pace(self, last: list[Fetch]) -> None:
        """Set when the next fetch is made, and its size."""
        fetcher, size = self._ensure_consumer()._fetcher, sum(fetch.size for fetch in last)
        small = size < min(_SMALL_FETCH_BYTES, self.app.partition_bytes // 2)
        if not small:
            fetcher._fetch_max_bytes = response_bytes(size, sum(f.end - f.start for f in last))
        self.thread_loop.call_later(
            _PAUSE_SECONDS * small, lambda: fetcher._notify(fetcher._wait_consume_future)
        )

    async def _unwrap(
        self, partition: TopicPartition, offset: int, result: Any, state: Any
    ) -> Fetch | None:
        if isinstance(result, FetchResult):
            if not result.check_assignment(partition):
                return None
            fetch = committed_batches(result._partition_records)
            state.consumed_to(fetch.end)
            return fetch
        try:
            result.check_raise()
        except OffsetOutOfRangeError:
            return await self._expired(partition, offset)
        except TopicAuthorizationFailedError:
            raise _denied(f"read the topic {partition.topic!r}") from None
        except NoOffsetForPartitionError:
            pass  # From before the ledger said where to read.
        return None

    async def _expired(self, partition: TopicPartition, offset: int) -> Fetch | None:
        consumer = self._ensure_consumer()
        first = (await consumer.beginning_offsets([partition]))[partition]
        if first > offset:
            return Fetch(offset, first, expired=True)
        if (await consumer.end_offsets([partition]))[partition] < offset:
            raise InputError(
                f"Partition {partition.partition} of {partition.topic!r} ends before offset"
                f" {offset}, which this monitor had reached: the topic was recreated or truncated."
                " Start a new monitor with another --name."
            )
        return None

    async def read_committed(self, partitions: list[Partition]) -> dict[Partition, int]:
        asked = [TopicPartition(*key) for key in partitions]
        found = await self._ensure_consumer()._coordinator.fetch_committed_offsets(asked)
        return {(key.topic, key.partition): meta.offset for key, meta in found.items()}

    async def write_committed(self, offsets: dict[Partition, int]) -> bool:
        try:
            commit = {TopicPartition(*key): offset for key, offset in offsets.items()}
            await asyncio.wait_for(self._ensure_consumer().commit(commit), SESSION_SECONDS / 2)
        except (KafkaError, TimeoutError) as error:
            log.debug("A commit failed, and the next will repeat it: %r", error)
            return False
        return True

    async def check_group(self) -> None:
        """aiokafka stops coordinating, silently, until someone collects its error."""
        consumer = self._ensure_consumer()
        with consumer._subscription.fetch_context():
            try:
                consumer._coordinator.check_errors()
            except GroupAuthorizationFailedError:
                raise _denied(f"join the consumer group {self.app.conf.id!r}") from None
            except KafkaError as error:
                if consumer._coordinator._coordination_task.done():
                    raise
                log.warning("The consumer group reported %r; joining again.", error)
        if consumer._fetcher.error_future.done():
            consumer._fetcher.error_future.result()


class Consumer(stock.Consumer):
    app: App
    _thread: _Thread
    logger = _faust_log

    def _new_consumer_thread(self) -> _Thread:
        thread = _Thread(self, loop=self.loop, beacon=self.beacon)
        self.app.ledger.on_wanted = thread.wake
        self._last_commit: dict[Partition, int] = {}
        return thread

    async def _getmany(self, active_partitions: Any, timeout: float) -> Any:
        ledger = self.app.ledger
        found = await self._thread.call_thread(self._thread.collect, ledger.wanted(), timeout)
        self._read_offset.clear()  # Or Faust would drop the messages after a rewind.
        for partition, (fetch,) in found.items():
            if (lane := ledger.lanes.get(partition)) is not None:
                lane.record(fetch)
        # One message a topic is enough to wake its agent.
        return dict({item[0].topic: item for item in found.items()}.values())

    def _to_message(self, tp: TP, record: Fetch) -> ConsumerMessage:
        generation = self.app.consumer_generation_id
        return ConsumerMessage(
            tp.topic, tp.partition, record.start, 0.0, 0, [], None, b"", None, 0, 0, tp,
            generation_id=generation,
        )  # fmt: skip

    async def force_commit(self, topics: Any = None, start_new_transaction: bool = True) -> bool:
        offsets = self.app.ledger.finished()
        if not offsets or offsets == self._last_commit:
            return False
        if done := await self._thread.call_thread(self._thread.write_committed, offsets):
            self._last_commit = offsets
        return done

    async def wait_empty(self) -> None:
        """Faust calls this before it gives up its partitions, and before it stops."""
        if self.app.before_release is not None:
            await self.app.before_release()
        await self.force_commit()
        self.app.ledger.lanes.clear()
        self._last_commit = {}

    def highwater(self, tp: TP) -> int:
        """Only Faust's own statistics read this, and asking aiokafka fails during a rebalance."""
        return 0

    async def perform_seek(self) -> None:
        """The ledger says where to read."""

    def track_message(self, message: Any) -> None:
        """Faust's acknowledgements move nothing."""

    def ack(self, message: Any) -> bool:
        return False

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust would take a partition that waits for the drift owner to be stuck."""

    @Service.task
    async def _watch_group(self) -> None:
        while not self.should_stop:
            await self.sleep(1.0)
            if not self.should_stop:
                await self._thread.call_thread(self._thread.check_group)

    async def crash(self, reason: BaseException) -> None:
        self.app.fail(reason)


class Transport(stock.Transport):
    Consumer = Consumer


def response_bytes(size: int, events: int) -> int:
    """Enough for a round of such events, which hides its cost. More would only take memory."""
    return min(max(ROUND_EVENTS * size // max(events, 1), _LEAST_RESPONSE), _MOST_RESPONSE)


def _denied(action: str) -> InputError:
    return InputError(
        f"Kafka does not allow this user to {action}: `oddwatch topics` lists the ACLs."
    )
