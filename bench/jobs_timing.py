"""Times native jobs: trivial ones, one that must find its data, and one with a slow node.

The exit status is 1 if a goal is missed.
"""

import argparse
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median

from bench import report
from bench.testbed import hadoop, host, wordcount
from bench.testbed.cluster import Shape
from bench.testbed.howdah import Howdah

PAGE = host.ROOT / "docs/performance.md"
TRIVIAL_ROUNDS, TRIVIAL_GOAL_SECONDS = 20, 0.5
LOCALITY_ROUNDS, LOCALITY_GOAL = 3, 0.9
SLOW_ROUNDS, SLOW_GOAL_RATIO = 3, 1.5
NODES, MAPS, REDUCERS = 6, 24, 4
ONE_TASK_PER_NODE = {"yarn.nodemanager.resource.cpu-vcores": 1}
SLOW_HOST = "127.0.0.10"
# It waits instead of computing, so that six nodes need not have six cores.
PACED_CAT = """sh -c 'cat; if [ "$NM_HOST" = "$SLOW" ]; then sleep 10; else sleep 1; fi'"""


@dataclass(frozen=True)
class Result:
    title: str
    seconds: list[float]
    finding: str = ""
    goal: str = ""
    is_met: bool = True

    def cells(self) -> list[str]:
        times = (median(self.seconds), max(self.seconds))
        goal = self.goal + ("" if self.is_met else ": **missed**")
        return [self.title, str(len(self.seconds)), *map(report.number, times), self.finding, goal]


def time_job(cluster: Howdah, command: host.Command, output: list[str]) -> float:
    """From the start of the client to its exit. The job writes `output` to /out."""
    started = time.monotonic()
    cluster.run(command)
    seconds = time.monotonic() - started
    written = sorted(cluster.shell("-cat", "/out/part-*").splitlines())
    host.expect(written == output, f"the job wrote {written}")
    cluster.shell("-rm", "-r", "-skipTrash", "/out")
    return seconds


def trivial_jobs() -> Iterator[Result]:
    with host.scratch() as folder, Howdah(folder / "cluster", Shape()) as cluster:
        (folder / "line").write_text("a b a\n")
        cluster.shell("-put", folder / "line", wordcount.INPUT)
        copy = ["-input", wordcount.INPUT, "-output", "/out", "-mapper", "cat", "-reducer", "cat"]
        for title, command, output in [
            ("Word count", wordcount.job(cluster, "built-in", "/out", {}), ["a\t2", "b\t1"]),
            ("Streaming `cat`", cluster.tool("streaming", *copy), ["a b a\t"]),
        ]:
            seconds = [time_job(cluster, command, output) for _ in range(TRIVIAL_ROUNDS)]
            is_met = median(seconds) < TRIVIAL_GOAL_SECONDS
            goal = f"under {TRIVIAL_GOAL_SECONDS} s"
            yield Result(f"{title} of one line", seconds, "", goal, is_met)


def locality() -> Result:
    settings = {
        "dfs.replication": 1,
        "dfs.blocksize": host.MIB,
        "yarn.nodemanager.resource.cpu-vcores": 2,
    }
    seconds: list[float] = []
    counters: Counter[str] = Counter()
    with host.scratch() as folder, Howdah(folder, Shape(NODES), settings=settings) as cluster:
        for _ in range(LOCALITY_ROUNDS):
            cluster.shell("-put", wordcount.text(), wordcount.INPUT)
            started = time.monotonic()
            log = cluster.run(wordcount.job(cluster, "built-in", "/out", {})).stderr
            seconds.append(time.monotonic() - started)
            counters += wordcount.counters(log)
            wordcount.verify(cluster, "/out")
            cluster.shell("-rm", "-r", "-skipTrash", "/out", wordcount.INPUT)
    share = counters["Data-local map tasks"] / counters["Launched map tasks"]
    finding, goal = f"{share:.0%} node-local", f"over {LOCALITY_GOAL:.0%}"
    return Result("Word count of 39 blocks", seconds, finding, goal, share > LOCALITY_GOAL)


def slow_node() -> Iterator[Result]:
    shape = Shape(workers=NODES)
    with (
        host.scratch() as folder,
        Howdah(folder / "cluster", shape, settings=ONE_TASK_PER_NODE) as cluster,
    ):
        (folder / "in").mkdir()
        for number in range(MAPS):
            (folder / "in" / str(number)).write_text(f"{number:02}\tx\n")
        cluster.shell("-put", folder / "in", "/in")

        def rounds(count: int, slow_host: str, speculative: str) -> list[float]:
            settings: hadoop.Settings = {
                "mapreduce.job.maps": 1,
                "mapreduce.job.reduces": REDUCERS,
                "mapreduce.map.speculative": speculative,
                "mapreduce.reduce.speculative": speculative,
            }
            command = cluster.tool(
                "streaming",
                *hadoop.definitions(settings),
                *("-cmdenv", f"SLOW={slow_host}", "-mapper", PACED_CAT, "-reducer", PACED_CAT),
                *("-input", "/in", "-output", "/out"),
            )
            output = [f"{number:02}\tx" for number in range(MAPS)]
            return [time_job(cluster, command, output) for _ in range(count)]

        normal = rounds(SLOW_ROUNDS, "none", "true")
        yield Result("Six healthy nodes", normal)
        slowed = rounds(SLOW_ROUNDS, SLOW_HOST, "true")
        ratio = median(slowed) / median(normal)
        goal = f"at most {SLOW_GOAL_RATIO}"
        yield Result(
            "One slowed tenfold", slowed, f"{ratio:.2f} times", goal, ratio <= SLOW_GOAL_RATIO
        )
        unaided = rounds(1, SLOW_HOST, "false")
        ratio = median(unaided) / median(normal)
        goal = f"over {SLOW_GOAL_RATIO}"
        title = "The same, without speculation"
        yield Result(title, unaided, f"{ratio:.2f} times", goal, ratio > SLOW_GOAL_RATIO)


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/jobs", description=__doc__)
    parser.add_argument("--publish", action="store_true", help=f"rewrite the table in {PAGE.name}")
    publish = parser.parse_args().publish
    results = [*trivial_jobs(), locality(), *slow_node()]
    header = ["Job", "Runs", "Median s", "Slowest s", "Finding", "Goal"]
    table = report.table(header, (result.cells() for result in results))
    print(table, end="")
    if publish:
        with host.scratch() as folder:
            report.publish(PAGE, "jobs", f"Measured on {report.machine(folder)}.\n\n{table}")
    return 0 if all(result.is_met for result in results) else 1


if __name__ == "__main__":
    host.main(main)
