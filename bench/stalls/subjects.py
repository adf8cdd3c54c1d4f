"""What a trial needs from a cluster."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from bench.testbed import host
from bench.testbed.cluster import Shape
from bench.testbed.network import Machine, Network
from bench.testbed.spread import Daemon, Spread


class Subject(Protocol):
    network: Network

    @property
    def namenode_machines(self) -> Sequence[Machine]:
        """Those of `nn0` and `nn1`."""

    @property
    def datanode_machines(self) -> Sequence[Machine]: ...

    def is_whole(self) -> bool:
        """Whether there is an active, a standby that could take over, and every DataNode."""

    def active_machine(self) -> Machine | None: ...

    def killed_on(self, machine: Machine) -> AbstractContextManager[object]:
        """Sends SIGKILL to the machine's NameNode or DataNode, and starts it again afterwards."""

    def frozen_on(self, machine: Machine) -> AbstractContextManager[object]: ...

    def haadmin(self, *arguments: str) -> None: ...


class HowdahSubject(Spread):
    def __init__(self, folder: Path, shape: Shape, network: Network) -> None:
        super().__init__(folder, shape, network)
        self.namenode_machines = [daemon.machine for daemon in self.namenodes]
        self.datanode_machines = [daemon.machine for daemon in self.datanodes]

    def is_whole(self) -> bool:
        self.expect_running()
        all_live = f"howdah_namenode_live_datanodes {len(self.datanodes)}"
        return (
            all(daemon.is_ready() for daemon in self.daemons)
            and all(
                all_live in (node.page("/metrics") or "").splitlines() for node in self.namenodes
            )
            and self.active() is not None
        )

    def active_machine(self) -> Machine | None:
        return active.machine if (active := self.active()) else None

    def killed_on(self, machine: Machine) -> AbstractContextManager[object]:
        return self.killed(self._daemon_on(machine))

    def frozen_on(self, machine: Machine) -> AbstractContextManager[object]:
        return self.frozen(self._daemon_on(machine))

    def haadmin(self, *arguments: str) -> None:
        self.run(self.tool("haadmin", *arguments), timeout=60)

    def _daemon_on(self, machine: Machine) -> Daemon:
        return next(daemon for daemon in self.daemons if daemon.machine is machine)


def await_whole(subject: Subject) -> Machine:
    """Returns the active's machine."""
    while True:
        host.wait_until("the cluster is whole", subject.is_whole, timeout=180, period=0.1)
        # A busy NameNode may be too slow to say so twice running.
        if active := subject.active_machine():
            return active
