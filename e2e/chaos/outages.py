"""Faults of processes and of the network, and planned changes.

Each lasts about `seconds`, undoes itself, and returns the evidence that it had an effect.
"""

import subprocess
import time
from contextlib import AbstractContextManager
from functools import partial
from random import Random

from bench.testbed import host
from bench.testbed.network import Cut
from bench.testbed.spread import Daemon

from .stage import Missed, Stage, bitten, eventually, lasting, within


def kill(stage: Stage, daemons: list[Daemon], seconds: float) -> str:
    with stage.cluster.killed(*daemons) as ended:
        time.sleep(seconds)
    bitten(ended, "nothing was running")
    return f"{ended} of {names(daemons)} ended"


def names(daemons: list[Daemon]) -> str:
    return ", ".join(daemon.name for daemon in daemons)


def kill_active(stage: Stage, random: Random, seconds: float) -> str:
    active = stage.active()
    with stage.cluster.killed(active), lasting(seconds):
        return stage.takeover(active)


def kill_follower(stage: Stage, random: Random, seconds: float) -> str:
    followers = [stage.partner(stage.active()), stage.cluster.voters[2]]
    return kill(stage, [random.choice(followers)], seconds)


def kill_everything(stage: Stage, random: Random, seconds: float) -> str:
    with stage.cluster.killed(*stage.cluster.daemons) as ended:
        time.sleep(seconds / 3)
    return f"{ended} daemons ended, and {stage.active().name} came back as the active"


def kill_datanode(stage: Stage, random: Random, seconds: float) -> str:
    return kill(stage, [random.choice(stage.cluster.datanodes)], seconds)


def kill_rack(stage: Stage, random: Random, seconds: float) -> str:
    return kill(stage, stage.rack(random.randrange(3)), seconds)


def freeze_active(stage: Stage, random: Random, seconds: float) -> str:
    active = stage.active()
    with stage.cluster.frozen(active), lasting(seconds):
        return stage.takeover(active)


def freeze_datanode(stage: Stage, random: Random, seconds: float) -> str:
    datanode = random.choice(stage.cluster.datanodes)
    bitten(within(seconds, datanode.is_ready), f"{datanode.name} was not serving")
    with stage.cluster.frozen(datanode), lasting(seconds):
        bitten(not datanode.is_ready(), f"{datanode.name} kept answering")
    return f"{datanode.name} stopped answering"


def sever(cutting: AbstractContextManager[Cut], seconds: float) -> str:
    with cutting as cut:
        time.sleep(seconds)
        dropped = cut.dropped_packets()
    bitten(dropped, "no packet was lost")
    return f"lost {dropped} packets"


def depose(
    stage: Stage, active: Daemon, cutting: AbstractContextManager[Cut], seconds: float
) -> str:
    with cutting, lasting(seconds):
        return stage.takeover(active)


def isolate_active(stage: Stage, random: Random, seconds: float) -> str:
    active = stage.active()
    cutting = stage.network.partition([active.machine], stage.others(active.machine))
    return depose(stage, active, cutting, seconds)


def split_brain(stage: Stage, random: Random, seconds: float) -> str:
    """The active keeps the DataNodes and one machine of clients, which loses the other voters."""
    active = stage.active()
    quorum = [voter.machine for voter in stage.cluster.voters if voter is not active]
    cutting = stage.network.partition([active.machine, random.choice(stage.clients)], quorum)
    return depose(stage, active, cutting, seconds)


def one_way_active(stage: Stage, random: Random, seconds: float) -> str:
    active = stage.active()
    ends = [[active.machine], stage.others(active.machine)]
    random.shuffle(ends)
    return depose(stage, active, stage.network.cut(*ends), seconds)


def part_namenodes(stage: Stage, random: Random, seconds: float) -> str:
    """Each still reaches the witness."""
    one, other = stage.cluster.namenodes
    return sever(stage.network.partition([one.machine], [other.machine]), seconds)


def cut_clients(stage: Stage, random: Random, seconds: float) -> str:
    """Calls or replies are lost for long enough that clients retry, and then arrive late."""
    ends = [[stage.active().machine], [random.choice(stage.clients)]]
    random.shuffle(ends)
    return f"{ends[0][0].name} to {ends[1][0].name} {sever(stage.network.cut(*ends), seconds + 8)}"


def isolate_datanode(stage: Stage, random: Random, seconds: float) -> str:
    machine = random.choice(stage.cluster.datanodes).machine
    cutting = stage.network.partition([machine], stage.others(machine))
    return f"{machine.name} {sever(cutting, seconds)}"


def one_way_datanode(stage: Stage, random: Random, seconds: float) -> str:
    """Towards or from a random half of the other machines."""
    machine = random.choice(stage.cluster.datanodes).machine
    others = stage.others(machine)
    ends = [[machine], random.sample(others, len(others) // 2)]
    random.shuffle(ends)
    return f"{machine.name} {sever(stage.network.cut(*ends), seconds)}"


def isolate_rack(stage: Stage, random: Random, seconds: float) -> str:
    """One machine of clients is left inside."""
    rack = random.randrange(3)
    inside = [random.choice(stage.clients), *(daemon.machine for daemon in stage.rack(rack))]
    return f"rack {rack} {sever(stage.network.partition(inside, stage.others(*inside)), seconds)}"


def move(stage: Stage, daemon: Daemon, seconds: float) -> str:
    with stage.cluster.killed(daemon):
        with stage.network.unresolvable(daemon.machine):
            time.sleep(seconds / 3)
        stage.network.readdress(daemon.machine)
    eventually(f"{daemon.name} is ready at its new address", daemon.is_ready)
    return f"{daemon.name} is back at {daemon.machine.ip}"


def move_voter(stage: Stage, random: Random, seconds: float) -> str:
    evidence = move(stage, random.choice(stage.cluster.voters), seconds)
    eventually("all voters are back", stage.voters_are_back, pause=1)
    return evidence


def move_datanode(stage: Stage, random: Random, seconds: float) -> str:
    datanode = random.choice(stage.cluster.datanodes)
    evidence = move(stage, datanode, seconds)
    eventually(
        f"the NameNode has the new address of {datanode.name}",
        lambda: stage.datanode_report(datanode).startswith(f"{datanode.machine.ip}:"),
        pause=1,
    )
    return evidence


def lose_name(stage: Stage, random: Random, seconds: float) -> str:
    """Another voter restarts meanwhile, so that it has to look the name up."""
    nameless, restarted = random.sample(stage.cluster.voters, 2)
    with stage.network.unresolvable(nameless.machine), lasting(seconds):
        kill(stage, [restarted], 0)
        eventually(f"{restarted.name} is ready without a peer's name", restarted.is_ready)
        lookup = restarted.machine.command(["getent", "hosts", nameless.name])
        bitten(subprocess.run(host.words(lookup), capture_output=True).returncode, "it resolved")
    return f"{restarted.name} started while {nameless.name} did not resolve"


def hand_over(stage: Stage, random: Random, seconds: float) -> str:
    """Goes there and back, as often as there is time for."""
    done, end = 0, time.monotonic() + seconds
    while time.monotonic() < end:
        old = stage.active()
        new = stage.partner(old)
        ids = [f"nn{stage.cluster.namenodes.index(namenode)}" for namenode in (old, new)]
        done += bool(stage.admin("haadmin", "-failover", *ids)) and within(5, new.is_active)
        time.sleep(2)
    bitten(done, "every handover was refused")
    return f"{done} handovers"


def decommission(stage: Stage, random: Random, seconds: float) -> str:
    datanode = random.choice(stage.cluster.datanodes)

    def order(flag: str) -> str:
        command = partial(stage.admin, "dfsadmin", flag, datanode.name)
        return eventually(f"{flag} is taken", command, pause=1)

    def has_left() -> bool:
        return "Status : Decommissioned" in stage.datanode_report(datanode)

    order("-decommission")
    try:
        # A file that is open on the node may rightly hold it up.
        if not within(60, has_left, pause=1):
            raise Missed(f"it was still being drained: {order('-decommission')}")
        kill(stage, [datanode], seconds / 3)
    finally:
        order("-recommission")
    return f"{datanode.name} was drained, stopped and put back"
