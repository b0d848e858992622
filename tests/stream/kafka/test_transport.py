"""The transport overrides Faust's internals. If one moves, the override would silently not run."""

import inspect
from collections import deque

import pytest
from aiokafka import conn
from aiokafka.consumer import fetcher
from aiokafka.consumer.fetcher import Fetcher, FetchResult, PartitionRecords
from aiokafka.consumer.group_coordinator import GroupCoordinator

from stream.kafka import transport
from stream.kafka.ledger import Fetch, Ledger, allowance

OVERRIDDEN = {
    transport.App: "_create_directories _producer_flush crash",
    transport._Thread: "_create_worker_consumer",
    transport.Consumer: "_new_consumer_thread _getmany _to_message force_commit wait_empty "
    "highwater perform_seek track_message ack verify_event_path crash",
}
CALLED = {
    conn: "AIOKafkaProtocol READER_LIMIT",
    fetcher: "MemoryRecords",
    Fetcher: "_create_fetch_waiter _notify error_future",
    FetchResult: "check_assignment",
    PartitionRecords: "_consume_aborted_up_to _contains_abort_marker",
    GroupCoordinator: "check_errors fetch_committed_offsets",
}


@pytest.mark.parametrize(
    ("ours", "name"), [(c, n) for c, names in OVERRIDDEN.items() for n in names.split()]
)
def test_each_override_has_its_original(ours, name):
    original, override = getattr(ours.__mro__[1], name), vars(ours)[name]
    assert len(inspect.signature(override).parameters) == len(
        inspect.signature(original).parameters
    )


@pytest.mark.parametrize(
    ("owner", "name"), [(c, n) for c, names in CALLED.items() for n in names.split()]
)
def test_each_internal_that_is_called_exists(owner, name):
    assert hasattr(owner, name)


def test_aiokafka_reads_the_response_size_at_each_fetch():
    assert "_fetch_max_bytes" in Fetcher._get_actions_per_node.__code__.co_names


@pytest.mark.parametrize(("event_bytes", "megabytes"), [(180, 4), (384, 6), (3500, 8), (10**6, 8)])
def test_responses_grow_with_the_events_within_bounds(event_bytes, megabytes):
    assert transport.response_bytes(1000 * event_bytes, 1000) == megabytes * 2**20


class Record:
    def __init__(self, offset):
        self.offset, self.value = offset, bytes(700)


class RecordBatch(list):
    def __init__(self, start, end):
        super().__init__(map(Record, range(start, end)))
        self.base_offset, self.next_offset = start, end


def test_a_lane_gives_its_oldest_records_from_where_it_was_opened():
    lane = Ledger().open(("t", 0), 3)
    lane.record(Fetch(3, 12, batches=deque([RecordBatch(0, 5), RecordBatch(5, 10)])))
    first, second = lane.take(1), lane.take(100)
    assert ([record.offset for record in first.records], first.end) == ([3, 4], 5)
    assert (len(second.records), second.end, bool(lane)) == (5, 12, False)


@pytest.mark.parametrize("partitions", [4, 128, 500])
def test_what_waiting_partitions_hold_does_not_grow_with_their_number(partitions):
    held, counts = 0, []
    for _ in range(partitions):
        lane = Ledger().open(("t", 0), 0)
        batches = deque(RecordBatch(start, start + 10) for start in range(0, 400, 10))
        lane.record(Fetch(0, 400, batches=batches))
        taken = lane.take(400, allowance(held, partitions))
        held += taken.size
        counts.append(len(taken.records))
    assert counts[0] == 400
    assert min(counts) > 0
    assert 1000 * sum(counts) == held < 40e6


def test_a_fetch_from_before_a_rewind_is_not_recorded():
    ledger = Ledger()
    ledger.open(("t", 0), 100).finished = 100
    lane = ledger.open(("t", 0), 40)
    lane.record(Fetch(100, 105, batches=deque([RecordBatch(100, 105)])))
    assert (bool(lane), ledger.wanted(), ledger.finished()) == (False, {("t", 0): 40}, {})


def test_a_full_lane_is_not_fetched_until_it_has_room():
    ledger, calls = Ledger(), []
    ledger.on_wanted = lambda: calls.append(ledger.wanted())
    lane = ledger.open(("t", 0), 0)
    lane.record(Fetch(0, 5, size=2**20, batches=deque([RecordBatch(0, 5)])))
    assert ledger.wanted() == {}
    lane.take(5)
    assert calls[-1] == {("t", 0): 5}
