"""One Howdah cluster, on whose HDFS both systems' examples run."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

from bench.testbed import hadoop, host
from bench.testbed.host import Argument, Command
from bench.testbed.howdah import Howdah

EXAMPLES = "org.apache.hadoop.examples"
CLASSES = {
    "grep": f"{EXAMPLES}.Grep",
    "sort": f"{EXAMPLES}.Sort",
    "pi": f"{EXAMPLES}.QuasiMonteCarlo",
    "teragen": f"{EXAMPLES}.terasort.TeraGen",
    "terasort": f"{EXAMPLES}.terasort.TeraSort",
    "teravalidate": f"{EXAMPLES}.terasort.TeraValidate",
    "TestDFSIO": "org.apache.hadoop.fs.TestDFSIO",
    "nnbench": "org.apache.hadoop.hdfs.NNBench",
}


class Stage:
    def __init__(self, cluster: Howdah, scratch: Path) -> None:
        self.cluster = cluster
        self.scratch = scratch

    def in_scratch(self, command: Command) -> Command:
        """Both systems leave reports in the current folder."""
        return ["env", "-C", self.scratch, *command]

    def ours(self, *arguments: Argument) -> subprocess.CompletedProcess[str]:
        return self.cluster.run(self.in_scratch(self.cluster.tool("example", *arguments)))

    def apache(self, jobs: Sequence[Command]) -> str:
        """Runs the jobs in one JVM, with Hadoop's local job runner. Returns its output."""
        local = {
            "mapreduce.framework.name": "local",
            "mapreduce.client.completion.pollinterval": 20,
            "mapreduce.client.progressmonitor.pollinterval": 20,
            "mapreduce.task.io.sort.mb": 8,
            "hadoop.tmp.dir": self.scratch / "hadoop",
            "mapreduce.jobtracker.staging.root.dir": self.scratch / "staging",
        }
        lines = [
            [CLASSES.get(name, name), *hadoop.definitions(local), *arguments]
            for name, *arguments in map(host.words, jobs)
        ]
        script = self.scratch / "batch"
        script.write_text("".join("\t".join(line) + "\n" for line in lines))
        benchmarks = hadoop.artifact("hadoop-mapreduce-client-jobclient", "tests")
        classes = hadoop.compile_java("examples", Path(__file__).parent / "java")
        batch = hadoop.java(
            self.cluster.conf_dir,
            "Batch",
            script,
            classes=[*classes, benchmarks, hadoop.home() / "test-lib/*"],
            options=["-XX:TieredStopAtLevel=1"],
        )
        return self.cluster.run(self.in_scratch(batch)).stdout

    def put(self, path: str, contents: bytes) -> None:
        local = self.scratch / "upload"
        local.write_bytes(contents)
        self.cluster.shell("-mkdir", "-p", path.rpartition("/")[0])
        self.cluster.shell("-put", local, path)

    def parts(self, folder: str) -> dict[str, bytes]:
        """The bytes of each part file, by its name."""
        with host.scratch() as copies:
            self.cluster.shell("-get", f"{folder}/part-*", copies)
            return {part.name: part.read_bytes() for part in sorted(copies.iterdir())}

    def texts(self, folder: str) -> dict[str, str]:
        """Each part file as `dfs -text` prints it."""
        return {
            name: self.cluster.shell("-text", f"{folder}/{name}") for name in self.parts(folder)
        }
