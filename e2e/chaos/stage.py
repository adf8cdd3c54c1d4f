"""What faults act on, and the ways in which they watch their effect."""

import re
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from bench.testbed import host
from bench.testbed.host import Argument, Failure
from bench.testbed.network import Machine
from bench.testbed.spread import Daemon, Spread

from .crew import Diary

# How long the cluster may take over what it promises, while other faults come and go.
PATIENCE_SECONDS = 90

Found = TypeVar("Found")


class Missed(Exception):
    """A fault had no effect that could be seen, so it proves nothing."""


def bitten(evidence: object, otherwise: str) -> None:
    if not evidence:
        raise Missed(otherwise)


def within(seconds: float, find: Callable[[], Found], pause: float = 0.25) -> Found:
    """The first true answer, or the last."""
    deadline = time.monotonic() + seconds
    while not (found := find()) and time.monotonic() < deadline:
        time.sleep(pause)
    return found


def eventually(what: str, find: Callable[[], Found | None], pause: float = 0.25) -> Found:
    if found := within(PATIENCE_SECONDS, find, pause):
        return found
    raise Failure(f"waited {PATIENCE_SECONDS} s until {what}")


@contextmanager
def lasting(seconds: float) -> Iterator[None]:
    """Makes a block take at least this long."""
    end = time.monotonic() + seconds
    yield
    time.sleep(max(0, end - time.monotonic()))


class LogWatch:
    """What a daemon logs from now on."""

    def __init__(self, daemon: Daemon) -> None:
        self._log = daemon.log
        self._start = daemon.log.stat().st_size

    def shows(self, pattern: str) -> bool:
        with self._log.open("rb") as log:
            log.seek(self._start)
            return bool(re.search(pattern, log.read().decode(errors="replace"), re.IGNORECASE))


class Stage:
    def __init__(self, cluster: Spread, clients: list[Machine], diary: Diary) -> None:
        self.cluster = cluster
        self.network = cluster.network
        self.clients = clients
        # No fault cuts this one off.
        self.office = self.network.add("office")
        self.diary = diary
        self.machines = [*clients, *(daemon.machine for daemon in cluster.daemons)]
        self.damaged_blocks: dict[int, bytes] = {}
        self.weakened_files: set[str] = set()
        self.unexpected_exits: list[str] = []
        self._excused = Counter[Daemon]()

    def others(self, *machines: Machine) -> list[Machine]:
        return [machine for machine in self.machines if machine not in machines]

    def rack(self, number: int) -> list[Daemon]:
        return [daemon for daemon in self.cluster.daemons if daemon.rack == number]

    def active(self) -> Daemon:
        return eventually("one NameNode is active", self.cluster.active)

    def partner(self, namenode: Daemon) -> Daemon:
        return next(other for other in self.cluster.namenodes if other is not namenode)

    def takeover(self, old: Daemon) -> str:
        """Waits for the other NameNode to become active."""
        started, new = time.monotonic(), self.partner(old)
        eventually(f"{new.name} takes over from {old.name}", new.is_active, pause=0.1)
        return f"{new.name} took over in {time.monotonic() - started:.1f} s"

    def admin(self, tool: str, *arguments: Argument) -> str:
        """What a command prints, or nothing if it fails, as it may amid faults."""
        try:
            return self.cluster.run(self.cluster.tool(tool, *arguments), timeout=120).stdout
        except Failure as failure:
            self.diary.note(str(failure))
            return ""

    def datanode_report(self, datanode: Daemon) -> str:
        sections = self.admin("dfsadmin", "-report", "-live").split("\nName: ")
        return "".join(part for part in sections if f"\nHostname: {datanode.name}\n" in part)

    def is_dead(self, datanode: Daemon) -> bool:
        live = self.admin("dfsadmin", "-report", "-live")
        return bool(live) and f"\nHostname: {datanode.name}\n" not in live

    def voters_are_back(self) -> bool:
        report = self.admin("dfsadmin", "-report")
        is_whole = report and not re.search(r"WARNING: (Voter|The NameNode's own)", report)
        return bool(is_whole) and all(voter.is_ready() for voter in self.cluster.voters)

    @contextmanager
    def excused(self, *daemons: Daemon) -> Iterator[None]:
        """A daemon with a bad disk may stop with an error."""
        self._excused.update(daemons)
        try:
            yield
        finally:
            self._excused.subtract(daemons)

    def restart_the_exited(self) -> None:
        """Does for the daemons what `howdah up` and Kubernetes do."""
        for daemon in self.cluster.daemons:
            with daemon.lock:
                if daemon.process is None or daemon.held_down or daemon.is_running():
                    continue
                status = daemon.process.returncode
                last_words = host.tail(daemon.log.read_text(errors="replace"), lines=1)
                event = f"{daemon.name} exited with {status}: {last_words}"
                self.diary.announce(event)
                if status < 0 or not self._excused[daemon]:
                    self.unexpected_exits.append(event)
                self.cluster.launch(daemon)
