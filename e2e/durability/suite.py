"""Writes with Apache's own shell, kills daemons with SIGKILL, and reads the same bytes back."""

import random
from pathlib import Path

from bench.testbed import hadoop, host
from bench.testbed.cluster import Shape
from bench.testbed.host import MIB, expect
from bench.testbed.howdah import Howdah
from bench.testbed.suite import run_cases, step

HERE = Path(__file__).parent
DATA = "/data"
SMALL_BLOCKS = {"dfs.blocksize": MIB}


def make_tree(root: Path, *, large_mib: int, small_files: int) -> Path:
    """Seeded random files: `large/file`, and small ones in folders of a hundred."""
    generator = random.Random(1)
    (root / "large").mkdir(parents=True)
    with (root / "large/file").open("wb") as large:
        large.writelines(generator.randbytes(MIB) for _ in range(large_mib))
    # The empty file, and lengths around a checksum chunk and a packet.
    lengths = [0, 1, 511, 512, 513, 65535, 65536, 65537]
    for number in range(small_files):
        length = lengths[number] if number < len(lengths) else generator.randrange(16 * 1024)
        path = root / f"small-{number // 100:02}/{number:04}"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(generator.randbytes(length))
    return root


def put(cluster: Howdah, tree: Path) -> host.Command:
    return cluster.stock_shell("-put", "-t", 8, tree, DATA)


def ask(cluster: Howdah, program: str, argument: str) -> list[str]:
    """The lines that one of the programs in `java/` prints."""
    classes = hadoop.compile_java("durability", HERE / "java")
    command = hadoop.java(cluster.conf_dir, program, argument, classes=classes)
    return cluster.run(command).stdout.splitlines()


def expect_content(cluster: Howdah, pattern: str, originals: list[Path]) -> None:
    with cluster.background(cluster.stock_shell("-cat", pattern)) as cat:
        for path in originals:
            with path.open("rb") as original:
                while expected := original.read(MIB):
                    actual = cat.output.read(len(expected))
                    if len(actual) < len(expected):
                        cat.finish()
                    expect(actual == expected, f"{path} differs before byte {original.tell()}")
        expect(not cat.output.read(1), f"{pattern} has surplus bytes")
        cat.finish()


def expect_tree(cluster: Howdah, tree: Path) -> None:
    originals = sorted(tree.glob("*/*"))
    expected = {(f"{DATA}/{path.relative_to(tree)}", path.stat().st_size) for path in originals}
    listing = cluster.run(cluster.stock_shell("-ls", "-R", DATA)).stdout.splitlines()
    files = [line.split() for line in listing if line.startswith("-")]
    differing = expected ^ {(fields[-1], int(fields[4])) for fields in files}
    expect(not differing, f"{len(differing)} entries differ, such as {sorted(differing)[:4]}")
    expect_content(cluster, f"{DATA}/*/*", originals)
    step(f"read back {len(originals)} files, {sum(size for _, size in expected):,} bytes")


def every_daemon_killed() -> None:
    with host.scratch() as scratch:
        tree = make_tree(scratch / "tree", large_mib=1024, small_files=5000)
        with Howdah(scratch / "cluster", Shape(), ha=True) as cluster:
            cluster.run(put(cluster, tree))
            daemons = len(list(cluster.folder.glob("run/*.pid")))
            cluster.kill()
            step(f"put the files, and at once killed all {daemons} daemons")
            cluster.start()
            expect_tree(cluster, tree)


def datanode_lost() -> None:
    settings = {**SMALL_BLOCKS, "howdah.namenode.dead-after": "3s"}
    with (
        host.scratch() as scratch,
        Howdah(scratch / "cluster", Shape(workers=4), settings=settings) as cluster,
    ):

        def replicas() -> list[set[str]]:
            return [set(line.split()) for line in ask(cluster, "Replicas", DATA)]

        tree = make_tree(scratch / "tree", large_mib=64, small_files=200)
        cluster.run(put(cluster, tree))
        before = replicas()
        lost, *survivors = hosts = sorted(set[str]().union(*before))
        expect(len(hosts) == 4, f"the replicas are on {hosts}, not on four DataNodes")
        lacking = sum(survivors[-1] not in block for block in before)
        expect(lacking, "the last DataNode already has every block, so it can prove nothing")

        cluster.lose_daemon("datanode-0")
        step(f"lost datanode-0 with {sum(lost in block for block in before)} blocks")
        repaired = [set(survivors)] * len(before)
        host.wait_until("each block has three replicas again", lambda: replicas() == repaired)

        cluster.lose_daemon("datanode-1")
        cluster.lose_daemon("datanode-2")
        step(f"left only datanode-3, which lacked {lacking} of {len(before)} blocks at first")
        expect_tree(cluster, tree)


def serves_clients(cluster: Howdah, namenode: int) -> bool:
    address = cluster.setting(f"dfs.namenode.rpc-address.howdah.nn{namenode}")
    return ask(cluster, "ServesClients", address) == ["true"]


def active_killed() -> None:
    with (
        host.scratch() as scratch,
        Howdah(scratch / "cluster", Shape(), ha=True, settings=SMALL_BLOCKS) as cluster,
    ):
        tree = make_tree(scratch / "tree", large_mib=16, small_files=2000)
        content = (tree / "large/file").read_bytes()
        middle = len(content) // 2 + 1000
        actives = [namenode for namenode in (0, 1) if serves_clients(cluster, namenode)]
        expect(len(actives) == 1, f"the active NameNodes are {actives}")

        def files() -> int:
            # Not `-ls -R`, which fails if one of YARN's folders goes meanwhile.
            return int(cluster.shell("-count", "/").split()[1])

        # One client is in the middle of a file, and the other in the middle of many calls.
        with cluster.background(cluster.stock_shell("-put", "-", "/streamed")) as stream:
            stream.send(content[:middle])
            with cluster.background(put(cluster, tree)) as many:
                host.wait_until("files appear", lambda: files() > 200 or not many.is_running())
                cluster.lose_daemon(f"namenode-{actives[0]}")
                interrupted = many.is_running()
                step(f"lost namenode-{actives[0]}, the active, under two writers")
                stream.send(content[middle:])
                stream.finish()
                many.finish()
                expect(interrupted, "the kill came too late")

        expect(serves_clients(cluster, 1 - actives[0]), "the standby did not take over")
        expect_content(cluster, "/streamed", [tree / "large/file"])
        expect_tree(cluster, tree)


CASES = {
    "every-daemon-killed": every_daemon_killed,
    "datanode-lost": datanode_lost,
    "active-killed": active_killed,
}

if __name__ == "__main__":
    host.main(lambda: run_cases("e2e/durability/run", __doc__, CASES))
