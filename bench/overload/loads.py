"""The oversized and stalled requests, and the greedy user."""

import asyncio
import logging
import multiprocessing
import os
import ssl
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.sharedctypes import Synchronized
from pathlib import Path

from bench.overload import rpc
from bench.overload.ports import Address, Port, Protocol
from bench.testbed import host

KIB, MIB = 1 << 10, 1 << 20
JUNK = b"x" * MIB
# A refused request comes again after about this long, so that the load lasts.
PAUSE_SECONDS = 10
GREEDY_CONNECTIONS = 64
GREEDY_FOLDER = "/tmp/greedy"

HTTP2_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + b"\0\0\0\x04\0\0\0\0\0"
READ_BLOCK = b"\x00\x1c\x51"


@dataclass(frozen=True)
class BadRequest:
    """`start` and then `junk_bytes` are sent, and the rest never comes."""

    start: bytes
    junk_bytes: int = 0
    after_tls: bool = False
    after_login: bool = False


def bad_requests(port: Port, token: str) -> list[BadRequest]:
    half_a_tls_record = BadRequest(b"\x16\x03\x01\x40\x00", 8 * KIB)
    post = f"POST /ws/v1/cluster/apps HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer {token}\r\n"
    requests = {
        Protocol.RPC: [
            BadRequest(rpc.PREAMBLE + (2047 * MIB).to_bytes(4), MIB),
            BadRequest(rpc.PREAMBLE + (60 * KIB).to_bytes(4), 59 * KIB),
            BadRequest((2047 * MIB).to_bytes(4), MIB, after_login=True),
            BadRequest((15 * MIB).to_bytes(4), 14 * MIB, after_login=True),
        ],
        Protocol.TRANSFER: [
            BadRequest(READ_BLOCK + rpc.varint(2047 * MIB), MIB),
            BadRequest(READ_BLOCK + rpc.varint(60 * KIB), 59 * KIB),
        ],
        Protocol.GRPC: [
            half_a_tls_record,
            BadRequest(HTTP2_PREFACE + b"\xff\xff\xff\x01\0\0\0\0\x01", MIB, after_tls=True),
            BadRequest(HTTP2_PREFACE + b"\x00\x40\x00\x01\0\0\0\0\x01", 8 * KIB, after_tls=True),
        ],
        Protocol.HTTP: [
            half_a_tls_record,
            BadRequest(b"GET / HTTP/1.1\r\nEndless: ", MIB),
            BadRequest(b"GET / HTTP/1.1\r\nStalled: ", 30 * KIB),
            BadRequest(f"{post}Content-Length: {2047 * MIB}\r\n\r\n".encode(), MIB),
            BadRequest(f"{post}Content-Length: {200 * KIB}\r\n\r\n".encode(), 199 * KIB),
        ],
    }[port.protocol]
    usable = (request for request in requests if port.takes_user_tokens or not request.after_login)
    return [BadRequest(b""), *usable]


class Counter:
    """A number that a load's process adds to."""

    def __init__(self) -> None:
        self.shared: Synchronized[int] = multiprocessing.Value("q", 0)

    def add(self, amount: int) -> None:
        self.shared.value += amount

    def read(self) -> int:
        return self.shared.value


class Flood:
    """Keeps `copies` of each bad request open at each port, and counts the first ones' ends."""

    def __init__(self, ports: Sequence[Port], copies: int, token: str, ca_file: Path) -> None:
        self.requests = [
            (port.address, request)
            for _ in range(copies)
            for port in ports
            for request in bad_requests(port, token)
        ]
        self.token = token
        self.tls = ssl.create_default_context(cafile=ca_file)
        # Each daemon's certificate names its role, and not the address that is dialled.
        self.tls.check_hostname = False
        self.tls.set_alpn_protocols(["h2"])
        self.begun, self.refused = Counter(), Counter()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            for request in self.requests:
                group.create_task(self._repeat(*request))
                await asyncio.sleep(PAUSE_SECONDS / len(self.requests))
                self.begun.add(1)

    async def _repeat(self, address: Address, request: BadRequest) -> None:
        await self._send(address, request)
        self.refused.add(1)
        while True:
            await asyncio.sleep(PAUSE_SECONDS)
            await self._send(address, request)

    async def _send(self, address: Address, request: BadRequest) -> None:
        """Returns once the server has answered with an HTTP error, or closed the connection."""
        if request.after_login:
            reader, writer = await log_in(address, self.token)
        else:
            tls = self.tls if request.after_tls else None
            reader, writer = await asyncio.open_connection(*address, ssl=tls)
        with suppress(OSError):
            writer.write(request.start)
            for sent in range(0, request.junk_bytes, 64 * KIB):
                writer.write(JUNK[: min(64 * KIB, request.junk_bytes - sent)])
                await writer.drain()
            while (reply := await reader.read(64 * KIB)) and not reply.startswith(b"HTTP/1.1 4"):
                pass
        writer.transport.abort()


class Greed:
    """One user, who sends calls on many connections as fast as the NameNode reads them."""

    def __init__(self, address: Address, token: str) -> None:
        self.address, self.token = address, token
        self.reply_bytes = Counter()

    async def run(self) -> None:
        folder = GREEDY_FOLDER.encode()
        connection = rpc.Connection(self.address, self.token)
        for number in range(200):
            connection.ask(rpc.mkdirs(f"{GREEDY_FOLDER}/{number}"))
        reads = rpc.call("getFileInfo", folder) * 1000
        listings = rpc.call("getListing", folder, b"", False) * 1000
        writes = b"".join(rpc.call("setTimes", folder, time, time) for time in range(1000))
        async with asyncio.TaskGroup() as group:
            for number in range(GREEDY_CONNECTIONS):
                reader, writer = await log_in(self.address, self.token)
                group.create_task(self._ask(writer, [reads, listings, writes][number % 3]))
                group.create_task(self._listen(reader))

    async def _ask(self, writer: asyncio.StreamWriter, calls: bytes) -> None:
        while True:
            writer.write(calls)
            await writer.drain()
            await asyncio.sleep(0)

    async def _listen(self, reader: asyncio.StreamReader) -> None:
        while replies := await reader.read(MIB):
            self.reply_bytes.add(len(replies))


async def log_in(address: Address, token: str) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    connection = await asyncio.to_thread(rpc.Connection, address, token)
    return await asyncio.open_connection(sock=connection.socket)


@contextmanager
def running(load: Callable[[], Coroutine[None, None, None]]) -> Iterator[None]:
    """The load gets only spare CPU, since a real one would not run on the daemons' machine."""

    def work() -> None:
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
        # It warns of each write to a connection that the server has closed.
        logging.getLogger("asyncio").setLevel(logging.ERROR)
        asyncio.run(load())

    process = multiprocessing.get_context("fork").Process(target=work)
    process.start()
    try:
        yield
        host.expect(process.is_alive(), "the load ended by itself")
    finally:
        process.kill()
        process.join()
