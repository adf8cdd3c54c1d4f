"""What is measured. A workload is a round of steps, each of which gives one row of the table."""

import filecmp
import os
import random
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from bench.testbed import host, processes, wordcount
from bench.testbed.apache import Apache
from bench.testbed.cluster import Cluster
from bench.testbed.host import MIB

FOLDER = "/bench"
LARGE_MIB = 512
SMALL_BYTES = 4096
THREADS = 8
# The time limit of a command, and of the Java client.
HOURS = 3 * 3600


@dataclass(frozen=True)
class Row:
    name: str
    # What the row's figure counts per second, and how many of those a step does. None is for a
    # whole command, whose figure is its time.
    unit: str | None = None
    amount: int = 1
    # Whether Apache's sync on close is part of the work.
    syncs_blocks: bool = False


@dataclass(frozen=True)
class Sample:
    seconds: float
    server_cpu_seconds: float


def children_are_idle() -> bool:
    """Whether all that this process has started uses under a tenth of a core just now."""

    def cpu_seconds() -> float:
        return sum(process.cpu_seconds for process in processes.tree([os.getpid()])[1:])

    window_seconds = 0.2
    before = cpu_seconds()
    time.sleep(window_seconds)
    return cpu_seconds() - before < window_seconds / 10


@dataclass(frozen=True)
class Session:
    """A running cluster, the warm Java client, and a local folder."""

    cluster: Cluster
    driver: host.Background
    scratch: Path
    uses_webhdfs: bool = False

    @cached_property
    def folder(self) -> str:
        """Where the Java client works. Naming the NameNode gives both systems the same proxy."""
        scheme, port = ("webhdfs", "http") if self.uses_webhdfs else ("hdfs", "rpc")
        return f"{scheme}://{self.cluster.namenode_address(port)}{FOLDER}"

    def over_webhdfs(self) -> "Session":
        return replace(self, uses_webhdfs=True)

    def measure(self, work: Callable[[], float]) -> Sample:
        # No step pays for the dirty pages of the one before it.
        os.sync()
        cpu_before = self.cluster.cpu_seconds()
        seconds = work()
        return Sample(seconds, self.cluster.cpu_seconds() - cpu_before)

    def drive(
        self, operation: str, threads: int = 1, calls: int = 1, files: int = 1, size: int = 0
    ) -> float:
        self.driver.send(f"{operation} {self.folder} {threads} {calls} {files} {size}\n".encode())
        seconds = self.driver.output.readline()
        if not seconds:
            self.driver.finish()
        return float(seconds)

    def free_large_file(self) -> None:
        """DataNodes delete in the background, which must not overlap with the next round."""

        def stored_bytes() -> int:
            total = 0
            for folder, _, names in os.walk(self.cluster.folder):
                for name in names:
                    with suppress(FileNotFoundError):
                        total += Path(folder, name).lstat().st_size
            return total

        without_file = stored_bytes() - 3 * LARGE_MIB * MIB
        self.drive("clear")
        host.wait_until("the blocks are deleted", lambda: stored_bytes() < without_file + 64 * MIB)

    def time(self, command: host.Command) -> float:
        started = time.perf_counter()
        self.cluster.run(command, timeout=HOURS)
        return time.perf_counter() - started

    def measure_listing(self, arguments: list[str], files: int) -> Sample:
        """Times a shell command that must list this many files."""

        def work() -> float:
            command = self.cluster.tool("dfs", *arguments)
            started = time.perf_counter()
            # `run` would poll for the exit, in steps of a millisecond and more.
            with self.cluster.background(command) as shell:
                printed = shell.output.read().decode()
                shell.finish()
                seconds = time.perf_counter() - started
            listed = sum(line.startswith("-") for line in printed.splitlines())
            host.expect(listed == files, f"{arguments} showed {listed} files, not {files}")
            return seconds

        # A JVM goes on compiling after its last call, and a listing may take only milliseconds.
        host.wait_until("the client and the daemons are idle", children_are_idle)
        return self.measure(work)

    def measure_shell(self, *arguments: host.Argument) -> Sample:
        return self.measure(partial(self.time, self.cluster.tool("dfs", *arguments)))


@dataclass(frozen=True)
class Workload:
    rows: list[Row]
    # Yields a sample for each row, verifies the results, and makes room for the next round.
    round: Callable[[Session], Iterator[Sample]]
    warm_up_rounds: int
    rounds: int
    needs_yarn: bool = False


def with_threads(name: str, threads: int) -> str:
    return f"{name}, {threads} thread{'s' if threads > 1 else ''}"


def metadata(threads: int, files: int, warm_up_rounds: int) -> Workload:
    calls = {"create": files, "stat": 4 * files, "open": 4 * files, "list": files // 2}
    calls |= {"rename": files, "delete": files, "mkdirs": files}

    def round_(session: Session) -> Iterator[Sample]:
        for operation, count in calls.items():
            yield session.measure(partial(session.drive, operation, threads, count, files))
        session.drive("expect-only-directories", files=files)
        session.drive("clear")

    rows = [Row(with_threads(name, threads), "calls", count) for name, count in calls.items()]
    return Workload(rows, round_, warm_up_rounds, rounds=5)


def write_and_read(
    session: Session, threads: int, files: int, size: int, reads: int
) -> Iterator[Sample]:
    yield session.measure(partial(session.drive, "write", threads, files, files, size))
    session.drive("await-replicas", threads, files, files, size)
    yield session.measure(partial(session.drive, "read", threads, reads, files, size))


def large_file(*, webhdfs: bool) -> Workload:
    prefix = "WebHDFS " if webhdfs else ""
    rows = [
        Row(f"{prefix}write {LARGE_MIB} MiB", "MiB", LARGE_MIB, syncs_blocks=True),
        Row(f"{prefix}read {LARGE_MIB} MiB", "MiB", 2 * LARGE_MIB),
    ]

    def round_(session: Session) -> Iterator[Sample]:
        client = session.over_webhdfs() if webhdfs else session
        yield from write_and_read(client, threads=1, files=1, size=LARGE_MIB * MIB, reads=2)
        session.free_large_file()

    return Workload(rows, round_, warm_up_rounds=1, rounds=3 if webhdfs else 5)


def small_files(threads: int, files: int, warm_up_rounds: int) -> Workload:
    rows = [
        Row(with_threads("write 4 KiB files", threads), "files", files, syncs_blocks=True),
        Row(with_threads("read 4 KiB files", threads), "files", 5 * files),
    ]

    def round_(session: Session) -> Iterator[Sample]:
        yield from write_and_read(session, threads, files, SMALL_BYTES, reads=5 * files)
        session.drive("set-aside")

    return Workload(rows, round_, warm_up_rounds, rounds=5)


def shell() -> Workload:
    def round_(session: Session) -> Iterator[Sample]:
        original, copy = session.scratch / "original", session.scratch / "copy"
        if not original.exists():
            generator = random.Random(1)
            with original.open("wb") as output:
                output.writelines(generator.randbytes(MIB) for _ in range(LARGE_MIB))
        yield session.measure_shell("-put", original, FOLDER)
        yield session.measure_shell("-get", FOLDER, copy)
        host.expect(filecmp.cmp(original, copy, shallow=False), "-get gave other bytes than -put")
        copy.unlink()
        session.free_large_file()

    rows = [
        Row(f"shell -put {LARGE_MIB} MiB", syncs_blocks=True),
        Row(f"shell -get {LARGE_MIB} MiB"),
    ]
    return Workload(rows, round_, warm_up_rounds=0, rounds=3)


def shell_listing(files: int) -> Workload:
    def round_(session: Session) -> Iterator[Sample]:
        session.drive("create", calls=files, files=files)
        yield session.measure_listing(["-ls", f"{FOLDER}/0"], files)
        session.drive("clear")

    return Workload([Row(f"shell -ls of {files} files")], round_, warm_up_rounds=1, rounds=9)


def word_count(program: wordcount.Program, warm_up_rounds: int) -> Workload:
    def round_(session: Session) -> Iterator[Sample]:
        cluster = session.cluster
        job = wordcount.job(cluster, program, FOLDER, {})
        yield session.measure(partial(session.time, job))
        decodes = isinstance(cluster, Apache) and program == "built-in"
        wordcount.verify(cluster, FOLDER, as_java_strings=decodes)
        session.drive("clear")

    rows = [Row(f"word count, {program}")]
    return Workload(rows, round_, warm_up_rounds, rounds=3, needs_yarn=True)


# In the order in which they run: the first of each kind warms the JVMs for the next.
WORKLOADS = [
    metadata(THREADS, files=3000, warm_up_rounds=4),
    metadata(1, files=1000, warm_up_rounds=1),
    small_files(THREADS, files=500, warm_up_rounds=4),
    small_files(1, files=200, warm_up_rounds=1),
    large_file(webhdfs=False),
    large_file(webhdfs=True),
    shell_listing(files=10),
    shell(),
    word_count("built-in", warm_up_rounds=1),
    word_count("streaming", warm_up_rounds=0),
]
