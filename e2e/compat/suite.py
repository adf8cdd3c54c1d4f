"""Checks Howdah with Apache's own jars: protocol descriptors, contract suites and whole jobs."""

import argparse
import tomllib
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from bench.testbed import hadoop, host
from bench.testbed.apache import Apache
from bench.testbed.cluster import Cluster, Shape
from bench.testbed.howdah import Howdah, binary
from bench.testbed.suite import Tally
from e2e.jobs import suite as jobs

HERE = Path(__file__).parent

# Each suite's class, and the least number of cases that it must run.
SUITES = {
    "Descriptors": 300,
    "Listing": 5,
    "Renames": 10,
    "Summaries": 4,
    "Permissions": 12,
    "Refusals": 11,
    "Contracts$Append": 8,
    "Contracts$BulkDelete": 19,
    "Contracts$Concat": 5,
    "Contracts$ContentSummary": 2,
    "Contracts$Create": 16,
    "Contracts$Delete": 8,
    "Contracts$GetFileStatus": 20,
    "Contracts$LeaseRecovery": 3,
    "Contracts$Mkdir": 8,
    "Contracts$MultipartUploader": 17,
    "Contracts$Open": 27,
    "Contracts$PathHandle": 56,
    "Contracts$Rename": 10,
    "Contracts$RootDirectory": 9,
    "Contracts$Seek": 18,
    "Contracts$SetTimes": 1,
    "Contracts$Unbuffer": 6,
    "Contracts$VectoredRead": 46,
    "Contracts$FileSystemContract": 43,
    "Contracts$MainOperations": 50,
    # Last, because a failure could leave the cluster read-only.
    "Contracts$SafeMode": 1,
}

SCHEMES = ["webhdfs", "hdfs"]
# Apache's WebHDFS client has none of these features, whatever the server.
RPC_ONLY = {"LeaseRecovery", "PathHandle", "SafeMode", "Unbuffer"}


def runs_on_webhdfs(suite: str) -> bool:
    _, is_contract, feature = suite.partition("Contracts$")
    return bool(is_contract) and feature not in RPC_ONLY


@dataclass(frozen=True)
class Result:
    outcome: str
    suite: str
    case: str
    detail: str


def compile_descriptors(into: Path) -> None:
    """Writes one descriptor set for each crate that has .proto files."""
    host.require("protoc", "protobuf-compiler")
    into.mkdir()
    for folder in sorted(host.ROOT.glob("libs/*/proto")):
        paths = [f"--proto_path={path}" for path in (folder, host.ROOT / "libs/yarn-wire/proto")]
        output = f"--descriptor_set_out={into / folder.parent.name}"
        host.run(["protoc", *paths, output, *sorted(folder.glob("*.proto"))])


def run_java(
    cluster: Cluster, classes: list[Path], scratch: Path, scheme: str, suites: list[str]
) -> Iterator[Result]:
    web = f"webhdfs://{cluster.namenode_address('http')}"
    options = [
        f"-Dtarget={web if scheme == 'webhdfs' else cluster.setting('fs.defaultFS')}",
        f"-Ddescriptors={scratch}/descriptors",
        f"-Dapache.jars={hadoop.home()}/lib",
        f"-Dtest.build.data={scratch}/local",
        "-Djunit.jupiter.execution.timeout.default=180s",
        "-enableassertions",
        *([f"-Dhowdah={binary()}"] if isinstance(cluster, Howdah) else []),
    ]
    command = hadoop.java(cluster.conf_dir, "Runner", *suites, classes=classes, options=options)
    with cluster.background(command) as java:
        for line in java.output:
            outcome, suite, case, *detail = line.decode().rstrip("\n").split("\t")
            yield Result(outcome, suite, case, "\n".join(detail))
        java.finish()


def judge(results: Iterator[Result], scheme: str, tally: Tally) -> None:
    not_passing_on_apache = tomllib.loads((HERE / "apache.toml").read_text())[scheme]
    outcomes: Counter[str] = Counter()
    for result in results:
        name = f"{result.suite}.{result.case}"
        if result.outcome == "ended":
            summary = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items())
            print(f"     {scheme} {result.suite}: {summary} ({result.detail})", flush=True)
            if outcomes.total() < SUITES[result.suite]:
                tally.fail(result.suite, f"ran fewer than its {SUITES[result.suite]} cases")
            outcomes.clear()
            continue
        outcomes[result.outcome] += 1
        if result.outcome == "passed":
            tally.passed += 1
        elif name in not_passing_on_apache[result.outcome]:
            tally.skipped += 1
        else:
            tally.fail(f"{scheme} {name}", f"{result.outcome}: {result.detail}")


def main() -> int:
    parser = argparse.ArgumentParser(prog="e2e/compat/run", description=__doc__)
    parser.add_argument(
        "--apache", action="store_true", help="check Apache's HDFS, to validate the expectations"
    )
    parser.add_argument(
        "words", nargs="*", metavar="WORD", help="only suites with this in the name, and no jobs"
    )
    parser.add_argument("--scheme", choices=SCHEMES, help="only this one")
    options = parser.parse_args()
    suites = [name for name in SUITES if any(word in name for word in options.words or [""])]
    if not suites:
        parser.error(f"no suite matches; the suites are {', '.join(SUITES)}")

    classes = hadoop.compile_java("compat", HERE / "java", [hadoop.home() / "test-lib/*"])
    tally = Tally()
    with host.scratch() as scratch:
        compile_descriptors(scratch / "descriptors")
        folder = scratch / "cluster"
        tiny_blocks = {"dfs.namenode.fs-limits.min-block-size": "0"}
        cluster = (
            Apache(folder, Shape(), yarn=False, settings=tiny_blocks)
            if options.apache
            else Howdah(folder, Shape(), settings=tiny_blocks)
        )
        try:
            with cluster:
                for scheme in [options.scheme] if options.scheme else SCHEMES:
                    chosen = [name for name in suites if scheme == "hdfs" or runs_on_webhdfs(name)]
                    judge(run_java(cluster, classes, scratch, scheme, chosen), scheme, tally)
        except host.Failure as failure:
            tally.fail("compat", str(failure))
    if not (options.words or options.scheme or options.apache):
        with ExitStack() as stack:
            for name, case in jobs.bound_cases(stack).items():
                tally.run(f"jobs {name}", case)
    return tally.finish()


if __name__ == "__main__":
    host.main(main)
