"""What renaming and deleting a large tree costs another client. The work is in LargeTree.java."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from bench import report
from bench.testbed import hadoop
from bench.testbed.cluster import Cluster
from bench.workloads import HOURS

ENTRIES_PER_FOLDER = 1000
HEADER = ["Step", "System", "Takes, ms", "Other's changes", "Median ms", "99% ms", "Slowest ms"]


def milliseconds(nanoseconds: str) -> str:
    return report.number(int(nanoseconds) / 1e6)


def measure(
    system: str, cluster: Cluster, classes: Sequence[Path], entries: int
) -> Iterator[list[str]]:
    """A line of the table for each step."""
    namenode = f"hdfs://{cluster.namenode_address('rpc')}"
    folders = entries // ENTRIES_PER_FOLDER
    command = hadoop.java(cluster.conf_dir, "LargeTree", namenode, folders, classes=classes)
    for line in cluster.run(command, timeout=HOURS).stdout.splitlines():
        step, own, changes, *others = line.split("\t")
        yield [step, system, milliseconds(own), f"{int(changes):,}", *map(milliseconds, others)]
