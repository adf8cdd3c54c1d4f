"""Stock clients on Hadoop's RPC and data transfer, and what a bystander sees of them."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from bench.testbed import hadoop, host
from bench.testbed.cluster import Shape
from bench.testbed.host import Command, expect
from bench.testbed.howdah import Howdah
from bench.testbed.suite import step
from e2e.clients import exercise, installs

from . import relay
from .web import ENCRYPTION, expect_failure

USER = "ada"
URL = "hdfs://howdah"
WORKERS = 2
NO_NAMES = "SIMPLE authentication is not enabled.  Available:[TOKEN]"
# A file's name, and bytes from each side of the append.
PLAINTEXTS = [b"/written", exercise.FIRST[:32], exercise.SECOND[-32:]]


class Watched(Howdah):
    """A cluster whose clients, and whose DataNodes among themselves, connect through a relay."""

    def __init__(self, folder: Path, bystander: relay.Relay, settings: hadoop.Settings) -> None:
        self.bystander = bystander
        self.ports = dict(zip(("rpc", "transfer", "ipc"), host.free_ports(3), strict=True))
        advertised = {
            f"howdah.datanode.advertised.{name}.port": self.ports[name]
            for name in ("transfer", "ipc")
        }
        settings = {**exercise.SETTINGS, **advertised, **settings}
        super().__init__(folder, Shape(workers=WORKERS), settings=settings)

    def start(self) -> None:
        super().start()
        for index in range(WORKERS):
            arguments = Path(f"/proc/{self.pid(f'datanode-{index}')}/cmdline").read_text()
            own = dict(re.findall(r"(howdah\.[a-z.]+)=([^\0]*)", arguments))
            for name in ("transfer", "ipc"):
                ip, bound = own["howdah.bind.host"], int(own[f"howdah.datanode.{name}.port"])
                self.bystander.forward((ip, self.ports[name]), (ip, bound))
        address = self.namenode_address("rpc")
        ip, _, port = address.rpartition(":")
        self.bystander.forward((ip, self.ports["rpc"]), (ip, int(port)))
        self.change_site(address, f"{ip}:{self.ports['rpc']}")

    def change_site(self, old: str, new: str) -> None:
        sites = [site for site in self.conf_dir.glob("*-site.xml") if old in site.read_text()]
        expect(sites, f"no site file has {old}")
        for site in sites:
            site.write_text(site.read_text().replace(old, new))

    def as_user(self) -> Mapping[str, str]:
        own = {hadoop.TOKEN_FILE: str(self.token_file(USER))}
        return {**self.environment(), **own, **exercise.python_token("unused")}

    def exercise(self, name: str, client: Command, *, is_hidden: bool) -> None:
        """Our own client takes part too, since it prepares and checks the exercise."""
        step(name)
        exercise.check(self, client, env=self.as_user(), user=USER)
        streams = self.bystander.take()
        written = len(exercise.FIRST + exercise.SECOND)
        expect(sum(map(len, streams)) > (WORKERS + 1) * written, "the data went round the relay")
        for plaintext in PLAINTEXTS:
            is_seen = any(plaintext in stream for stream in streams)
            expect(is_seen != is_hidden, f"{plaintext!r} was {'seen' if is_seen else 'not seen'}")

    def exercise_both(self, *, is_hidden: bool) -> None:
        self.exercise("Java", exercise.java(self, hadoop.VERSION), is_hidden=is_hidden)
        self.exercise("hdfs-native", exercise.python("hdfs-native", URL), is_hidden=is_hidden)


@contextmanager
def started(settings: hadoop.Settings) -> Iterator[Watched]:
    with (
        host.scratch() as folder,
        relay.running() as bystander,
        Watched(folder / "cluster", bystander, settings) as cluster,
    ):
        yield cluster


def native_listing(settings: Mapping[str, str]) -> Command:
    program = f"import hdfs_native; list(hdfs_native.Client({URL!r}, {settings}).list_status('/'))"
    return [installs.python(), "-c", program]


def tokens() -> None:
    """Also shows that the relay would find plaintext."""
    with started({}) as cluster:
        cluster.exercise_both(is_hidden=False)

        step("no token")
        nobody = hadoop.environment(cluster.conf_dir)
        java = cluster.stock_shell("-ls", "/")
        native = native_listing({"hadoop.security.authentication": "token"})
        expect_failure(java, nobody, NO_NAMES)
        expect_failure(native, nobody, "NoSASLMechanism")
        expect_failure(native_listing({}), cluster.as_user(), NO_NAMES)

        step("an altered token")
        altered = cluster.folder / "altered"
        # Each copy of the token in the file has the password just before its kind.
        password_end = re.compile(rb"(.)(\x15HDFS_DELEGATION_TOKEN)", re.DOTALL)
        original = cluster.token_file(USER).read_bytes()
        altered.write_bytes(password_end.sub(lambda m: bytes([m[1][0] ^ 1]) + m[2], original))
        for client in (java, native):
            expect_failure(client, {**nobody, hadoop.TOKEN_FILE: str(altered)}, "password is wrong")


def integrity() -> None:
    with started({"hadoop.rpc.protection": "integrity"}) as cluster:
        cluster.exercise_both(is_hidden=False)


def encryption() -> None:
    with started(ENCRYPTION) as cluster:
        cluster.exercise_both(is_hidden=True)

        step("the length of an open file, which Java asks of a DataNode")
        with cluster.background(cluster.tool("dfs", "-appendToFile", "-", "/open")) as writer:
            writer.send(b"x" * (5 * host.MIB // 2))

            def is_asked() -> bool:
                read = cluster.run(cluster.stock_shell("-cat", "/open")).stdout
                return set(read) == {"x"} and cluster.ports["ipc"] in cluster.bystander.used_ports

            host.wait_until("Java reads the open block", is_asked)
            writer.finish()

        step("without AES, which leaves the data to SASL's own cipher")
        cluster.change_site("AES/CTR/NoPadding", "")
        source = cluster.conf_dir / "core-site.xml"
        cluster.run(cluster.stock_shell("-put", source, "/small"))
        read = cluster.run(cluster.stock_shell("-cat", "/small")).stdout
        expect(read == source.read_text(), "the file was read wrongly")
        streams = cluster.bystander.take()
        expect(not any(b"<property>" in stream for stream in streams), "the file was seen")

        step("a client that will not encrypt")
        cluster.change_site("<value>privacy</value>", "<value>authentication</value>")
        listing = cluster.stock_shell("-ls", "/")
        expect_failure(listing, cluster.environment(), "No common protection layer")


CASES = [tokens, integrity, encryption]
