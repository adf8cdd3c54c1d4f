"""A tree on Apache's HDFS, and its moves to Howdah. Apache's own client checks each of them."""

import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.testbed import hadoop, host, seaweed
from bench.testbed.apache import Apache
from bench.testbed.cluster import Cluster, Shape
from bench.testbed.host import Argument, Command
from bench.testbed.howdah import Howdah, binary
from bench.testbed.suite import step

SOURCE = "/source"
# All but replication: the source has one replica of each block, and the copy gets three.
PRESERVE = "-pbugpcaxt"
MIN_FILES = 100
HOURS = 6 * 3600


@dataclass(frozen=True)
class Copy:
    seconds: float
    log: str

    def counter(self, name: str) -> int:
        found = re.search(rf"^\t\t{name}=(\d+)$", self.log, re.MULTILINE)
        return int(found[1]) if found else 0


class Move:
    def __init__(
        self, apache: Apache, howdah: Howdah, classes: list[Path], files: int, size: int
    ) -> None:
        self.apache, self.howdah, self.classes = apache, howdah, classes
        self.files, self.size = files, size
        self.source = f"hdfs://{apache.namenode_address('rpc')}{SOURCE}"
        step(f"writing {files:,} files and {size:,} bytes to Apache's HDFS")
        self._tree(apache, "make", SOURCE, files, size)
        self.original = self._describe(apache, SOURCE)
        host.expect(len(self.original) > files, "the source lacks files")

    def to_howdah(self, target: str) -> Copy:
        copy = self._distcp(PRESERVE, self.source, target)
        host.expect(copy.counter("Files Copied") == self.files, f"not all were copied:\n{copy.log}")
        self.expect_intact(target)
        return copy

    def through_a_crash(self, target: str) -> Copy:
        """Kills the client and every daemon a third of the way in. Returns the second run."""
        # At this rate each large file takes ten seconds, so the copy cannot end unseen.
        rate = f"{self.size / 100 / host.MIB:.3f}"
        slow = self.howdah.tool("distcp", "-bandwidth", rate, PRESERVE, self.source, target)
        with self.howdah.background(slow, timeout=HOURS) as client:

            def is_midway() -> bool:
                if not client.is_running():
                    raise host.Failure(f"the copy ended before the kill:\n{client.finish()}")
                return self._finished_files(target) >= self.files // 3

            host.wait_until("a third is copied", is_midway, HOURS, period=0.1 + self.files / 50_000)
            finished = self._finished_files(target)
            self.howdah.kill()
        host.expect(finished < self.files, "nothing was left to copy at the kill")
        step(f"killed everything after {finished:,} files")
        self.howdah.start()
        copy = self._distcp(PRESERVE, self.source, target)
        skipped, copied = copy.counter("Files Skipped"), copy.counter("Files Copied")
        step(f"the second run skipped {skipped:,} files and copied {copied:,}")
        host.expect(skipped >= finished, f"finished files were copied again:\n{copy.log}")
        self.expect_intact(target)
        return copy

    def update(self, target: str) -> Copy:
        """Over a whole copy, which has nothing to change."""
        copy = self._distcp("-update", "-updateRoot", "-delete", PRESERVE, self.source, target)
        host.expect(copy.counter("Files Skipped") == self.files, f"it copied again:\n{copy.log}")
        return copy

    def to_s3_and_back(self, start: str, end: str) -> tuple[Copy, Copy]:
        with seaweed.seaweed() as store:
            keys = hadoop.definitions(store.settings())
            there = self._distcp(*keys, start, store.url("tree"))
            back = self._distcp(*keys, store.url("tree"), end)
        # An object has a name and bytes, and none of the other attributes.
        self.expect_intact(end, fields=2)
        return there, back

    def expect_intact(self, target: str, fields: int | None = None) -> None:
        wanted, found = (
            {"\t".join(line.split("\t")[:fields]) for line in lines}
            for lines in (self.original, self._describe(self.howdah, target))
        )
        missing, extra = ("\n".join(sorted(odd)[:5]) for odd in (wanted - found, found - wanted))
        host.expect(wanted == found, f"{target} lacks:\n{missing}\nand has instead:\n{extra}")

    def discard(self, target: str) -> None:
        self.howdah.shell("-rm", "-r", "-skipTrash", target)

    def timed(self, cluster: Cluster, command: Command) -> Copy:
        started = time.monotonic()
        log = cluster.run(command, timeout=HOURS).stderr
        return Copy(time.monotonic() - started, log)

    def _distcp(self, *arguments: Argument) -> Copy:
        copy = self.timed(self.howdah, self.howdah.tool("distcp", *arguments))
        host.expect("Running job" in copy.log, f"the copy was no job:\n{copy.log}")
        return copy

    def _finished_files(self, target: str) -> int:
        try:
            counts = self.howdah.shell("-count", f"{target}/group-*")
        except host.Failure:
            return 0
        return sum(int(line.split()[1]) for line in counts.splitlines())

    def _describe(self, cluster: Cluster, root: str) -> list[str]:
        return self._tree(cluster, "describe", root).splitlines()

    def _tree(self, cluster: Cluster, *arguments: Argument) -> str:
        command = hadoop.java(cluster.conf_dir, "Tree", *arguments, classes=self.classes)
        started = time.monotonic()
        printed = cluster.run(command, timeout=HOURS).stdout
        step(f"{arguments[0]} {arguments[1]} took {time.monotonic() - started:.0f} s")
        return printed


@contextmanager
def prepared(files: int, size: int, *, yarn: bool) -> Iterator[Move]:
    """Both clusters, and the tree. With `yarn`, Apache's can run jobs."""
    host.expect(files >= MIN_FILES, f"the tree needs at least {MIN_FILES} files")
    # The source, and at most two copies of three replicas and one in S3, with room to spare.
    needed = 9 * size + 50_000 * files
    free = shutil.disk_usage(tempfile.gettempdir()).free
    host.expect(free >= needed, f"TMPDIR has {free:,} bytes free, and needs {needed:,}")
    binary()
    seaweed.install()
    classes = hadoop.compile_java("migration", Path(__file__).parent / "java")
    one_node = Shape(workers=1, node_memory_mb=12288)
    # Reading a file must not change the access time that is compared.
    no_access_times = {"dfs.namenode.accesstime.precision": 0}
    with (
        host.scratch() as scratch,
        Apache(scratch / "apache", one_node, yarn=yarn, sync_on_close=False) as apache,
        Howdah(scratch / "howdah", Shape(), settings=no_access_times) as howdah,
    ):
        yield Move(apache, howdah, classes, files, size)
