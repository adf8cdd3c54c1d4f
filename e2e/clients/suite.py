"""Writes, appends, lists and reads with other people's clients, as a user with a token."""

import functools
from collections.abc import Callable, Mapping
from contextlib import ExitStack

from bench.testbed import hadoop, host
from bench.testbed.cluster import Shape
from bench.testbed.host import Command
from bench.testbed.howdah import Howdah
from bench.testbed.suite import run_cases

from . import exercise, installs

USER = "ada"


class Clients:
    """The cases, which share one HA cluster."""

    def __init__(self, stack: ExitStack) -> None:
        self.stack = stack
        self.scratch = stack.enter_context(host.scratch())

    def start(self, auth: str) -> Howdah:
        return Howdah(self.scratch / auth, Shape(), ha=True, auth=auth, settings=exercise.SETTINGS)

    @functools.cached_property
    def cluster(self) -> Howdah:
        return self.stack.enter_context(self.start("token"))

    @functools.cached_property
    def token(self) -> str:
        return self.cluster.token(USER)

    def environment(self) -> Mapping[str, str]:
        own = {hadoop.TOKEN_FILE: str(self.cluster.token_file(USER))}
        return {**self.cluster.environment(), **own, **exercise.python_token(self.token)}

    def native_url(self) -> str:
        return self.cluster.setting("fs.defaultFS")

    def web_url(self, scheme: str) -> str:
        """Clients of WebHDFS other than Java's are given one NameNode."""
        service = self.cluster.setting("dfs.nameservices")
        status = f"/webhdfs/v1/?op=GETFILESTATUS&delegation={self.token}"
        for namenode in self.cluster.setting(f"dfs.ha.namenodes.{service}").split(","):
            address = self.cluster.setting(f"dfs.namenode.http-address.{service}.{namenode}")
            if host.http_get(int(address.rpartition(":")[2]), status):
                return f"{scheme}://{address}"
        raise host.Failure("no NameNode serves WebHDFS")

    def check(self, client: Command, remote_prefix: str = "") -> None:
        exercise.check(self.cluster, client, remote_prefix, env=self.environment(), user=USER)

    def java(self, version: str) -> None:
        client = exercise.java(self.cluster, version)
        for scheme in ("hdfs", "webhdfs"):
            self.check(client, f"{scheme}://{self.cluster.setting('dfs.nameservices')}")

    def go(self) -> None:
        """The Go client has no tokens."""
        with self.start("simple") as cluster:
            exercise.check(cluster, [installs.go()])

    def python(self, package: str, url: str) -> None:
        self.check(exercise.python(package, url))

    def tables(self, url: str, folder: str) -> None:
        self.cluster.shell("-mkdir", folder)
        self.cluster.shell("-chown", USER, folder)
        program = [installs.python(), exercise.HERE / "python/tables.py"]
        host.run([*program, url + folder], self.environment(), timeout=300)

    def curl(self) -> None:
        self.check(exercise.curl(self.web_url("http"), "--oauth2-bearer", self.token))

    def cases(self) -> dict[str, Callable[[], None]]:
        return {
            "hadoop-2.10": lambda: self.java("2.10.2"),
            "hadoop-3.3": lambda: self.java("3.3.6"),
            "go": self.go,
            "hdfs-native": lambda: self.python("hdfs-native", self.native_url()),
            "hdfs": lambda: self.python("hdfs", self.web_url("http")),
            "fsspec-hdfs": lambda: self.python("fsspec", self.native_url()),
            "fsspec-webhdfs": lambda: self.python("fsspec", self.web_url("webhdfs")),
            "tables-hdfs": lambda: self.tables(self.native_url(), "/native-tables"),
            "tables-webhdfs": lambda: self.tables(self.web_url("webhdfs"), "/web-tables"),
            "curl": self.curl,
        }


def main() -> int:
    with ExitStack() as stack:
        return run_cases("e2e/clients/run", __doc__, Clients(stack).cases())


if __name__ == "__main__":
    host.main(main)
