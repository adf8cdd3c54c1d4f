"""Howdah's HDFS with each daemon on a machine of its own, where it can be killed or cut off."""

import signal
import subprocess
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from threading import RLock
from xml.etree import ElementTree

from . import apache_site, hadoop, host
from .cluster import Cluster, Shape
from .host import Argument, Command
from .howdah import binary
from .network import Machine, Network

RPC_PORT, CONTROL_PORT, HTTP_PORT = 8020, 8021, 9870


def generated_sites(model: Path, auth: str = "token") -> dict[str, dict[str, str]]:
    """What `howdah up --ha` gives its HDFS clients, by file. Its keys stay in `model`."""
    flags = ["--ha", "--datanodes=1", f"--auth={auth}"]
    host.run([binary(), "up", "--dir", model, *flags, "--", "true"])
    return {
        name: {
            entry.findtext("name", ""): entry.findtext("value", "")
            for entry in ElementTree.parse(model / "conf" / name).iter("property")
        }
        for name in ("core-site.xml", "hdfs-site.xml")
    }


def system_token_file(keys: Path) -> bytes:
    """A token file with the daemons' own token, with which to ask for the first ordinary one."""
    service = b"ha-hdfs:howdah"
    field = bytes([len(service)]) + service
    without_service = (keys / "namenode/token").read_bytes().removesuffix(b"\0")
    return b"HDTS\0\1" + field + without_service + field + b"\0"


@dataclass(eq=False)
class Daemon:
    role: str
    machine: Machine
    rack: int
    # Where it keeps its data. A DataNode may be given more before the cluster starts.
    folders: list[Path]
    log: Path
    settings: hadoop.Settings
    process: subprocess.Popen[bytes] | None = None
    # How many `with` blocks hold it in each state, since they may overlap.
    held_down: int = 0
    held_frozen: int = 0
    lock: RLock = field(default_factory=RLock)

    @property
    def name(self) -> str:
        return self.machine.name

    def is_running(self) -> bool:
        return (process := self.process) is not None and process.poll() is None

    def page(self, path: str) -> str | None:
        """A page from its HTTP port, or None if it is not served promptly."""
        return host.http_get(HTTP_PORT, path, self.machine.ip, timeout=0.5)

    def is_ready(self) -> bool:
        return self.page("/readyz") is not None

    def is_active(self) -> bool:
        return "howdah_namenode_active 1" in (self.page("/metrics") or "").splitlines()


class Spread(Cluster):
    """Three voters and some DataNodes. Clients get what `howdah up` generates, with host names."""

    def __init__(
        self, folder: Path, shape: Shape, network: Network, settings: hadoop.Settings | None = None
    ) -> None:
        super().__init__(folder, shape)
        self.network = network
        self.settings = settings or {}
        self.keys = folder / "model/keys"
        # A daemon dies with the thread that started it, so they all start from this one.
        self._launcher = ThreadPoolExecutor(1)
        self.voters = [self._daemon("namenode", number) for number in range(3)]
        self.namenodes = self.voters[:2]
        self.datanodes = [self._daemon("datanode", number) for number in range(shape.workers)]
        self.daemons = self.voters + self.datanodes

    def _daemon(self, role: str, number: int) -> Daemon:
        name, rack = f"{role}-{number}", number % self.shape.racks
        own: hadoop.Settings = {"howdah.node.host": name, "howdah.node.rack": f"/rack-{rack}"}
        if role == "namenode":
            own = {"howdah.namenode.index": number, "howdah.namenode.rpc.port": RPC_PORT}
        log = self.folder / f"{name}.log"
        return Daemon(role, self.network.add(name), rack, [self.folder / name], log, own)

    def tool(self, name: str, *arguments: Argument) -> Command:
        return [binary(), name, *arguments]

    def namenode_address(self, protocol: str) -> str:
        return self.setting(f"dfs.namenode.{protocol}-address.howdah.nn0")

    def start(self) -> None:
        if is_new := not self.conf_dir.exists():
            self._configure()
        for daemon in self.daemons:
            self.launch(daemon)

        def serves() -> bool:
            self.expect_running()
            return all(daemon.is_ready() for daemon in self.daemons) and bool(self.active())

        host.wait_until("the cluster serves", serves)
        if is_new:
            token_file = self.keys / "token"
            token_file.write_bytes(system_token_file(self.keys))
            self.run(self.tool("token", "issue", "--output", token_file))

    def environment(self) -> Mapping[str, str]:
        return {**super().environment(), hadoop.TOKEN_FILE: str(self.keys / "token")}

    def _configure(self) -> None:
        addresses = {
            "howdah.namenode.voters": ",".join(f"{v.name}:{CONTROL_PORT}" for v in self.voters)
        }
        for number, namenode in enumerate(self.namenodes):
            for protocol, port in (("rpc", RPC_PORT), ("http", HTTP_PORT)):
                key = f"dfs.namenode.{protocol}-address.howdah.nn{number}"
                addresses[key] = f"{namenode.name}:{port}"
        self.conf_dir.mkdir(parents=True)
        for name, generated in generated_sites(self.keys.parent).items():
            apache_site.write(self.conf_dir / name, {**generated, **addresses, **self.settings})

    def active(self) -> Daemon | None:
        """The NameNode that says it is active, unless none or both do."""
        claimants = [namenode for namenode in self.namenodes if namenode.is_active()]
        return claimants[0] if len(claimants) == 1 else None

    def launch(self, daemon: Daemon) -> None:
        """Starts a daemon that is not running, at its machine's present address."""
        folders = "dfs.namenode.name.dir" if daemon.role == "namenode" else "dfs.datanode.data.dir"
        settings = {
            **daemon.settings,
            folders: ",".join(map(str, daemon.folders)),
            "howdah.bind.host": daemon.machine.ip,
            "howdah.http.port": HTTP_PORT,
            "howdah.security.keys.dir": self.keys / daemon.role,
        }
        command = self.tool(daemon.role, *hadoop.definitions(settings))
        with daemon.lock:
            self._launcher.submit(self.spawn, daemon.name, daemon.machine.command(command)).result()
            daemon.process = self.children[daemon.log]
            if daemon.held_frozen:
                daemon.process.send_signal(signal.SIGSTOP)

    @contextmanager
    def killed(self, *daemons: Daemon) -> Iterator[int]:
        """Sends SIGKILL to all at once, and restarts them afterwards. Yields how many it ended."""
        dying = []
        for daemon in daemons:
            with daemon.lock:
                daemon.held_down += 1
                if daemon.process:
                    daemon.process.kill()
                    dying.append(daemon.process)
        ended = sum(process.wait() == -signal.SIGKILL for process in dying)
        try:
            yield ended
        finally:
            for daemon in daemons:
                with daemon.lock:
                    daemon.held_down -= 1
                    if not daemon.held_down:
                        self.launch(daemon)

    @contextmanager
    def frozen(self, daemon: Daemon) -> Iterator[None]:
        """Holds a daemon with SIGSTOP."""
        self._hold_frozen(daemon, 1)
        try:
            yield
        finally:
            self._hold_frozen(daemon, -1)

    def _hold_frozen(self, daemon: Daemon, change: int) -> None:
        with daemon.lock:
            daemon.held_frozen += change
            if daemon.process:
                daemon.process.send_signal(signal.SIGSTOP if daemon.held_frozen else signal.SIGCONT)
