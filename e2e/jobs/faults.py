"""Java jobs that are under way when a daemon dies, or when their owner changes their mind."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

from bench.testbed import host, wordcount
from bench.testbed.host import Command, expect
from bench.testbed.suite import step

from .lab import INPUT, PROGRAMS, USER, Lab, application_in, expect_counts, find, word_counts
from .mapreduce import streaming_job

# Each text is split in two, and the maps of one of them wait at the gate.
MAPS, HELD_MAPS = 4, 2


class HeldJob:
    """A word count of which half the maps, and so the reducer, wait until a gate opens."""

    def __init__(self, lab: Lab, name: str) -> None:
        self.lab, self.name = lab, name
        self.gate = lab.scratch / f"{name}.gate"
        self.application = ""

    def command(self) -> Command:
        scripts = [wordcount.SCRIPTS / "mapper.py", wordcount.SCRIPTS / "reducer.py"]
        return streaming_job(
            self.lab,
            f"-Dmapreduce.job.name={self.name}",
            f"-Dmapreduce.job.maps={MAPS}",
            "-Dmapreduce.job.reduce.slowstart.completedmaps=1",
            "-Dmapreduce.map.speculative=false",
            *("-files", ",".join(map(str, [PROGRAMS / "gate.sh", *scripts]))),
            *("-input", INPUT, "-output", self.name),
            *("-mapper", f"sh gate.sh {self.gate} 1.txt", "-reducer", "reducer.py"),
        )

    def held_maps(self) -> int:
        return sum(str(self.gate).encode() in line for line in self.lab.command_lines())

    def map_outputs(self) -> list[Path]:
        folder = f"usercache/{USER}/appcache/{self.application}/scratch/output"
        return list(self.lab.folder.glob(f"nodemanager-*/local/{folder}/*/file.out.index"))

    def await_gate(self, client: host.Background) -> None:
        """Returns once the held maps wait, and the others have finished."""
        host.wait_until(
            "maps reach the gate",
            lambda: self.held_maps() >= HELD_MAPS or not client.is_running(),
            timeout=600,
            period=0.5,
        )
        if not client.is_running():
            raise host.Failure(f"the job ended before the gate:\n{host.tail(client.finish())}")
        listed = self.lab.run(self.lab.tool("yarn", "application", "-list")).stdout
        self.application = find(rf"^\s*(application_\S+)\s+{self.name}\s", listed)
        job = self.application.replace("application", "job")
        host.wait_until(
            "the other maps finish",
            lambda: (
                len(self.running_tasks(job)) == HELD_MAPS
                and len(self.map_outputs()) == MAPS - HELD_MAPS
            ),
            period=0.5,
        )

    def running_tasks(self, job: str) -> set[bytes]:
        prefix = job.replace("job", "attempt").encode()
        words = (word for line in self.lab.command_lines() for word in line.split(b"\0"))
        return {word for word in words if word.startswith(prefix)}

    def run(self, fault: Callable[[], None]) -> Counter[str]:
        with self.lab.background(self.command()) as client:
            try:
                self.await_gate(client)
                fault()
            finally:
                self.gate.touch()
            log = client.finish()
        expect_counts(self.lab.output(self.name), word_counts())
        attempts = self.lab.yarn("applicationattempt", "-list", application_in(log))
        expect(find(r"attempts :(\d+)", attempts) == "1", f"the master ran again:\n{attempts}")
        return wordcount.counters(log)


def resourcemanager_killed(lab: Lab) -> None:
    """The next ResourceManager adopts the running maps, and grants the reducer its container."""
    counters = HeldJob(lab, "restart").run(lambda: lab.kill_daemon("resourcemanager-0"))
    maps = counters["Launched map tasks"]
    expect(maps == MAPS, f"{maps} maps were launched for {MAPS} splits")


def nodemanager_killed(lab: Lab) -> None:
    job = HeldJob(lab, "lost-node")

    def kill_a_holder_of_map_output() -> None:
        masters = lab.folder.glob(f"nodemanager-*/logs/{job.application}/container_*_000001")
        spared = {path.relative_to(lab.folder).parts[0] for path in masters}
        holders = {path.relative_to(lab.folder).parts[0] for path in job.map_outputs()}
        expect(holders - spared, "all the map output is on the master's node")
        victim = min(holders - spared)
        step(f"killing {victim}")
        lab.kill_daemon(victim)

    counters = job.run(kill_a_holder_of_map_output)
    expect(counters["Launched map tasks"] > MAPS, "no map was run again")
    # So the master knew from the ResourceManager, and not from a reducer's complaint.
    expect(counters["Failed Shuffles"] == 0, "the reducer tried to fetch the lost output")


def yarn_command(lab: Lab) -> None:
    """Apache's `yarn` describes the cluster and a running job, and then kills that."""
    nodes = lab.yarn("node", "-list")
    expect(nodes.count("RUNNING") == lab.shape.workers, nodes)
    queue = lab.yarn("queue", "-status", "default")
    expect(find(r"^\tCapacity : ([\d.]+)%", queue) == "100.00", queue)
    queues = lab.yarn("queue", "-list", "all")
    expect("root.default" in queues, queues)

    job = HeldJob(lab, "doomed")
    with lab.background(["sh", "-c", '! "$@"', "sh", *job.command()]) as client:
        job.await_gate(client)
        listed = lab.yarn("application", "-list", "-appTypes", "mapreduce", "-appStates", "RUNNING")
        row = find(rf"^\s*({job.application}.*)", listed).split()
        expect(row[1:6] == ["doomed", "MAPREDUCE", USER, "root.default", "RUNNING"], listed)
        attempt = find(r"(appattempt_\S+)", lab.yarn("applicationattempt", "-list", row[0]))
        containers = lab.yarn("container", "-list", attempt)
        expect(containers.count("RUNNING") == 1 + HELD_MAPS, containers)
        lab.yarn("application", "-appId", job.application, "-updatePriority", 3)
        lab.yarn("application", "-kill", job.application)
        expect("failed with state KILLED" in client.finish(), "the client did not see the kill")
    status = lab.yarn("application", "-status", job.application)
    expect(find(r"^\tState : (\w+)", status) == "KILLED", status)
    expect(find(r"Application Priority : (\d+)", status) == "3", status)
    host.wait_until("the job's processes end", lambda: not job.held_maps(), period=0.5)
