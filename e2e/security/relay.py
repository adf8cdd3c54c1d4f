"""A bystander between two ends of TCP connections."""

import asyncio
import threading
from collections.abc import Iterator
from contextlib import contextmanager

Address = tuple[str, int]


class Relay:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self.servers: list[asyncio.Server] = []
        self.used_ports: set[int] = set()
        # One for each direction of each connection.
        self.streams: list[bytearray] = []

    def forward(self, listen: Address, target: Address) -> None:
        async def connected(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            self.used_ports.add(listen[1])
            far_reader, far_writer = await asyncio.open_connection(*target)
            await asyncio.gather(self.copy(reader, far_writer), self.copy(far_reader, writer))
            writer.close()
            far_writer.close()

        starting = asyncio.start_server(connected, *listen)
        self.servers.append(asyncio.run_coroutine_threadsafe(starting, self.loop).result())

    async def copy(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        seen = bytearray()
        self.streams.append(seen)
        try:
            while data := await reader.read(1 << 16):
                seen += data
                writer.write(data)
                await writer.drain()
            # hdfs-native closes its sending half while it waits for acks.
            writer.write_eof()
        except OSError:
            writer.close()

    def take(self) -> list[bytes]:
        """All that has passed since the last time."""
        taken = [bytes(stream) for stream in self.streams]
        for stream, old in zip(self.streams, taken, strict=False):
            del stream[: len(old)]
        return taken

    async def close(self) -> None:
        for server in self.servers:
            server.close()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        await asyncio.gather(*others, return_exceptions=True)


@contextmanager
def running() -> Iterator[Relay]:
    """Stop the servers before leaving, since this waits for their connections to end."""
    relay = Relay(asyncio.new_event_loop())
    thread = threading.Thread(target=relay.loop.run_forever)
    thread.start()
    try:
        yield relay
    finally:
        asyncio.run_coroutine_threadsafe(relay.close(), relay.loop).result()
        relay.loop.call_soon_threadsafe(relay.loop.stop)
        thread.join()
