"""What a worker has fetched and not yet finished, per partition.

Faust drops messages on rebalances, pauses and errors, and then commits past them. So records never
travel in Faust's messages, which only wake an agent. They wait here from the moment they are
fetched, an agent takes the oldest, and only `finished` is ever committed.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

Partition = tuple[str, int]

ROUND_EVENTS = 16_384  # Scored between two waits for acknowledgements, to hide their cost.
_WAITING_BYTES = 256 * 1024  # With this much waiting, a partition is not fetched.
_TAKEN_BYTES = 16 * 2**20
_RECORD_BYTES = 300  # Of Python objects and arrays, beside its value.


@dataclass(slots=True)
class Fetch:
    """Offsets [start, end) of one partition."""

    start: int
    end: int
    size: int = 0
    # Kafka's record batches, still compressed. Aborted ones and control records are left out.
    batches: deque[Any] = field(default_factory=deque)
    expired: bool = False  # The broker had already deleted these offsets.


@dataclass(slots=True)
class Taken:
    records: list[Any]  # With offset, timestamp, key and value.
    end: int
    expired: int  # How many offsets were lost to retention.
    size: int = 0  # About how much memory the records take.


def allowance(held: int, partitions: int) -> int:
    """The bytes that one partition may take, while others hold this many.

    On a backlog, every partition may have to wait for the drift owner with a batch in hand. Each
    still gets its share, since it may be the one that the rest wait for.
    """
    return max(_TAKEN_BYTES - held, _TAKEN_BYTES // partitions)


class Lane:
    def __init__(self, offset: int, on_room: Callable[[], None]) -> None:
        self.fetched = offset
        self.finished: int | None = None
        self._waiting: deque[Fetch] = deque()
        self._size = 0
        self._on_room = on_room

    def __bool__(self) -> bool:
        """Whether anything is waiting."""
        return bool(self._waiting)

    @property
    def has_room(self) -> bool:
        return self._size < _WAITING_BYTES

    def record(self, fetch: Fetch) -> None:
        if fetch.start == self.fetched:  # Any other was asked for before a rewind.
            self._waiting.append(fetch)
            self.fetched = fetch.end
            self._size += fetch.size

    def take(self, events: int, size: int = _TAKEN_BYTES) -> Taken:
        """The oldest records: whole record batches, until they reach either bound."""
        full, taken = not self.has_room, Taken([], 0, 0)
        while self._waiting and len(taken.records) < events and taken.size < size:
            fetch = self._waiting[0]
            if fetch.batches:
                batch = fetch.batches.popleft()
                records = list(batch)
                if batch.base_offset < fetch.start:  # Brokers send whole batches.
                    records = [record for record in records if record.offset >= fetch.start]
                taken.records += records
                taken.end = batch.next_offset
                if records:
                    taken.size += len(records) * (_RECORD_BYTES + len(records[0].value or b""))
            if not fetch.batches:
                self._waiting.popleft()
                self._size -= fetch.size
                taken.end = fetch.end
                taken.expired += fetch.end - fetch.start if fetch.expired else 0
        if full and self.has_room:
            self._on_room()
        return taken


class Ledger:
    def __init__(self) -> None:
        self.lanes: dict[Partition, Lane] = {}
        self.on_wanted: Callable[[], None] = lambda: None  # Called when `wanted` has grown.

    def open(self, partition: Partition, offset: int) -> Lane:
        """Read a partition from this offset, forgetting whatever was fetched before."""
        lane = self.lanes[partition] = Lane(offset, self.on_wanted)
        self.on_wanted()
        return lane

    def wanted(self) -> dict[Partition, int]:
        return {key: lane.fetched for key, lane in self.lanes.items() if lane.has_room}

    def finished(self) -> dict[Partition, int]:
        lanes = self.lanes.items()
        return {key: lane.finished for key, lane in lanes if lane.finished is not None}
