import msgspec
import pytest

from detectors.errors import InputError
from stream.monitor.choices import defaults
from stream.monitor.history import (
    CHUNK_BYTES,
    Activate,
    Change,
    History,
    Pin,
    Reject,
    Setup,
    upload,
)
from stream.monitor.version import Version
from stream.monitor.wire import FORMAT, DamagedRecord, pack, unpack


def publish(name, parent, cause="drift", held=False, model=b"model", reason=None):
    version = Version(number=0, parent=parent, cause=cause, rows=1, held=held)
    return upload(name, model, version, reason or name)


def fold(*changes):
    history = History()
    for offset, change in enumerate(changes):
        history.apply(unpack(pack(change), Change), offset)
    return history


FIRST = publish("first", None, "seed")


def test_of_two_changes_with_one_parent_the_first_wins():
    history = fold(*FIRST, *publish("a", 1), *publish("b", 1), Activate(1, 1, "rolled back"))
    assert (history.lives, history.by_reason) == ([1, 2], {"first": 1, "a": 2})


def test_a_seed_does_not_undo_a_refit():
    assert fold(*FIRST, *publish("a", 1), *publish("again", None, "seed")).live == 2


def test_a_rejected_candidate_waits_no_longer_but_can_still_go_live():
    changes = [*FIRST, *publish("a", 1, held=True), *publish("b", 1, held=True), Reject([2])]
    assert [version.number for version in fold(*changes).waiting] == [3]
    assert fold(*changes, Activate(2, 1, "approved")).live == 2


def test_interleaved_and_repeated_chunks_make_whole_models():
    a = publish("a", 1, held=True, model=b"a" * (CHUNK_BYTES + 1))
    b = publish("b", 1, model=b"b" * (CHUNK_BYTES + 1))
    history = fold(*FIRST, a[0], b[0], a[0], a[1], b[1], a[2], b[2])
    assert [stored.offsets for stored in history.stored.values()] == [(0, 1), (2, 7), (3, 8)]


def test_a_model_with_a_changed_or_missing_chunk_is_no_version():
    chunk, closing = publish("a", 1)
    assert fold(*FIRST, msgspec.structs.replace(chunk, data=b"other"), closing).live == 1
    assert fold(*FIRST, closing).live == 1


def test_a_refit_that_runs_twice_holds_one_candidate():
    twice = [*publish("a", 1, held=True, reason="r"), *publish("b", 1, held=True, reason="r")]
    assert [version.number for version in fold(*FIRST, *twice).waiting] == [2]


def test_a_pin_holds_a_refit_under_way_but_not_a_push():
    assert fold(*FIRST, Pin(True), *publish("a", 1)).live == 1
    assert fold(*FIRST, Pin(True), *publish("a", 1, "push")).live == 2


def test_settings_replace_only_the_revision_before():
    def setup(revision, topic):
        return Setup(revision=revision, topic=topic, settings=defaults(None, True), start={0: 0})

    assert fold(setup(1, "a"), setup(1, "b"), setup(3, "c")).setup.topic == "a"


@pytest.mark.parametrize("data", [None, b"", b"\xc1", b'{"type": "pin"}', pack(Pin(True))[:-1]])
def test_other_bytes_are_a_damaged_record(data):
    with pytest.raises(DamagedRecord):
        unpack(data, Change)


def test_a_newer_format_is_refused_and_not_skipped():
    with pytest.raises(InputError, match="upgrade oddwatch"):
        unpack(msgspec.msgpack.encode(["oddwatch", FORMAT + 1, {}]), Change)
