"""A monitor's settings and models, as the fold of one log of changes.

Each change names the state that it expects, and the first to do so wins. Everyone who reads the
log reaches the same history, with no lock.
"""

import hashlib
from typing import Any

import msgspec

from stream.monitor.settings import MonitorSettings
from stream.monitor.version import Arrival, Version

CHUNK_BYTES = 256 * 1024  # Well under any broker's message limit.
_UPLOADS_KEPT = 32  # A writer that died leaves chunks that no Publish will ever claim.


class Setup(msgspec.Struct, tag="setup", frozen=True, kw_only=True):
    """What the workers of a monitor share. Revision n replaces only revision n - 1."""

    revision: int
    topic: str
    settings: MonitorSettings
    start: dict[int, int]  # Partition → the first offset that the monitor scores.
    alerts_topic: str = ""
    registry: bool = False  # A worker without one would dead-letter every event.
    recipe: dict[str, Any] = {}  # For the first model, where the monitor has to fit it.


class Chunk(msgspec.Struct, tag="chunk"):
    upload: str
    index: int
    data: bytes


class Publish(msgspec.Struct, tag="publish"):
    """A new version, made of an upload's chunks. The history gives it its number."""

    upload: str
    digest: str
    version: Version
    reason: str  # Two publishes for the same reason, as after a crash, make one version.


class Activate(msgspec.Struct, tag="activate"):
    number: int
    parent: int | None  # The live version that it replaces.
    arrival: Arrival


class Pin(msgspec.Struct, tag="pin"):
    pinned: bool


class Reject(msgspec.Struct, tag="reject"):
    """These candidates wait no longer. They are kept, and can still be approved by number."""

    numbers: list[int]


Change = Setup | Chunk | Publish | Activate | Pin | Reject


class Stored(msgspec.Struct):
    version: Version
    upload: str
    offsets: tuple[int, int]  # Where its chunks lie in the log.


class History:
    def __init__(self) -> None:
        self.setup: Setup | None = None
        self.stored: dict[int, Stored] = {}
        self.by_reason: dict[str, int] = {}
        self.lives: list[int] = []  # Every version that has been live, in order.
        self.arrival: Arrival = "published"
        self.pinned = False
        self.rejected: set[int] = set()
        self.epoch = 0  # Rises with each change to the settings, the live version or the pin.
        self._uploads: dict[str, tuple[int, int, Any]] = {}

    @property
    def live(self) -> int | None:
        return self.lives[-1] if self.lives else None

    @property
    def waiting(self) -> list[Version]:
        """Held candidates that were made to replace the live version, oldest first."""
        versions = (stored.version for stored in self.stored.values())
        decided = self.rejected.union(self.lives)
        return [v for v in versions if v.held and v.parent == self.live and v.number not in decided]

    def apply(self, change: Change, offset: int) -> None:
        match change:
            case Setup() if change.revision == (self.setup.revision + 1 if self.setup else 1):
                self.setup = change
                self.epoch += 1
            case Chunk():
                self._receive(change, offset)
            case Publish():
                self._publish(change, offset)
            case Activate() if change.parent == self.live and change.number in self.stored:
                self._go_live(change.number, change.arrival)
            case Pin() if change.pinned != self.pinned:
                self.pinned = change.pinned
                self.epoch += 1
            case Reject():
                self.rejected.update(change.numbers)

    def _receive(self, chunk: Chunk, offset: int) -> None:
        first, expected, digest = self._uploads.get(chunk.upload, (offset, 0, hashlib.sha256()))
        if chunk.index == expected:
            digest.update(chunk.data)
            self._uploads[chunk.upload] = (first, expected + 1, digest)
        if len(self._uploads) > _UPLOADS_KEPT:
            del self._uploads[next(iter(self._uploads))]

    def _publish(self, publish: Publish, offset: int) -> None:
        first, _, digest = self._uploads.pop(publish.upload, (offset, 0, hashlib.sha256()))
        if (
            digest.hexdigest() != publish.digest
            or publish.version.parent != self.live
            or publish.reason in self.by_reason
        ):
            return
        number = len(self.stored) + 1
        # A refit that was under way when the pin came waits for a person.
        held = publish.version.held or (self.pinned and publish.version.cause != "push")
        version = msgspec.structs.replace(publish.version, number=number, held=held)
        self.stored[number] = Stored(version, publish.upload, (first, offset))
        self.by_reason[publish.reason] = number
        if not held:
            self._go_live(number, "published")

    def _go_live(self, number: int, arrival: Arrival) -> None:
        self.lives.append(number)
        self.arrival = arrival
        self.epoch += 1


def upload(name: str, model: bytes, version: Version, reason: str) -> list[Change]:
    """The changes that publish a model, under a `name` that no other upload has."""
    chunks = [
        Chunk(name, index, model[start : start + CHUNK_BYTES])
        for index, start in enumerate(range(0, len(model), CHUNK_BYTES))
    ]
    return [*chunks, Publish(name, hashlib.sha256(model).hexdigest(), version, reason)]
