"""What every file format provides, and the reading of lines that the text formats share."""

import gzip
import logging
import zlib
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Protocol

from detectors.errors import InputError
from detectors.features.limits import MAX_EVENT_BYTES

Block = dict[str, Sequence]

# Blocks are small so that their values are still in the processor's cache when they are converted.
BLOCK_ROWS = 512  # Leaves room for another thread on the same core.
BLOCK_CHARS = 2**20

log = logging.getLogger("oddwatch")


class Source(Protocol):
    names: list[str]
    typed: bool  # Whether the format tells numbers from text, and nests fields.

    def blocks(self, names: Sequence[str]) -> Iterator[Block]:
        """The named columns, from the first row on. No block is empty."""

    def count_rows(self) -> int: ...


class File:
    """A file that can be read several times, and says each thing about it only once."""

    def __init__(self, path: Path, label: str) -> None:
        self.path = path
        self.label = label
        with path.open("rb") as file:
            self.magic = file.read(4)
        self._said: set[str] = set()

    def lines(self) -> Iterator[str]:
        opener = gzip.open if self.magic.startswith(b"\x1f\x8b") else open
        try:
            with opener(self.path, "rt", encoding="utf-8-sig", newline="") as text:
                for line in iter(partial(text.readline, MAX_EVENT_BYTES + 1), ""):
                    if len(line) > MAX_EVENT_BYTES:
                        raise self.error(
                            f"has a line of over {MAX_EVENT_BYTES >> 20} MB, which is the limit. "
                            "Put one event on each line."
                        )
                    yield line
        except UnicodeDecodeError:
            raise self.error("is not UTF-8 text. Save it as UTF-8 CSV or JSON Lines.") from None
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise self.error(f"is a damaged gzip file ({error}). Copy it again.") from None

    def error(self, text: str) -> InputError:
        return InputError(f"{self.label} {text}")

    def notice(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            log.warning("%s: %s", self.label, text)

    def notice_empty_rows(self, count: int) -> None:
        if count:
            self.notice(f"skipped {counted(count, 'empty row')}.")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
