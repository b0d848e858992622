"""A socket that wakes its thread once for a large response, not for each piece.

Each wake-up takes the GIL from the scorer several times. And Linux delays its acknowledgements
until the reader comes, which stalls the broker, unless it is told how much the reader waits for.
"""

import asyncio
from socket import SO_RCVBUF, SO_RCVLOWAT, SOL_SOCKET
from typing import Any

from aiokafka.conn import AIOKafkaProtocol

_SHORT = 2**18  # What asyncio reads at a time.
_LONGEST_WAIT = 2**22


class LongReads(AIOKafkaProtocol):
    def __init__(self, closed: asyncio.Future, reader: Any, **more: Any) -> None:
        super().__init__(closed, reader, **more)
        self._read_exactly, reader.readexactly = reader.readexactly, self._read
        self._owed = 0  # Bytes asked for, less bytes received. The broker has promised them.
        self._mark = self._highest_mark = 1

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._wire, self._socket = transport, transport.get_extra_info("socket")
        if not transport.get_extra_info("sslcontext"):  # TLS holds some bytes back from the count.
            self._set_mark(_LONGEST_WAIT)  # Linux grows the buffer to match.
            self._set_mark(1)
            # A mark that the buffer can't reach would be waited for forever.
            self._highest_mark = self._socket.getsockopt(SOL_SOCKET, SO_RCVBUF) // 4

    def data_received(self, data: bytes) -> None:
        self._expect(-len(data))
        super().data_received(data)

    async def _read(self, size: int) -> bytes:
        self._expect(size)
        return await self._read_exactly(size)

    def _expect(self, more: int) -> None:
        self._owed += more
        if not self._wire.is_closing():
            self._wire.max_size = min(max(self._owed, _SHORT), _LONGEST_WAIT)
            self._set_mark(min(self._owed, self._highest_mark) if self._owed > _SHORT else 1)

    def _set_mark(self, mark: int) -> None:
        if mark != self._mark:
            self._socket.setsockopt(SOL_SOCKET, SO_RCVLOWAT, mark)
            self._mark = mark
