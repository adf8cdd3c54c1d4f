"""Runs Java and native clients against real daemons under faults, and checks what they saw."""

import argparse
import os
import secrets
import shutil
import tempfile
from functools import partial
from pathlib import Path

from bench.testbed import hadoop, host, network
from bench.testbed.cluster import Shape
from bench.testbed.host import expect
from bench.testbed.howdah import binary
from bench.testbed.spread import Spread
from bench.testbed.suite import Tally, step

from . import aftermath, disks, linearizability
from .clients import BLOCK_BYTES, Java, start_agent
from .crew import Crew, Diary
from .load import Load
from .schedule import KINDS, Schedule
from .stage import Stage

HERE = Path(__file__).parent

# Sizes and periods are small, so that minutes see what would otherwise take days.
SETTINGS = {
    "dfs.namenode.fs-limits.min-block-size": BLOCK_BYTES,
    "dfs.datanode.scan.period.hours": "20s",
    "dfs.namenode.lease-hard-limit-sec": 90,
    "howdah.namenode.dead-after": "8s",
    "howdah.namenode.retained-log": "256k",
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="e2e/chaos/run", description=__doc__)
    parser.add_argument("kinds", nargs="*", metavar="FAULT", help=", ".join(KINDS))
    parser.add_argument(
        "--seconds",
        type=int,
        default=os.environ.get("CHAOS_SECONDS", "600"),
        help="how long faults go on, or longer until each kind has run ($CHAOS_SECONDS, or 600)",
    )
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    parser.add_argument("--keep", action="store_true", help="keep the logs of a run that passes")
    arguments = parser.parse_args()
    if unknown := [kind for kind in arguments.kinds if kind not in KINDS]:
        parser.error(f"no fault is named {unknown[0]}; the faults are {', '.join(KINDS)}")
    return arguments


def wreak(stage: Stage, schedule: Schedule, load: Load) -> None:
    faults = Crew(stage.diary)
    load.start()
    load.crew.repeat("progress", lambda: stage.diary.announce(load.progress()), pause=30)
    for lane in schedule.lanes:
        faults.start(lane, partial(schedule.run, stage, lane))
    faults.join()
    stage.diary.announce("every fault is undone")
    load.crew.stop()
    problems = faults.problems + load.crew.problems
    expect(not problems, "\n".join(problems))


def judge(tally: Tally, stage: Stage, load: Load, checker: Path) -> None:
    folder, history = stage.cluster.folder, load.names.history
    tally.run("every daemon is back", partial(aftermath.expect_daemons_back, stage))
    java = Java("auditor", stage.clients[0])
    checks = {
        "open files can be closed": partial(aftermath.close_open_files, stage, java),
        "directories can be listed": partial(aftermath.list_every_directory, load.names, java),
        "enough calls succeeded": partial(
            linearizability.expect_enough, history, load.name_clients
        ),
        "the namespace is linearizable": partial(
            linearizability.expect_linearizable, checker, history, folder
        ),
        "the checker finds planted faults": partial(
            linearizability.expect_planted_faults_found, checker, history, folder / "planted"
        ),
        "no read was wrong or short": partial(aftermath.expect_reads_right, load.files),
        "both clients read back every acknowledged byte": partial(
            aftermath.expect_read_back, stage, load.files, java
        ),
        "damaged blocks are repaired": partial(aftermath.expect_repaired, stage),
        "fsck is healthy": partial(aftermath.expect_healthy, stage),
        "no daemon crashed": partial(aftermath.expect_no_crash, stage),
    }
    for name, check in checks.items():
        tally.run(name, check)


def run(folder: Path, schedule: Schedule, seed: int) -> Tally:
    binary()
    classes = hadoop.compile_java("chaos", HERE / "java")
    checker = linearizability.install()
    private = network.enter()

    tally = Tally()
    cluster = Spread(folder, Shape(workers=6, racks=3), private, SETTINGS)
    cluster.datanodes[0].folders.append(folder / "datanode-0-second")
    with disks.mounted(cluster), cluster:
        clients = [private.add(f"client-{side}") for side in range(2)]
        for machine in clients:
            start_agent(cluster, machine, classes)
        stage = Stage(cluster, clients, Diary(folder / "events.log"))
        load, supervisor = Load(stage, seed), Crew(stage.diary)
        supervisor.repeat("supervisor", stage.restart_the_exited, pause=1)
        try:
            tally.run("the cluster outlasts the faults", partial(wreak, stage, schedule, load))
            tally.run("every kind of fault had an effect", schedule.expect_all_bit)
            judge(tally, stage, load, checker)
        finally:
            stage.diary.hush()
            load.crew.stopping.set()
            supervisor.stop()
            disks.write_inventory(cluster, folder / "disks.txt")
    return tally


def main() -> int:
    arguments = parse_arguments()
    schedule = Schedule(arguments.seed, arguments.seconds, arguments.kinds or list(KINDS))
    step(f"seed {arguments.seed}; the order of faults, with their seconds:")
    schedule.show()
    folder = Path(tempfile.mkdtemp(prefix="howdah-chaos-"))
    keep = True
    try:
        tally = run(folder, schedule, arguments.seed)
        keep = arguments.keep or tally.failed > 0
    except KeyboardInterrupt:
        keep = arguments.keep
        raise
    finally:
        if keep:
            step(f"the logs and the history of seed {arguments.seed} are in {folder}")
        else:
            shutil.rmtree(folder, ignore_errors=True)
    return tally.finish()


if __name__ == "__main__":
    host.main(main)
