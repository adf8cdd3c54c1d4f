"""Apache Flume's HDFS sink ships a million numbered lines while the active NameNode is killed."""

import json
import time
from collections import Counter
from pathlib import Path

from bench.testbed import hadoop, host
from bench.testbed.cluster import Shape
from bench.testbed.host import MIB, expect
from bench.testbed.howdah import Howdah
from bench.testbed.suite import run_cases, step

HERE = Path(__file__).parent
FILES = 100
LINES_IN_A_FILE = 10_000
LINES = FILES * LINES_IN_A_FILE
USER = "flume"
LOGS = "/logs"
# Small blocks and files, so that the sink needs its NameNode many times a second.
SETTINGS = {"dfs.blocksize": MIB}
AGENT = {
    "sources": "spool",
    "channels": "memory",
    "sinks": "hdfs",
    "sources.spool.type": "spooldir",
    "sources.spool.channels": "memory",
    "sources.spool.batchSize": 1000,
    "channels.memory.type": "memory",
    "channels.memory.capacity": LINES_IN_A_FILE,
    "channels.memory.transactionCapacity": 1000,
    "sinks.hdfs.type": "hdfs",
    "sinks.hdfs.channel": "memory",
    "sinks.hdfs.hdfs.path": f"hdfs://howdah{LOGS}",
    "sinks.hdfs.hdfs.fileType": "DataStream",
    "sinks.hdfs.hdfs.batchSize": 1000,
    "sinks.hdfs.hdfs.rollCount": 70_000,
    "sinks.hdfs.hdfs.rollSize": 0,
    "sinks.hdfs.hdfs.rollInterval": 0,
    "sinks.hdfs.hdfs.idleTimeout": 5,
}


def flume() -> list[Path]:
    """The class path. Hadoop's jars come first, since Flume has older copies of some."""

    def install(folder: Path) -> None:
        host.say("installing Apache Flume")
        hadoop.maven("copy-dependencies", "-DincludeScope=runtime", folder, HERE / "pom.xml")

    return [*hadoop.classpath(), host.cached("flume", [HERE / "pom.xml"], install) / "*"]


def line(number: int) -> str:
    return f"{number:07} GET /index.html 200 {number * 7919 % 100_000}"


def fill(spool: Path) -> None:
    spool.mkdir()
    for index in range(FILES):
        numbers = range(index * LINES_IN_A_FILE, (index + 1) * LINES_IN_A_FILE)
        (spool / f"{index:03}.log").write_text("".join(f"{line(it)}\n" for it in numbers))


def active_namenode(cluster: Howdah, token: str, candidates: list[str]) -> str:
    """Asks as a monitoring script does."""
    query = f"/jmx?get=Hadoop:service=NameNode,name=NameNodeStatus::State&delegation={token}"

    def is_active(daemon: str) -> bool:
        ip, port = cluster.http_address(daemon)
        page = host.http_get(port, query, ip)
        return page is not None and json.loads(page)["beans"][0]["State"] == "active"

    actives = list(filter(is_active, candidates))
    expect(len(actives) == 1, f"of {candidates}, the active NameNodes are {actives}")
    return actives[0]


def check_lines(cluster: Howdah) -> None:
    delivered = Counter(cluster.shell("-cat", f"{LOGS}/*").splitlines())
    sent = set(map(line, range(LINES)))
    missing, strange = sorted(sent - set(delivered)), sorted(set(delivered) - sent)
    expect(not missing, f"{len(missing)} lines are missing, such as {missing[:3]}")
    expect(not strange, f"{len(strange)} lines were never sent, such as {strange[:3]}")
    owners = cluster.shell("-stat", "%u", f"{LOGS}/*").split()
    expect(set(owners) == {USER}, f"the files belong to {set(owners)}")
    duplicates = delivered.total() - LINES
    step(f"{LINES:,} lines in {len(owners)} closed files: none missing, {duplicates:,} duplicates")


def active_killed() -> None:
    classes = flume()
    with (
        host.scratch() as scratch,
        Howdah(scratch / "cluster", Shape(), ha=True, settings=SETTINGS) as cluster,
    ):
        spool, properties = scratch / "spool", scratch / "agent.properties"
        fill(spool)
        settings = {**AGENT, "sources.spool.spoolDir": spool}
        properties.write_text("".join(f"agent.{key}={it}\n" for key, it in settings.items()))
        cluster.shell("-mkdir", LOGS)
        cluster.shell("-chown", USER, LOGS)
        namenodes, token = ["namenode-0", "namenode-1"], cluster.token()
        active = active_namenode(cluster, token, namenodes)

        arguments = ["--name", "agent", "--conf-file", str(properties), "--no-reload-conf"]
        main = "org.apache.flume.node.Application"
        command = hadoop.java(cluster.conf_dir, main, *arguments, classes=classes)
        environment = {**cluster.environment(), hadoop.TOKEN_FILE: str(cluster.token_file(USER))}
        with host.background(command, environment, timeout=1500) as agent:

            def lines_taken() -> int:
                """The channel holds one file's worth, so HDFS has nearly all of these."""
                if not agent.is_running():
                    raise host.Failure(f"Flume ended:\n{host.tail(agent.finish())}")
                return len(list(spool.glob("*.COMPLETED"))) * LINES_IN_A_FILE

            def await_lines(count: int) -> None:
                what = f"Flume has taken {count:,} lines"
                host.wait_until(what, lambda: lines_taken() >= count, timeout=600, period=0.05)

            await_lines(LINES * 2 // 5)
            cluster.lose_daemon(active)
            taken, killed = lines_taken(), time.monotonic()
            expect(taken < LINES * 4 // 5, f"the kill came too late, after {taken:,} lines")
            step(f"killed {active}, the active, for good after {taken:,} lines")
            await_lines(LINES)
            step(f"Flume took the rest in {time.monotonic() - killed:.0f} s")

            def is_all_closed() -> bool:
                return ".tmp" not in cluster.shell("-ls", LOGS)

            # The sink may be between two files, with the channel's last lines still to come.
            time.sleep(2)
            host.wait_until("the sink closes its last file", is_all_closed, period=1)
        active_namenode(cluster, token, [other for other in namenodes if other != active])
        check_lines(cluster)


if __name__ == "__main__":
    host.main(lambda: run_cases("e2e/flume/run", __doc__, {"active-killed": active_killed}))
