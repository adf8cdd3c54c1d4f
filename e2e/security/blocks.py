"""Stock Java streams are listed by `howdah lsof`, and end when their right is taken away."""

import time
from collections.abc import Callable
from pathlib import Path

from bench.testbed import hadoop, host
from bench.testbed.cluster import Shape
from bench.testbed.host import expect
from bench.testbed.howdah import Howdah
from bench.testbed.suite import step

USER = "ada"
LIMIT_SECONDS = 10
# One block, which takes the reader well over a minute.
LARGE_BYTES = 120 << 20


def listed(cluster: Howdah, folder: str) -> set[tuple[str, str, str]]:
    lines = cluster.run(cluster.tool("lsof", folder)).stdout.splitlines()[1:]
    rows = [line.split() for line in lines]
    expect(all(row[2].startswith("127.") for row in rows), f"lsof gave no addresses: {lines}")
    return {(row[0], row[1], row[-1]) for row in rows}


def expect_cut_off(cluster: Howdah, folder: str, take_away: Callable[[], object]) -> None:
    classes = hadoop.compile_java("security-blocks", Path(__file__).parent / "java/blocks")
    large, log = f"{folder}/large", f"{folder}/log"
    source = cluster.folder / "large"
    with source.open("wb") as file:
        file.truncate(LARGE_BYTES)
    cluster.shell("-mkdir", folder)
    cluster.shell("-put", source, large)
    cluster.shell("-touchz", log)
    cluster.shell("-chmod", "666", large, log)

    holder = hadoop.java(cluster.conf_dir, "Holder", large, log, classes=classes)
    as_user = {**cluster.environment(), hadoop.TOKEN_FILE: str(cluster.token_file(USER))}
    with host.background(holder, as_user, timeout=300) as java:

        def next_two_lines() -> list[str]:
            return sorted(java.output.readline().decode().strip() for _ in range(2))

        opened = next_two_lines()
        expect(opened == ["read open", "write open"], f"Java said {opened}")
        both = {("read", USER, large), ("write", USER, log)}
        host.wait_until("lsof lists both", lambda: listed(cluster, folder) == both, period=0.5)
        take_away()
        taken_at = time.time()
        for line in next_two_lines():
            mode, _, last_success_ms, error = line.split(maxsplit=3)
            lasted = int(last_success_ms) / 1000 - taken_at
            host.say(f"the {mode} went on for {lasted:.1f} s, and got {error}")
            expect(lasted < LIMIT_SECONDS, line)
            expect("AccessControlException" in error or "InvalidToken" in error, line)
        java.finish()


def java_streams_are_listed_and_cut_off() -> None:
    with host.scratch() as folder, Howdah(folder / "cluster", Shape(workers=3)) as cluster:
        step("chmod")
        expect_cut_off(cluster, "/a", lambda: cluster.shell("-chmod", "600", "/a/large", "/a/log"))

        step("revocation")
        tokens = cluster.run(cluster.tool("token", "list")).stdout.splitlines()
        [number] = [line.split()[0] for line in tokens if USER in line.split()]
        expect_cut_off(cluster, "/b", lambda: cluster.run(cluster.tool("token", "revoke", number)))


def java_streams_outlast_lost_daemons() -> None:
    shape = Shape(workers=4)
    with host.scratch() as folder, Howdah(folder / "cluster", shape, ha=True) as cluster:

        def pipeline() -> list[str]:
            replicas = cluster.folder.glob("datanode-?/pools/*/*/*.open")
            return [replica.relative_to(cluster.folder).parts[0] for replica in replicas]

        def disturb_then_chmod() -> None:
            step("a failover, and a DataNode replaced in the pipeline")
            state = cluster.run(cluster.tool("haadmin", "-getServiceState", "nn0")).stdout
            cluster.kill_daemon("namenode-0" if state.strip() == "active" else "namenode-1")
            cluster.lose_daemon(pipeline()[0])
            host.wait_until("the pipeline is whole again", lambda: len(pipeline()) == 3)
            host.wait_until("both go on", lambda: len(listed(cluster, "/a")) == 2, period=0.5)
            length = len(cluster.shell("-cat", "/a/log"))
            host.wait_until("the log grows", lambda: len(cluster.shell("-cat", "/a/log")) > length)
            cluster.shell("-chmod", "600", "/a/large", "/a/log")

        expect_cut_off(cluster, "/a", disturb_then_chmod)


CASES = [java_streams_are_listed_and_cut_off, java_streams_outlast_lost_daemons]
