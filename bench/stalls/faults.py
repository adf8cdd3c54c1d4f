"""The faults, and the trial that times one."""

import random
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from bench.report import APACHE, HOWDAH
from bench.stalls.driver import Driver, Report
from bench.stalls.subjects import Subject, await_whole
from bench.testbed import host
from bench.testbed.network import Machine

# The activities that `Driver.aim` starts.
AIMED = ("reader", "writer-1", "writer-2", "writer-3")
# No client can tell silence from slowness sooner, so a shorter stall means that the fault missed.
LEAST_SILENCE_SECONDS = 1


@contextmanager
def unplugged(subject: Subject, machine: Machine) -> Iterator[None]:
    with subject.network.unplugged(machine) as cut:
        yield
        host.expect(cut.dropped_packets(), f"unplugging {machine.name} dropped no packet")


@contextmanager
def handed_over(subject: Subject, machine: Machine) -> Iterator[None]:
    active = subject.namenode_machines.index(machine)
    subject.haadmin("-failover", f"nn{active}", f"nn{1 - active}")
    yield


def killed(subject: Subject, machine: Machine) -> AbstractContextManager[object]:
    return subject.killed_on(machine)


def frozen(subject: Subject, machine: Machine) -> AbstractContextManager[object]:
    return subject.frozen_on(machine)


@dataclass(frozen=True)
class Fault:
    title: str
    inflict: Callable[[Subject, Machine], AbstractContextManager[object]]
    # Trials by system. Apache has fewer, since it takes far longer to become whole again.
    trials: Mapping[str, int]
    goal_seconds: float
    hits_datanode: bool = False


FAULTS = {
    "kill": Fault("Active killed", killed, {HOWDAH: 50, APACHE: 5}, 2),
    "handover": Fault("Planned handover", handed_over, {HOWDAH: 20, APACHE: 4}, 0.3),
    "freeze-active": Fault("Active frozen", frozen, {HOWDAH: 2, APACHE: 1}, 15),
    "unplug-active": Fault("Active unplugged", unplugged, {HOWDAH: 2, APACHE: 1}, 15),
    "freeze-datanode": Fault("DataNode frozen", frozen, {HOWDAH: 2, APACHE: 1}, 15, True),
    "unplug-datanode": Fault("DataNode unplugged", unplugged, {HOWDAH: 2, APACHE: 1}, 15, True),
}


def trial(fault: Fault, subject: Subject, driver: Driver) -> Report:
    """The fault lasts until the client has recovered. The report covers the return too."""
    active = victim = await_whole(subject)
    driver.report()
    if fault.hits_datanode:
        ip = driver.aim()
        victim = next(machine for machine in subject.datanode_machines if machine.ip == ip)
    # So that faults fall at every phase of the daemons' timers.
    time.sleep(random.uniform(0.2, 0.7))
    with fault.inflict(subject, victim):
        driver.await_recovery()
        if not fault.hits_datanode:
            moved = subject.active_machine
            host.wait_until("the standby is active", lambda: moved() not in (active, None), 10)
    await_whole(subject)
    report = driver.report()
    for name in AIMED if fault.hits_datanode else ():
        stall = report[name]
        host.expect(stall.errors or stall.seconds > LEAST_SILENCE_SECONDS, f"{name} was not hit")
    return report
