"""The data workload: files that are written, synced, appended to, cut, deleted and read."""

import itertools
import time
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from random import Random

from .clients import BLOCK_BYTES, Client, Java, Refused
from .crew import Diary

# Files in here never change once they are closed.
FIXED = "/data/fixed"
CHANGING = "/data/changing"
FILES_PER_WRITER = 6
ABANDONED_SECONDS = 15
ACTIONS = ["put", "append", "truncate", "delete", "hsync", "close", "recover", "read"]


@dataclass(frozen=True)
class Promise:
    """What a reader may find: a prefix of `sent` that has at least `acknowledged` bytes."""

    sent: bytes = b""
    acknowledged: int = 0
    may_exist: bool = True
    must_exist: bool = False

    def broken_by(self, found: bytes | None) -> str | None:
        if found is None:
            return "is missing" if self.must_exist else None
        if not self.may_exist:
            return "is back after its deletion"
        if not self.sent.startswith(found):
            pairs = enumerate(zip(found, self.sent, strict=False))
            first = next((at for at, (one, other) in pairs if one != other), len(self.sent))
            return f"has wrong bytes from {first} on, among {len(found)}"
        if len(found) < self.acknowledged:
            return f"has {len(found)} bytes, but {self.acknowledged} were acknowledged"
        return None


@dataclass(eq=False)
class File:
    """Only one thread changes a file. After a failed change it is left alone."""

    path: str
    promise: Promise = field(default_factory=Promise)
    # Odd during a truncate or delete, when a reader may fairly see either state.
    shrinks: int = 0


def some_bytes(random: Random, most: int) -> bytes:
    """Mostly few, and sometimes a length that ends on a checksum chunk or a block."""
    length = int(most ** random.uniform(0.3, 1))
    if random.random() < 0.15:
        unit = BLOCK_BYTES if length > BLOCK_BYTES // 2 else 512
        length += -length % unit
    return random.randbytes(length)


class Files:
    def __init__(self, diary: Diary) -> None:
        self.all: list[File] = []
        self.streaming: dict[str, File] = {}
        self.succeeded = Counter[str]()
        self.failed = Counter[str]()
        self.wrong_reads: list[str] = []
        # Those that a failure may have left open, and since when.
        self._abandoned = deque[tuple[float, File]]()
        self._diary = diary
        self._serials = itertools.count()

    def new(self, directory: str) -> File:
        file = File(f"{directory}/{next(self._serials)}")
        self.all.append(file)
        return file

    @contextmanager
    def attempt(self, client: Client, action: str, file: File) -> Iterator[None]:
        """Counts and notes what the block does. A refusal ends it and goes no further."""
        started, ending = time.monotonic(), "ok"
        try:
            yield
            self.succeeded[action] += 1
        except Refused as refusal:
            self.failed[action] += 1
            ending = f"FAILED {refusal}"
            if action != "read":
                self._abandoned.append((time.monotonic(), file))
        lengths = f"{file.promise.acknowledged}/{len(file.promise.sent)}"
        took = f"{time.monotonic() - started:.2f} s"
        self._diary.note(f"{client.name} {action} {file.path} {lengths} in {took}: {ending}")

    @contextmanager
    def growing(self, file: File, data: bytes) -> Iterator[None]:
        file.promise = replace(file.promise, sent=file.promise.sent + data)
        yield
        file.promise = Promise(file.promise.sent, len(file.promise.sent), must_exist=True)

    @contextmanager
    def shrinking(self, file: File, after: Promise) -> Iterator[None]:
        file.shrinks += 1
        file.promise = replace(after, sent=file.promise.sent, may_exist=True)
        try:
            yield
            file.promise = after
        finally:
            file.shrinks += 1

    def close_abandoned(self, client: Java) -> None:
        """A Java client would keep their leases alive for as long as it runs."""
        if self._abandoned and time.monotonic() > self._abandoned[0][0] + ABANDONED_SECONDS:
            _, file = self._abandoned.popleft()
            with self.attempt(client, "recover", file):
                try:
                    client.recover(file.path)
                except Refused as refusal:
                    if refusal.outcome != "missing":
                        raise

    def read_any(self, client: Client, random: Random) -> None:
        file = random.choice(
            random.choice([self.all, self.all[-20:], [*self.streaming.values()]]) or self.all
        )
        with self.attempt(client, "read", file):
            self.read(client, file)

    def read(self, client: Client, file: File) -> bytes | None:
        """Reads a file, which its writer may be changing, and judges what comes back."""
        shrinks, before = file.shrinks, file.promise
        try:
            found = client.read(file.path)
        except Refused as refusal:
            if refusal.outcome != "missing":
                raise
            found = None
        promise = replace(before, sent=file.promise.sent)
        undisturbed = shrinks == file.shrinks and shrinks % 2 == 0
        if undisturbed and (problem := promise.broken_by(found)):
            self.wrong_reads.append(f"{client.name} found that {file.path} {problem}")
            self._diary.announce(f"PROBLEM {self.wrong_reads[-1]}")
        return found


class Writer:
    """Makes files, and changes a few of them for a while."""

    def __init__(self, files: Files, client: Client, random: Random) -> None:
        self._files, self._client, self._random = files, client, random
        self._own: list[File] = []

    def turn(self) -> None:
        choice = self._random.random()
        if choice < 0.2:
            self._put(FIXED)
        elif choice < 0.4 or not self._own:
            self._put(CHANGING)
        elif len(self._own) > FILES_PER_WRITER:
            # Half of them stay, to be read back at the end.
            oldest = self._own.pop(0)
            if choice < 0.7:
                self._delete(oldest)
        else:
            file = self._own.pop(self._random.randrange(len(self._own)))
            (self._append if choice < 0.75 else self._truncate)(file)

    def _put(self, directory: str) -> None:
        file, data = self._files.new(directory), some_bytes(self._random, 3 * BLOCK_BYTES)
        with self._files.attempt(self._client, "put", file), self._files.growing(file, data):
            self._client.put(file.path, data)
            if directory == CHANGING:
                self._own.append(file)

    def _append(self, file: File) -> None:
        data = some_bytes(self._random, BLOCK_BYTES)
        with self._files.attempt(self._client, "append", file), self._files.growing(file, data):
            self._client.append(file.path, data)
            self._own.append(file)

    def _truncate(self, file: File) -> None:
        length = self._random.randint(0, len(file.promise.sent))
        after = Promise(file.promise.sent[:length], length, must_exist=True)
        with (
            self._files.attempt(self._client, "truncate", file),
            self._files.shrinking(file, after),
        ):
            self._client.truncate(file.path, length)
            self._own.append(file)

    def _delete(self, file: File) -> None:
        gone = Promise(may_exist=False)
        with self._files.attempt(self._client, "delete", file), self._files.shrinking(file, gone):
            self._client.ask("delete", file.path)


class Streamer:
    """Keeps a file open and syncs it, as a database does with its log."""

    def __init__(self, files: Files, client: Java, rival: Java, random: Random) -> None:
        self._files, self._client, self._rival, self._random = files, client, rival, random
        self._will_close = itertools.cycle([False, True])
        self._ends_at = 0.0
        self._file: File | None = None

    def turn(self) -> None:
        if self._file is None:
            self._open()
            return
        is_broken = not self._sync(self._file)
        if is_broken or time.monotonic() > self._ends_at:
            self._end(self._file, is_broken=is_broken)
            self._file = None

    def _open(self) -> None:
        file = self._files.new(CHANGING)
        with self._files.attempt(self._client, "put", file), self._files.growing(file, b""):
            self._client.call("create", file.path, BLOCK_BYTES)
            self._file = self._files.streaming[self._client.name] = file
            self._ends_at = time.monotonic() + self._random.uniform(3, 30)

    def _sync(self, file: File) -> bool:
        data = some_bytes(self._random, 32 * 1024)
        with self._files.attempt(self._client, "hsync", file), self._files.growing(file, data):
            self._client.call("write", data=data)
            self._client.call("hsync")
        return file.promise.acknowledged == len(file.promise.sent)

    def _end(self, file: File, *, is_broken: bool) -> None:
        if not is_broken and next(self._will_close):
            with self._files.attempt(self._client, "close", file):
                self._client.call("close")
            return
        with self._files.attempt(self._rival, "recover", file):
            self._rival.recover(file.path)
        if not is_broken:
            # The deposed writer should be refused. If not, the promise covers these bytes too.
            data = some_bytes(self._random, 1024)
            with suppress(Refused), self._files.growing(file, data):
                self._client.call("write", data=data)
                self._client.call("hsync")
        with suppress(Refused):
            self._client.call("close")
