"""Kills each kind of process under a running job, and expects its exact output and counters."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bench.testbed import hadoop, host, processes, wordcount
from bench.testbed.cluster import Shape
from bench.testbed.host import MIB, expect
from bench.testbed.howdah import Howdah
from bench.testbed.suite import run_cases, step

TASK = Path(__file__).with_name("task.sh")
MAPS, REDUCERS, LINES_PER_MAP = 12, 3, 5000
HELD_MAPS, HELD_REDUCER = ("m_000010", "m_000011"), "r_000002"
# A backup would hide whether the attempt under test went on.
SETTINGS: hadoop.Settings = {
    "mapreduce.job.maps": 1,
    "mapreduce.job.reduces": REDUCERS,
    "mapreduce.map.speculative": "false",
    "mapreduce.reduce.speculative": "false",
}
FILE_SYSTEM = "org.apache.hadoop.mapreduce.FileSystemCounter"
SECOND_MASTER = 1000


def lines_of(map_number: int) -> list[str]:
    return [f"{line * 7919 % 3001:04}\t{map_number:02}-{line:04}" for line in range(LINES_PER_MAP)]


FILE_BYTES = sum(len(line) + 1 for line in lines_of(0))


class Job:
    """Two of its maps wait at a gate, and later one of its reducers does."""

    def __init__(self, cluster: Howdah, gate: Path, client: host.Background) -> None:
        self.cluster, self.gate, self.client = cluster, gate, client
        self.log = ""
        host.wait_until("the job is staged", self.staged_ids)
        self.id = self.staged_ids()[0]

    def staged_ids(self) -> list[str]:
        return re.findall(r"_temporary\.(job_\w+)", self.cluster.shell("-ls", "/"))

    def live(self, group: str, name: str) -> int:
        if not self.client.is_running():
            raise host.Failure(f"the job ended early:\n{self.client.finish()}")
        with suppress(host.Failure):
            shown = self.cluster.run(self.cluster.tool("job", "-counter", self.id, group, name))
            return int(shown.stdout)
        return 0

    def await_held_maps(self) -> None:
        """Returns once the other maps are done. The file system counts only when a task ends."""
        done = (MAPS - len(HELD_MAPS)) * FILE_BYTES
        host.wait_until(
            "only the held maps are left",
            lambda: (
                self.live(FILE_SYSTEM, "HDFS_BYTES_READ") >= done
                and self.live("Suite", "held m") == len(HELD_MAPS)
            ),
            period=0.2,
        )

    def await_held_reducer(self) -> None:
        (self.gate / "m").touch()
        host.wait_until(
            "only the held reducer is left",
            lambda: (
                self.live(FILE_SYSTEM, "HDFS_BYTES_WRITTEN") > MAPS * FILE_BYTES / 2
                and self.live("Suite", "held r") == 1
            ),
            period=0.2,
        )

    def pids(self, file: str, text: str) -> list[int]:
        """The cluster's processes with `text` in their `cmdline` or `environ`, parents first."""
        found = []
        for process in self.cluster.process_tree():
            with suppress(OSError):
                if text.encode() in Path(f"/proc/{process.pid}/{file}").read_bytes():
                    found.append(process.pid)
        return found

    def command_of(self, task: str) -> int:
        return self.pids("environ", f"_{task}_0\0")[0]

    def master(self) -> int:
        return self.pids("cmdline", "mapreduce-container\0master")[0]

    def node_of(self, pid: int) -> str:
        for name in (f"nodemanager-{number}" for number in range(self.cluster.shape.workers)):
            if any(process.pid == pid for process in processes.tree([self.cluster.pid(name)])):
                return name
        raise host.Failure(f"process {pid} is under no NodeManager")

    def finish(self) -> tuple[dict[str, int], Counter[str]]:
        """Checks the result. Returns each task's winning attempt, and the counters."""
        (self.gate / "m").touch()
        (self.gate / "r").touch()
        self.log = self.client.finish()
        names = re.findall(r"/out/(\S+)", self.cluster.shell("-ls", "/out"))
        parts = [f"part-{number:05}" for number in range(REDUCERS)]
        expect(names == ["_SUCCESS", *parts], f"the output folder holds {names}")
        expect(not self.staged_ids(), "the temporary folder is still there")

        lines = self.cluster.shell("-cat", "/out/part-*").splitlines()
        marks = [line.removeprefix("attempt\t") for line in lines if line.startswith("attempt")]
        records = sorted(line for line in lines if not line.startswith("attempt"))
        expected = sorted(line for number in range(MAPS) for line in lines_of(number))
        expect(
            records == expected, f"{len(records)} records differ from the {len(expected)} put in"
        )
        winners = {task: int(number) for task, _, number in (m.rpartition("_") for m in marks)}
        expect(len(winners) == len(marks) == MAPS + REDUCERS, f"the output came from {marks}")

        counters = wordcount.counters(self.log)
        for name, exact in {
            "Map input records": len(expected),
            "Reduce input records": len(expected) + MAPS,
            "Reduce output records": len(lines),
            "Shuffled Maps ": MAPS * REDUCERS,
            "held m": len(HELD_MAPS),
        }.items():
            expect(counters[name] == exact, f"{name} is {counters[name]}, not {exact}")
        launched = counters["Launched map tasks"], counters["Launched reduce tasks"]
        step(f"exact, after {launched[0]} map attempts and {launched[1]} reduce attempts")
        return winners, counters


@contextmanager
def running_job(*, ha: bool = False, slow_start: float = 0.05) -> Iterator[Job]:
    with host.scratch() as folder, Howdah(folder / "cluster", Shape(), ha=ha) as cluster:
        gate, files = folder / "gate", folder / "in"
        gate.mkdir()
        files.mkdir()
        for number in range(MAPS):
            (files / f"{number:02}").write_text("".join(f"{line}\n" for line in lines_of(number)))
        cluster.shell("-put", files, "/in")
        command = cluster.tool(
            "streaming",
            *hadoop.definitions(SETTINGS),
            f"-Dmapreduce.job.reduce.slowstart.completedmaps={slow_start}",
            *("-files", TASK, "-mapper", TASK.name, "-reducer", TASK.name),
            *("-cmdenv", f"GATE={gate}", "-cmdenv", f"HELD={' '.join(HELD_MAPS)} {HELD_REDUCER}"),
            *("-input", "/in", "-output", "/out"),
        )
        with cluster.background(command, timeout=300) as client:
            job = Job(cluster, gate, client)
            job.await_held_maps()
            yield job


def redone(winners: dict[str, int]) -> dict[str, int]:
    return {task: number for task, number in winners.items() if number}


def task_killed() -> None:
    """A map loses its command, and a reducer its whole worker."""
    with running_job() as job:
        processes.kill([job.command_of(HELD_MAPS[0])])
        job.await_held_reducer()
        command = processes.inspect(job.command_of(HELD_REDUCER))
        assert command
        processes.kill([command.parent])
        winners, counters = job.finish()
        expect(redone(winners).keys() >= {HELD_MAPS[0], HELD_REDUCER}, f"the winners are {winners}")
        failed = counters["Failed map tasks"], counters["Failed reduce tasks"]
        expect(failed == (1, 1), f"{failed} maps and reducers failed")


def node_killed(*, with_master: bool) -> None:
    """No reducer has started, so all the output that is lost has to be made again."""
    with running_job(slow_start=1) as job:
        masters_node = job.node_of(job.master())
        outputs = job.cluster.folder.glob("nodemanager-*/local/**/file.out.index")
        holders = Counter(path.relative_to(job.cluster.folder).parts[0] for path in outputs)
        victim = masters_node if with_master else max(holders.keys() - {masters_node})
        job.cluster.kill_daemon(victim)
        step(f"killed {victim}, with the output of {holders[victim]} maps")
        _, counters = job.finish()
        expect(("takes over" in job.log) == with_master, "the wrong master finished the job")
        least = MAPS + holders[victim]
        expect(counters["Launched map tasks"] >= least, "the lost maps did not run again")


def master_killed_in_maps() -> None:
    with running_job() as job:
        processes.kill([job.master()])
        winners, counters = job.finish()
        maps = {task: number for task, number in redone(winners).items() if task.startswith("m")}
        expect(maps == dict.fromkeys(HELD_MAPS, SECOND_MASTER), f"it ran {maps} again")
        launched = counters["Launched map tasks"]
        expect(launched == MAPS + len(HELD_MAPS), f"{launched} maps were launched")


def master_killed_in_reducers() -> None:
    with running_job() as job:
        job.await_held_reducer()
        processes.kill([job.master()])
        winners, counters = job.finish()
        expect(redone(winners) == {HELD_REDUCER: SECOND_MASTER}, f"it ran {redone(winners)} again")
        expect(counters["Launched map tasks"] == MAPS, "a finished map was launched again")


def expect_undisturbed(job: Job) -> None:
    winners, _ = job.finish()
    expect("takes over" not in job.log, "the job's master was replaced")
    expect(not redone(winners), f"it ran {redone(winners)} again")


def resourcemanager_killed() -> None:
    with running_job() as job:
        job.cluster.kill_daemon("resourcemanager-0")
        job.await_held_reducer()
        job.cluster.kill_daemon("resourcemanager-0")
        expect_undisturbed(job)


def namenode_killed() -> None:
    """The held reducer has its part file open, and the master its journal."""
    with running_job(ha=True) as job:
        job.await_held_reducer()
        state = job.cluster.run(job.cluster.tool("haadmin", "-getServiceState", "nn0")).stdout
        job.cluster.kill_daemon("namenode-0" if state.strip() == "active" else "namenode-1")
        expect_undisturbed(job)


def one_large_key() -> None:
    """The NodeManager kills a task that is over its memory, and each task has one attempt."""
    memory_mb, line = 64, "key\t" + "v" * 1019
    maps, lines_per_map = 2, 10 * memory_mb * MIB // (2 * (len(line) + 1))
    settings = {
        "mapreduce.job.maps": 1,
        "mapreduce.task.io.sort.mb": 8,
        **{f"mapreduce.{kind}.memory.mb": memory_mb for kind in ("map", "reduce")},
        **{f"mapreduce.{kind}.maxattempts": 1 for kind in ("map", "reduce")},
    }
    with host.scratch() as folder, Howdah(folder, Shape(workers=1)) as cluster:
        cluster.shell("-mkdir", "/in")
        cluster.shell("-touchz", *(f"/in/{number}" for number in range(maps)))
        command = cluster.tool(
            "streaming",
            *hadoop.definitions(settings),
            *("-cmdenv", f"LINE={line}", "-input", "/in", "-output", "/out"),
            *(
                "-mapper",
                f"""sh -c 'yes "$LINE" | head -n {lines_per_map}'""",
                "-reducer",
                "wc -lc",
            ),
        )
        counters = wordcount.counters(cluster.run(command).stderr)
        lines, size = map(int, cluster.shell("-cat", "/out/part-00000").split())
        step(f"{counters['Reduce input groups']} key of {size // MIB} MiB, in {memory_mb} MiB")
        expect(counters["Reduce input groups"] == 1, "there was more than one key")
        expect(lines == maps * lines_per_map, f"the reducer saw {lines} values")
        expect(size == 10 * memory_mb * MIB, f"the reducer saw {size} bytes")


def locality() -> None:
    """Six idle nodes, each with an address of its own, and one copy of each block.

    Each has room for a dozen maps, so that the result does not depend on how long they take.
    `bench/jobs` measures it where maps must wait for room.
    """
    shape = Shape(workers=6, node_memory_mb=12 * 512 + 256)
    settings = {
        "dfs.replication": 1,
        "dfs.blocksize": MIB,
        "yarn.nodemanager.resource.cpu-vcores": 12,
    }
    text = wordcount.text()
    with host.scratch() as folder, Howdah(folder, shape, settings=settings) as cluster:
        cluster.shell("-put", text, wordcount.INPUT)
        no_backups = {"mapreduce.map.speculative": "false"}
        log = cluster.run(wordcount.job(cluster, "built-in", "/out", no_backups)).stderr
        wordcount.verify(cluster, "/out")
        counters = wordcount.counters(log)
        local, launched = counters["Data-local map tasks"], counters["Launched map tasks"]
        step(f"{local} of {launched} maps ran where their block is")
        expect(launched >= text.stat().st_size // MIB, f"only {launched} maps ran")
        expect(local > 0.9 * launched, "that is not over 90%")


CASES: dict[str, Callable[[], None]] = {
    "task": task_killed,
    "nodemanager": lambda: node_killed(with_master=False),
    "nodemanager-with-master": lambda: node_killed(with_master=True),
    "master-in-maps": master_killed_in_maps,
    "master-in-reducers": master_killed_in_reducers,
    "resourcemanager": resourcemanager_killed,
    "namenode": namenode_killed,
    "one-large-key": one_large_key,
    "locality": locality,
}

if __name__ == "__main__":
    host.main(lambda: run_cases("e2e/job-faults/run", __doc__, CASES))
