"""Apache's HDFS with automatic failover, on machines that can be cut off.

Two machines have a NameNode and its failover controller. A third has ZooKeeper. Each of the three
has a JournalNode, as each of Howdah's has a voter.
"""

import json
import shutil
import signal
import socket
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from . import apache_site, hadoop, host, spread
from .apache import DAEMONS
from .cluster import Cluster, Shape
from .host import Argument, Command
from .network import Machine, Network

CLASSES = {
    **DAEMONS,
    "journalnode": "org.apache.hadoop.hdfs.qjournal.server.JournalNode",
    "zkfc": "org.apache.hadoop.hdfs.tools.DFSZKFailoverController",
    "zookeeper": "org.apache.zookeeper.server.ZooKeeperServerMain",
}
# Twelve JVMs share the machine. The optimising compiler would take more time than it saves.
JVM_OPTIONS = ["-Xms128m", "-Xmx1g", "-XX:TieredStopAtLevel=1"]
NAMESERVICE = "howdah"
RPC_PORT, HTTP_PORT, JOURNAL_PORT, JOURNAL_HTTP_PORT, ZOOKEEPER_PORT = 8020, 9870, 8485, 8480, 2181
ZOOKEEPER_TICK_MS = 500

# Failures are noticed about as soon as the client's own timeouts allow. Defaults are in comments.
FAILOVER_TUNING: hadoop.Settings = {
    "ha.zookeeper.session-timeout.ms": 4000,  # 10000
    "ha.health-monitor.rpc-timeout.ms": 4000,  # 45000
    "ha.health-monitor.check-interval.ms": 100,  # 1000
    "ha.health-monitor.connect-retry-interval.ms": 100,  # 1000
    "ha.health-monitor.sleep-after-disconnect.ms": 100,  # 1000
    "ha.failover-controller.graceful-fence.rpc-timeout.ms": 2000,  # 5000
    "ha.failover-controller.graceful-fence.connection.retries": 0,  # 1
    # The wait for a thread dump from a frozen NameNode, which holds up its failover.
    "dfs.ha.zkfc.nn.http.timeout.ms": 0,  # 20000
    "dfs.ha.tail-edits.in-progress": "true",  # false
    "dfs.ha.tail-edits.period": "100ms",  # 60s
    "dfs.namenode.stale.datanode.interval": 3000,  # 30000
    "dfs.namenode.avoid.read.stale.datanode": "true",  # false
    "dfs.namenode.avoid.write.stale.datanode": "true",  # false
}


class ApacheHa(Cluster):
    """Its clients and daemons get the timeouts and retries that Howdah gives its clients."""

    def __init__(self, folder: Path, shape: Shape, network: Network) -> None:
        super().__init__(folder, shape)
        self.network = network
        self.masters = [network.add(f"master-{number}") for number in range(3)]
        self.namenode_machines = self.masters[:2]
        self.datanode_machines = [network.add(f"worker-{n}") for n in range(shape.workers)]

    def tool(self, name: str, *arguments: Argument) -> Command:
        return hadoop.tool(self.conf_dir, name, *arguments)

    def namenode_address(self, protocol: str) -> str:
        return self.setting(f"dfs.namenode.{protocol}-address.{NAMESERVICE}.nn0")

    def start(self) -> None:
        self._configure()
        self._launch("zookeeper", self.masters[2])
        for machine in self.masters:
            self._launch("journalnode", machine)

        def journals_serve() -> bool:
            self.expect_running()
            return all(host.http_get(JOURNAL_HTTP_PORT, "/jmx", m.ip) for m in self.masters)

        host.wait_until("the JournalNodes serve", journals_serve, timeout=300, period=0.2)
        first, second = self.namenode_machines
        self.run(self._command("namenode", first, "-format", "-nonInteractive"))
        shutil.copytree(self._home("namenode", first), self._home("namenode", second))
        self.run(self._command("zkfc", first, "-formatZK", "-nonInteractive"))
        for machine in self.namenode_machines:
            self._launch("namenode", machine)
            self._launch("zkfc", machine)
        for machine in self.datanode_machines:
            self._launch("datanode", machine)

        def serves() -> bool:
            self.expect_running()
            return self.is_whole()

        host.wait_until("Apache's cluster serves", serves, timeout=400, period=0.2)

    def is_whole(self) -> bool:
        """Also restarts a NameNode that has exited, as one does on finding that it was deposed."""
        for machine in self.namenode_machines:
            if self._process("namenode", machine).poll() is not None:
                self._launch("namenode", machine)
        self.expect_running()
        wanted = {
            "FSState": "Operational",
            "NumLiveDataNodes": len(self.datanode_machines),
            "NumStaleDataNodes": 0,
        }
        states = (self._bean(machine, "FSNamesystemState") for machine in self.namenode_machines)
        return (
            all(state.get(key) == value for state in states for key, value in wanted.items())
            and self.active_machine() is not None
            and self._controllers_in_election() == len(self.namenode_machines)
        )

    def active_machine(self) -> Machine | None:
        """The NameNode that says it is active, unless none or both do."""
        states = {m: self._bean(m, "NameNodeStatus").get("State") for m in self.namenode_machines}
        claimants = [machine for machine, state in states.items() if state == "active"]
        return claimants[0] if len(claimants) == 1 else None

    @contextmanager
    def killed_on(self, machine: Machine) -> Iterator[None]:
        process = self._process(self._role(machine), machine)
        process.kill()
        process.wait()
        yield
        self._launch(self._role(machine), machine)

    @contextmanager
    def frozen_on(self, machine: Machine) -> Iterator[None]:
        process = self._process(self._role(machine), machine)
        process.send_signal(signal.SIGSTOP)
        yield
        process.send_signal(signal.SIGCONT)

    def haadmin(self, *arguments: str) -> None:
        main_class = "org.apache.hadoop.hdfs.tools.DFSHAAdmin"
        self.run(hadoop.java(self.conf_dir, main_class, *arguments, options=JVM_OPTIONS))

    def _configure(self) -> None:
        journals = ";".join(f"{machine.name}:{JOURNAL_PORT}" for machine in self.masters)
        settings = {
            **{
                key: value
                for site in spread.generated_sites(self.folder / "model", auth="simple").values()
                for key, value in site.items()
            },
            **apache_site.hdfs_tuning(sync_on_close=True),
            **FAILOVER_TUNING,
            "hadoop.tmp.dir": self.folder / "tmp",
            "dfs.namenode.shared.edits.dir": f"qjournal://{journals}/{NAMESERVICE}",
            "dfs.ha.automatic-failover.enabled": "true",
            "dfs.ha.fencing.methods": "shell(true)",
            "ha.zookeeper.quorum": f"{self.masters[2].name}:{ZOOKEEPER_PORT}",
        }
        for number, machine in enumerate(self.namenode_machines):
            for protocol, port in (("rpc", RPC_PORT), ("http", HTTP_PORT)):
                key = f"dfs.namenode.{protocol}-address.{NAMESERVICE}.nn{number}"
                settings[key] = f"{machine.name}:{port}"
        # A JournalNode insists on these, which only the binary distribution has.
        for application in ("journal", "static"):
            (self.conf_dir / "webapps" / application).mkdir(parents=True)
        for name in ("core-site.xml", "hdfs-site.xml"):
            apache_site.write(self.conf_dir / name, settings)

    def _role(self, machine: Machine) -> str:
        return "namenode" if machine in self.namenode_machines else "datanode"

    def _home(self, role: str, machine: Machine) -> Path:
        return self.folder / f"{role}-on-{machine.name}"

    def _process(self, role: str, machine: Machine) -> subprocess.Popen[bytes]:
        return self.children[self._home(role, machine).with_suffix(".log")]

    def _launch(self, role: str, machine: Machine) -> None:
        self.spawn(self._home(role, machine).name, self._command(role, machine))

    def _command(self, role: str, machine: Machine, *arguments: Argument) -> Command:
        home = self._home(role, machine)
        own: dict[str, object] = {
            "dfs.namenode.name.dir": home,
            "dfs.journalnode.edits.dir": home,
            "dfs.datanode.data.dir": home,
            "dfs.datanode.hostname": machine.name,
        }
        if machine in self.namenode_machines:
            own["dfs.ha.namenode.id"] = f"nn{self.namenode_machines.index(machine)}"
        flags: Command = hadoop.definitions(own)
        options = JVM_OPTIONS
        if role == "zookeeper":
            flags = [ZOOKEEPER_PORT, home, ZOOKEEPER_TICK_MS]
            options = [*options, "-Dzookeeper.admin.enableServer=false"]
        command = hadoop.java(self.conf_dir, CLASSES[role], *flags, *arguments, options=options)
        return machine.command(command)

    def _bean(self, namenode: Machine, name: str) -> Mapping[str, object]:
        query = f"/jmx?qry=Hadoop:service=NameNode,name={name}"
        page = host.http_get(HTTP_PORT, query, namenode.ip, timeout=1)
        beans: list[dict[str, object]] = json.loads(page)["beans"] if page else []
        return beans[0] if beans else {}

    def _controllers_in_election(self) -> int:
        """A controller is connected to ZooKeeper only while its NameNode is healthy."""
        with socket.create_connection((self.masters[2].ip, ZOOKEEPER_PORT), timeout=30) as asking:
            asking.sendall(b"srvr")
            facts = dict(line.partition(": ")[::2] for line in asking.makefile())
        return int(facts["Connections"]) - 1
