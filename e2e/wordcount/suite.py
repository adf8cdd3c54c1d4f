"""Counts the words of a dictionary with MapReduce, and compares with `sort | uniq -c`."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import get_args

from bench.testbed import hadoop, host, processes, wordcount
from bench.testbed.cluster import Shape
from bench.testbed.host import MIB, expect
from bench.testbed.howdah import Howdah
from bench.testbed.suite import run_cases, step
from bench.testbed.wordcount import Program

OUTPUT = "/counts"
SMALL_BLOCKS = {"dfs.blocksize": MIB}
THREE_REDUCERS = {"mapreduce.job.reduces": 3}
# No reducer has fetched the output that is lost with a node, so it has to be made again.
LATE_REDUCERS = THREE_REDUCERS | {"mapreduce.job.reduce.slowstart.completedmaps": 1}
MANY_SPILLS = 10


@contextmanager
def cluster_with_text(settings: hadoop.Settings) -> Iterator[Howdah]:
    text = wordcount.text()
    with host.scratch() as folder, Howdah(folder, Shape(), settings=settings) as cluster:
        cluster.shell("-put", text, wordcount.INPUT)
        yield cluster


def small_splits() -> int:
    """The last split takes a remainder of up to a tenth of a block."""
    whole, rest = divmod(wordcount.text().stat().st_size, MIB)
    return whole + (rest > MIB / 10)


def verify(cluster: Howdah, job_log: str) -> Counter[str]:
    wordcount.verify(cluster, OUTPUT)
    counters = wordcount.counters(job_log)
    # However many attempts ran, each line is counted once.
    lines = len(wordcount.text().read_bytes().splitlines())
    counted = counters["Map input records"]
    expect(counted == lines, f"the maps counted {counted} of {lines} lines")
    step(f"{counters['Launched map tasks']} maps, {counters['Reduce output records']} words")
    return counters


def count(program: Program, storage: hadoop.Settings, settings: hadoop.Settings) -> Counter[str]:
    with cluster_with_text(storage) as cluster:
        return verify(
            cluster, cluster.run(wordcount.job(cluster, program, OUTPUT, settings)).stderr
        )


def defaults(program: Program) -> None:
    count(program, {}, {})


def small_blocks(program: Program) -> None:
    maps = count(program, SMALL_BLOCKS, THREE_REDUCERS)["Launched map tasks"]
    expect(maps >= small_splits(), f"{maps} maps ran for {small_splits()} splits")


def spills(program: Program) -> None:
    small_buffer = {"mapreduce.task.io.sort.mb": 1, "mapreduce.task.io.sort.factor": 4}
    counters = count(program, {}, THREE_REDUCERS | small_buffer)
    spilled, maps = counters["Map spills"], counters["Launched map tasks"]
    step(f"{spilled} spills, {counters['Spilled Records']} records written")
    expect(spilled >= MANY_SPILLS * maps > 0, f"{maps} maps spilled only {spilled} times")


class Worker:
    """What a NodeManager holds, as its folders and processes show."""

    def __init__(self, cluster: Howdah, number: int) -> None:
        self.name = f"nodemanager-{number}"
        self.folder = cluster.folder / self.name
        self.pid = cluster.pid(self.name)

    def map_outputs(self) -> list[Path]:
        return list(
            self.folder.glob("local/usercache/*/appcache/*/scratch/output/*/file.out.index")
        )

    def containers(self) -> list[int]:
        return [process.pid for process in processes.tree([self.pid])[1:]]

    def runs_master(self) -> bool:
        return any(self.folder.glob("logs/*/container_*_000001"))


def kill_midway(program: Program, *, with_master: bool) -> None:
    with cluster_with_text(SMALL_BLOCKS) as cluster:
        workers = [Worker(cluster, number) for number in range(cluster.shape.workers)]

        def victims() -> list[Worker]:
            busy = [worker for worker in workers if worker.map_outputs()]
            return [worker for worker in busy if worker.runs_master() == with_master]

        with cluster.background(wordcount.job(cluster, program, OUTPUT, LATE_REDUCERS)) as job:
            host.wait_until("a map finishes", lambda: victims() or not job.is_running())
            if not job.is_running():
                job.finish()
                raise host.Failure("the job ended before a NodeManager could be killed")
            victim = victims()[0]
            containers, lost = victim.containers(), len(victim.map_outputs())
            cluster.kill_daemon(victim.name)
            finished = sum(len(worker.map_outputs()) for worker in workers)
            step(
                f"killed {victim.name} with {len(containers)} processes and {lost} map outputs,"
                f" when {finished} of {small_splits()} maps had finished"
            )
            expect(containers, f"{victim.name} ran no container")
            expect(finished < small_splits() and job.is_running(), "the kill came too late")
            log = job.finish()
            maps = verify(cluster, log)["Launched map tasks"]

        expect(not any(map(processes.is_running, containers)), "a container outlived its node")
        expect(("takes over" in log) == with_master, "the wrong master finished the job")
        expect(maps > small_splits(), f"only {maps} maps ran, so none was repeated")


SCENARIOS: dict[str, Callable[[Program], None]] = {
    "defaults": defaults,
    "small-blocks": small_blocks,
    "spills": spills,
    "worker-killed": partial(kill_midway, with_master=False),
    "master-killed": partial(kill_midway, with_master=True),
}
CASES = {
    f"{program}/{name}": partial(scenario, program)
    for program in get_args(Program)
    for name, scenario in SCENARIOS.items()
}

if __name__ == "__main__":
    host.main(lambda: run_cases("e2e/wordcount/run", __doc__, CASES))
