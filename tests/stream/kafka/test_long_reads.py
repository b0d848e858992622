import asyncio
import random
import sys
from itertools import pairwise

import pytest

from stream.kafka.long_reads import LongReads


class Counting(LongReads):
    wakes = 0

    def data_received(self, data):
        self.wakes += 1
        super().data_received(data)


async def exchange(pieces, sizes):
    """What reads of these sizes get from a server that sends the pieces, and their wake-ups."""
    loop, served = asyncio.get_running_loop(), asyncio.Event()

    async def serve(their_reader, writer):
        for piece in pieces:
            writer.write(piece)
            await writer.drain()
            await asyncio.sleep(0.001)
        if sum(map(len, pieces)) >= sum(sizes):
            await their_reader.read()  # A close would wake even a reader that expects too much.
        writer.close()
        served.set()

    reader = asyncio.StreamReader(limit=2**26)
    protocol = Counting(loop.create_future(), reader, loop=loop)
    async with asyncio.timeout(30), await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        wire, _ = await loop.create_connection(lambda: protocol, *server.sockets[0].getsockname())
        try:
            return [await reader.readexactly(size) for size in sizes], protocol.wakes
        finally:
            wire.close()
            await served.wait()


def cut(data, places):
    edges = [0, *sorted(places), len(data)]
    return [data[start:end] for start, end in pairwise(edges)]


@pytest.mark.parametrize("seed", range(8))
def test_reads_of_any_size_come_whole_however_the_bytes_arrive(seed):
    rng = random.Random(seed)
    sizes = [rng.choice([1, 4, 2**18, 2**18 + 1, 1_500_000, 9_000_000]) for _ in range(5)]
    responses = [rng.randbytes(size) for size in sizes]
    data = b"".join(responses)
    pieces = cut(data, [len(data) - 1, *rng.choices(range(len(data)), k=30)])
    assert asyncio.run(exchange(pieces, sizes))[0] == responses


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux grows the buffer.")
def test_a_large_response_wakes_the_reader_a_few_times():
    data = bytes(2**21)
    read, wakes = asyncio.run(exchange(cut(data, range(2**15, 2**21, 2**15)), [len(data)]))
    assert read == [data]
    assert wakes < 16  # Of 64 pieces.


def test_a_connection_that_ends_in_a_large_response_is_noticed():
    with pytest.raises(asyncio.IncompleteReadError):
        asyncio.run(exchange([bytes(400_000)], [3_000_000]))
