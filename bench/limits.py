"""What the disk and the loopback interface can do with no Hadoop in the way."""

import os
import socket
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from bench.testbed.host import MIB

STREAM_MIB = 512
SYNCS = 200
TRIES = 4

# Does some work, and returns the moment at which it was done.
Work = Callable[[], float]


def best_seconds(work: Work, copies: int = 1) -> float:
    """The best try counts: a virtual disk is far slower where it has not been written before."""

    def timed() -> float:
        os.sync()
        with ThreadPoolExecutor(copies) as pool:
            started = time.perf_counter()
            running = [pool.submit(work) for _ in range(copies)]
            return max(copy.result() for copy in running) - started

    return min(timed() for _ in range(TRIES))


def write_new_file(folder: Path, chunk: bytes, chunks: int, *, sync_each: bool) -> float:
    with tempfile.NamedTemporaryFile(dir=folder, buffering=0) as file:
        for number in range(chunks):
            file.write(chunk)
            if sync_each:
                os.fdatasync(file.fileno())
            else:
                # Starts write-back, so that the disk is not idle until the final sync.
                offset = number * len(chunk)
                os.posix_fadvise(file.fileno(), offset, len(chunk), os.POSIX_FADV_DONTNEED)
        os.fsync(file.fileno())
        return time.perf_counter()


def stream_over_loopback(chunk: bytes, chunks: int) -> float:
    def send(address: tuple[str, int]) -> None:
        with socket.create_connection(address) as sender:
            # As Howdah does within one machine.
            sender.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, b"reno")
            for _ in range(chunks):
                sender.sendall(chunk)

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as pool:
        sending = pool.submit(send, listener.getsockname())
        buffer = bytearray(len(chunk))
        with listener.accept()[0] as receiver:
            while receiver.recv_into(buffer):
                pass
        sending.result()
        return time.perf_counter()


def measure(folder: Path) -> dict[str, str]:
    chunk = os.urandom(MIB)

    def rate(work: Work, copies: int) -> str:
        return f"{STREAM_MIB / best_seconds(work, copies):,.0f} MiB/s"

    disk = partial(write_new_file, folder, chunk, STREAM_MIB, sync_each=False)
    syncs = partial(write_new_file, folder, chunk[:4096], SYNCS, sync_each=True)
    loopback = partial(stream_over_loopback, chunk, STREAM_MIB)
    return {
        "Disk: write a file and sync it": rate(disk, 1),
        "Disk: three such files at once, each": rate(disk, 3),
        "Disk: append 4 KiB and sync it": f"{best_seconds(syncs) / SYNCS * 1000:.2f} ms",
        "Loopback: one TCP stream": rate(loopback, 1),
        "Loopback: three streams at once, each": rate(loopback, 3),
    }
