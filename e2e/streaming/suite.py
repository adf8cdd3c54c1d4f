"""Runs streaming jobs on Howdah and with Apache's streaming jar, and compares their output.

Apache's jobs share one JVM and its local job runner, and use the same HDFS.
"""

import argparse
import bz2
import gzip
import re
import subprocess
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from bench.testbed import hadoop, host
from bench.testbed.cluster import Shape
from bench.testbed.host import expect
from bench.testbed.howdah import Howdah, binary
from bench.testbed.suite import Tally, step

from . import inputs
from .jobs import JOBS, Job

HERE = Path(__file__).parent
BY_NAME = {job.name: job for job in JOBS}
OURS, APACHE = "howdah", "apache"

# Hadoop leaves these to the user.
LIBRARIES = ["org.apache.avro:avro-mapred:1.11.5", "org.lz4:lz4-java:1.8.0"]
LOCAL_RUNNER = {
    "mapreduce.framework.name": "local",
    "mapreduce.client.progressmonitor.pollinterval": 20,
    "mapreduce.client.completion.pollinterval": 20,
    "mapreduce.task.io.sort.mb": 4,
}
EXPAND: dict[str, Callable[[bytes], bytes]] = {
    ".gz": gzip.decompress,
    ".deflate": zlib.decompress,
    ".bz2": bz2.decompress,
}
# The lines of these jobs are all filtered out, or they have none.
WITHOUT_OUTPUT = {"empty-files", "null-output", "exit-code"}


def arguments(job: Job, system: str) -> list[str]:
    source = f"/in/{job.source}"
    if job.reads_theirs:
        is_ours = system == APACHE or BY_NAME[job.source].is_native
        source = f"/out/{OURS if is_ours else APACHE}/{job.source}"
    return [*job.options, "-input", source, "-output", f"/out/{system}/{job.name}"]


def libraries() -> list[Path]:
    def fetch(folder: Path) -> None:
        for artifact in LIBRARIES:
            hadoop.maven("copy", f"-Dartifact={artifact}", folder)

    names = "-".join(artifact.partition(":")[2] for artifact in LIBRARIES).replace(":", "-")
    return sorted(host.cached(names, [], fetch).glob("*.jar"))


class Comparison:
    def __init__(self, cluster: Howdah, folder: Path) -> None:
        self.cluster = cluster
        self.folder = folder
        self.shipped = folder / "shipped"
        self.failures: dict[str, str] = {}
        inputs.write(folder / "in", self.shipped)
        cluster.shell("-put", folder / "in", "/in")

    def run_ours(self, jobs: list[Job]) -> None:
        def run(job: Job) -> None:
            command = self.cluster.tool("streaming", *arguments(job, OURS))
            try:
                self.cluster.run(["env", "-C", self.shipped, *command])
            except host.Failure as failure:
                self.failures[job.name] = str(failure)

        step(f"Howdah runs {len(jobs)} jobs")
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(run, jobs))

    def run_apache(self, jobs: list[Job]) -> None:
        step(f"Apache runs {len(jobs)} jobs")
        settings = hadoop.definitions(LOCAL_RUNNER | {"hadoop.tmp.dir": self.folder / "hadoop"})
        lines = ("\x1f".join([job.name, *settings, *arguments(job, APACHE)]) for job in jobs)
        (self.folder / "jobs").write_text("\x1e".join(lines))
        command = hadoop.java(
            self.cluster.conf_dir,
            "StreamJobs",
            self.folder / "jobs",
            classes=hadoop.compile_java("streaming", HERE / "java", [HERE / "java", *libraries()]),
            options=["-Xmx1500m", "-XX:TieredStopAtLevel=1"],
        )
        done = self.cluster.run(["env", "-C", self.shipped, *command], timeout=3600)
        codes = dict(re.findall(r"^exit (\S+) (\d+)$", done.stdout, re.MULTILINE))
        logs = dict(part.partition("\n")[::2] for part in done.stderr.split("==== "))
        for job in jobs:
            if codes.get(job.name) != "0":
                self.failures[job.name] = f"Apache's job failed:\n{host.tail(logs[job.name])}"

    def content(self, file: Path) -> bytes:
        """What must be the same, whoever wrote it."""
        stored = file.read_bytes()
        if file.suffix in EXPAND:
            return EXPAND[file.suffix](stored)
        if file.suffix in (".snappy", ".lz4"):
            command = host.words([binary(), "dfs", "-text", f"/{file.relative_to(self.folder)}"])
            return subprocess.check_output(command, env=self.cluster.environment())
        if header := re.match(rb"SEQ\x06[^\0]+\0{6}(.{16})", stored, re.DOTALL):
            return stored.replace(header[1], b"(the sync marker)")
        return stored

    def output(self, job: Job, system: str) -> dict[str, bytes]:
        files = sorted((self.folder / "out" / system / job.name).glob("[!._]*"))
        return {file.name: b"opaque" if job.is_opaque else self.content(file) for file in files}

    def check(self, job: Job) -> None:
        expect(job.name not in self.failures, self.failures.get(job.name, ""))
        ours = self.output(job, OURS)
        size = sum(map(len, ours.values()))
        expect(size > 0 or job.name in WITHOUT_OUTPUT, "the job wrote nothing")
        expect_same(ours, self.output(job, APACHE), "Apache")
        if job.same_as:
            expect_same(ours, self.output(BY_NAME[job.same_as], OURS), job.same_as)


def expect_same(ours: dict[str, bytes], theirs: dict[str, bytes], whose: str) -> None:
    expect(list(ours) == list(theirs), f"Howdah wrote {list(ours)}, but {whose} {list(theirs)}")
    for name in ours:
        if ours[name] != theirs[name]:
            pairs = enumerate(zip(ours[name], theirs[name], strict=False))
            at = next(
                (at for at, (a, b) in pairs if a != b), min(map(len, (ours[name], theirs[name])))
            )
            near = slice(max(at - 60, 0), at + 60)
            raise host.Failure(
                f"{name} differs at byte {at}\nHowdah: {ours[name][near]!r}\n"
                f"{whose}: {theirs[name][near]!r}"
            )


def with_needs(names: list[str]) -> list[Job]:
    """The jobs, and those that they read or are compared with, in the order of running."""
    wanted = set(names)
    for job in reversed(JOBS):
        if job.name in wanted:
            wanted |= {job.same_as or job.name, job.source if job.reads_theirs else job.name}
    return [job for job in JOBS if job.name in wanted]


def main() -> int:
    parser = argparse.ArgumentParser(prog="e2e/streaming/run", description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=", ".join(BY_NAME))
    names = parser.parse_args().jobs or list(BY_NAME)
    if unknown := set(names) - set(BY_NAME):
        parser.error(f"no job is named {min(unknown)}")
    jobs = with_needs(names)
    tally, settings = Tally(), {"dfs.blocksize": inputs.BLOCK_BYTES, "dfs.replication": 1}
    with (
        host.scratch() as folder,
        Howdah(folder / "cluster", Shape(workers=2), settings=settings) as cluster,
    ):
        comparison = Comparison(cluster, folder)
        comparison.run_ours([job for job in jobs if not job.reads_theirs])
        comparison.run_apache([job for job in jobs if not job.is_native])
        comparison.run_ours([job for job in jobs if job.reads_theirs])
        cluster.shell("-get", "/out", folder / "out")
        for job in jobs:
            if not job.is_native or job.name in comparison.failures:
                tally.run(job.name, partial(comparison.check, job))
    return tally.finish()


if __name__ == "__main__":
    host.main(main)
