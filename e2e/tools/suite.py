"""Compares `dfs -text`, `fsck` and `dfsadmin` with Apache's own, on one Howdah cluster."""

import re
from pathlib import Path

from bench.testbed import hadoop, host
from bench.testbed.cluster import Shape
from bench.testbed.host import expect
from bench.testbed.howdah import Howdah
from bench.testbed.suite import run_cases, step

HERE = Path(__file__).parent
STOCK = {"fsck": "org.apache.hadoop.hdfs.tools.DFSck", "dfsadmin": hadoop.TOOLS["dfsadmin"]}

# Hadoop's other two, LZ4 and Zstandard, need libraries that its Maven artifacts do not bring.
CODECS = ["DefaultCodec", "GzipCodec", "BZip2Codec", "SnappyCodec"]
# Lines of our report for which Hadoop's protocol has no field.
OUR_ADDITIONS = re.compile(
    r"(?m)^\s*(WARNING|Id|Blocks at risk|Blocks on too few racks|Left to balance"
    r"|Orphaned replicas):.*$"
)


def text() -> None:
    classes = hadoop.compile_java("tools", HERE / "java")
    with host.scratch() as scratch, Howdah(scratch / "cluster", Shape(workers=1)) as cluster:
        shown = scratch / "shown"
        shown.mkdir()
        cluster.run(hadoop.java(cluster.conf_dir, "Samples", shown, *CODECS, classes=classes))
        samples = sorted(shown.iterdir())
        expect(len(samples) > 5 * len(CODECS), f"only {len(samples)} samples were written")
        for sample in samples:
            ours = cluster.shell("-text", f"/samples/{sample.name}")
            expect(ours == sample.read_text(), f"{sample.name} differs: {ours[:300]}")
        step(f"{len(samples)} files print alike")


def steady_lines(report: str) -> list[str]:
    """Leaves out what differs from run to run: times, free space and the order of replicas."""
    changing = re.compile(r"FSCK|Last contact|Present Capacity|Remaining|Used|Xceivers")
    # The name after an address comes from DNS in Apache's tools, so it depends on the machine.
    report = re.sub(r"(?m)^(Name: \S+) \(.*\)$", r"\1", report)
    lines = [line for line in report.splitlines() if line and not changing.search(line)]
    return [" ".join(sorted(re.split(r"[][, ]+", line))) for line in lines]


def compare(name: str, argument_lists: list[list[str]], auth: str) -> None:
    shape = Shape(workers=2)
    with host.scratch() as scratch, Howdah(scratch / "cluster", shape, auth=auth) as cluster:
        cluster.shell("-put", HERE / "java", "/tree")
        # The NameNode counts a new block within seconds, and both tools must see the same count.
        check = cluster.tool("fsck", "/tree")
        host.wait_until("fsck warns", lambda: "Short of replicas" in cluster.run(check).stdout)
        for arguments in argument_lists:
            report = cluster.run(cluster.tool(name, *arguments)).stdout
            ours = steady_lines(OUR_ADDITIONS.sub("", report) if name == "dfsadmin" else report)
            stock = cluster.run(hadoop.java(cluster.conf_dir, STOCK[name], *arguments)).stdout
            theirs = steady_lines(stock)
            if name == "dfsadmin":
                # Only ours sorts the DataNodes, and only Apache's prints zeroes for caches.
                ours, theirs = sorted(ours), sorted(line for line in theirs if line in ours)
            expect(ours and ours == theirs, f"{name} {arguments} gave {ours}, not {theirs}")


def fsck() -> None:
    reports = [["/tree", "-files", "-blocks", "-locations"], ["/tree", "-list-corruptfileblocks"]]
    # Apache's fsck cannot send a token.
    compare("fsck", reports, auth="simple")


def dfsadmin() -> None:
    compare("dfsadmin", [["-report"], ["-listOpenFiles"]], auth="token")


if __name__ == "__main__":
    cases = {"text": text, "fsck": fsck, "dfsadmin": dfsadmin}
    host.main(lambda: run_cases("e2e/tools/run", __doc__, cases))
