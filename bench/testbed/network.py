"""Machines on a private network: a namespace each, joined by a bridge in this process's own.

Nothing here has a name outside this process, so the kernel removes all of it on any exit.
"""

import ctypes
import itertools
import os
import re
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from ipaddress import IPv4Network
from pathlib import Path
from threading import Lock

from . import host
from .host import Command

SUBNET = IPv4Network("10.77.0.0/16")
BRIDGE = "bridge"
HOSTS = Path("/etc/hosts")
# Every line has one length, so that a reader never sees the file shrink or its lines shift.
HOSTS_LINE = "{:<16}{:<47}\n"
NEW_MOUNTS, NEW_NETWORK = 0x00020000, 0x40000000


@dataclass(eq=False)
class Machine:
    # Resolves to `ip`. It also names the bridge's port, so it has at most 15 characters.
    name: str
    ip: str
    namespace: Path

    def command(self, command: Command) -> Command:
        """Runs here under the same process id, and dies with the thread that starts it."""
        enter = ["setpriv", "--pdeathsig=KILL", "nsenter", f"--net={self.namespace}", "--"]
        return [*enter, *command]


@dataclass(frozen=True)
class Cut:
    table: str

    def dropped_packets(self) -> int:
        listing = host.run(["nft", "list", "table", "bridge", self.table]).stdout
        return sum(map(int, re.findall(r"counter packets (\d+)", listing)))


class Network:
    """Made by `enter`. Only `unplugged` comes between this process and a machine."""

    def __init__(self) -> None:
        self._addresses = map(str, SUBNET.hosts())
        self._cuts = itertools.count()
        self._machines: list[Machine] = []
        self._unresolvable: list[Machine] = []
        self._hosts_lock = Lock()
        self.ip = next(self._addresses)
        # Left alone, a bridge changes its hardware address as ports are added.
        _ip(f"link add {BRIDGE} address 02:00:00:00:00:01 type bridge", *_up(BRIDGE, self.ip))
        self._write_hosts()

    def add(self, name: str) -> Machine:
        machine = Machine(name, next(self._addresses), _new_namespace())
        _ip(
            f"link add {name} type veth peer name eth0 netns {machine.namespace}",
            f"link set {name} master {BRIDGE} up",
        )
        _ip("link set lo up", *_up("eth0", machine.ip), on=machine)
        self._machines.append(machine)
        self._write_hosts()
        return machine

    def readdress(self, machine: Machine) -> None:
        """Gives a machine an address that was never used. Nobody answers at the old one."""
        machine.ip = next(self._addresses)
        _ip("address flush dev eth0", *_up("eth0", machine.ip), on=machine)
        self._write_hosts()

    @contextmanager
    def unresolvable(self, machine: Machine) -> Iterator[None]:
        self._unresolvable.append(machine)
        self._write_hosts()
        try:
            yield
        finally:
            self._unresolvable.remove(machine)
            self._write_hosts()

    def cut(
        self, sources: Iterable[Machine], targets: Iterable[Machine]
    ) -> AbstractContextManager[Cut]:
        """Loses the packets that go one way."""
        return self._dropping({"forward": [_route(sources, targets)]})

    def partition(
        self, side: Iterable[Machine], other_side: Iterable[Machine]
    ) -> AbstractContextManager[Cut]:
        sides = list(side), list(other_side)
        return self._dropping({"forward": [_route(*sides), _route(*reversed(sides))]})

    def unplugged(self, machine: Machine) -> AbstractContextManager[Cut]:
        ports = _ports([machine])
        return self._dropping(
            {"prerouting": [f"iifname {ports}"], "postrouting": [f"oifname {ports}"]}
        )

    @contextmanager
    def _dropping(self, matches_by_hook: Mapping[str, list[str]]) -> Iterator[Cut]:
        """ARP still passes, so that a sender gets no error and must notice the silence itself."""
        cut = Cut(f"cut{next(self._cuts)}")
        table = f"bridge {cut.table}"
        script = [f"add table {table}"]
        for hook, matches in matches_by_hook.items():
            script.append(f"add chain {table} at_{hook} {{ type filter hook {hook} priority 0; }}")
            rule = f"add rule {table} at_{hook} ether type ip"
            script += [f"{rule} {match} counter drop" for match in matches]
        _feed(["nft", "--file", "-"], script)
        try:
            yield cut
        finally:
            host.run(["nft", "delete", "table", "bridge", cut.table])

    def _write_hosts(self) -> None:
        with self._hosts_lock, HOSTS.open("r+") as hosts:
            entries = [("127.0.0.1", "localhost")]
            for machine in self._machines:
                hidden = machine in self._unresolvable
                entries.append(("#" if hidden else machine.ip, machine.name))
            hosts.write("".join(itertools.starmap(HOSTS_LINE.format, entries)))


def enter() -> Network:
    """Moves this process and its later children to a private network and private mounts, for good.

    Nothing can be installed afterwards. It must be called before any thread starts.
    """
    host.require("ip", "iproute2")
    host.require("nft", "nftables")
    host.enter_private_network()
    _unshare(NEW_MOUNTS)
    host.run(["mount", "--make-rprivate", "/"])
    _cover(HOSTS, "")
    _cover(Path("/etc/nsswitch.conf"), "passwd: files\ngroup: files\nhosts: files\n")
    return Network()


def _unshare(kind: int) -> None:
    if ctypes.CDLL(None, use_errno=True).unshare(kind):
        raise host.Failure(f"cannot create a namespace: {os.strerror(ctypes.get_errno())}")


def _cover(path: Path, text: str) -> None:
    """Replaces a file for this process and its children only."""
    with tempfile.NamedTemporaryFile("w") as substitute:
        substitute.write(text)
        substitute.flush()
        host.run(["mount", "--bind", substitute.name, path])


def _new_namespace() -> Path:
    """A thread makes it and ends, and a descriptor that is never closed keeps it."""

    def make() -> int:
        _unshare(NEW_NETWORK)
        return os.open("/proc/thread-self/ns/net", os.O_RDONLY)

    with ThreadPoolExecutor(1) as thread:
        return Path(f"/proc/{os.getpid()}/fd/{thread.submit(make).result()}")


def _up(device: str, ip: str) -> list[str]:
    return [f"address add {ip}/{SUBNET.prefixlen} dev {device}", f"link set {device} up"]


def _ports(machines: Iterable[Machine]) -> str:
    return "{ " + ", ".join(f'"{machine.name}"' for machine in machines) + " }"


def _route(sources: Iterable[Machine], targets: Iterable[Machine]) -> str:
    return f"iifname {_ports(sources)} oifname {_ports(targets)}"


def _ip(*lines: str, on: Machine | None = None) -> None:
    batch = ["ip", "-batch", "-"]
    _feed(on.command(batch) if on else batch, lines)


def _feed(command: Command, lines: Iterable[str]) -> None:
    script = "".join(f"{line}\n" for line in lines)
    done = subprocess.run(host.words(command), input=script, capture_output=True, text=True)
    host.expect(done.returncode == 0, f"the network refused:\n{script}{done.stderr}")
