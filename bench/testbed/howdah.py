"""A cluster run by `howdah up`."""

import functools
import json
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from . import hadoop, host, processes
from .cluster import Cluster, Shape
from .host import Argument, Command


@functools.cache
def binary() -> Path:
    """The program that $HOWDAH names, or else a release build of this checkout."""
    if named := os.environ.get("HOWDAH"):
        found = shutil.which(named)
        if found is None:
            raise host.Failure(f"HOWDAH={named} is not a program")
        return Path(found).resolve()
    return build("howdah")


def build(package: str) -> Path:
    """Builds the program of one of this checkout's packages."""
    host.say(f"building {package}")
    manifest = f"--manifest-path={host.ROOT}/Cargo.toml"
    cargo = ["cargo", "build", "--release", "--locked", f"--package={package}", manifest]
    built = host.run([*cargo, "--message-format=json-render-diagnostics"], timeout=7200)
    messages = map(json.loads, built.stdout.splitlines())
    return next(Path(message["executable"]) for message in messages if message.get("executable"))


class Howdah(Cluster):
    def __init__(
        self,
        folder: Path,
        shape: Shape,
        *,
        ha: bool = False,
        auth: str = "token",
        settings: hadoop.Settings | None = None,
    ) -> None:
        super().__init__(folder, shape)
        self.options = [f"--datanodes={shape.workers}", f"--racks={shape.racks}"]
        self.auth = auth
        self.options += [f"--auth={auth}"]
        self.options += ["--ha"] if ha else []
        memory = {"yarn.nodemanager.resource.memory-mb": shape.node_memory_mb}
        self.options += hadoop.definitions({**memory, **(settings or {})})

    def tool(self, name: str, *arguments: Argument) -> Command:
        return [binary(), name, *arguments]

    def start(self) -> None:
        # `up` runs its command once the cluster serves, and stops the cluster when that ends.
        serving = self.folder / "serving"
        serving.unlink(missing_ok=True)
        announce: Command = ["sh", "-c", 'touch "$0" && exec sleep infinity', serving]
        self.spawn("up", [binary(), "up", "--dir", self.folder, *self.options, "--", *announce])

        def serves() -> bool:
            self.expect_running()
            return serving.exists()

        host.wait_until("howdah up serves", serves)

    def environment(self) -> Mapping[str, str]:
        owner = {} if self.auth == "simple" else {hadoop.TOKEN_FILE: str(self.token_file())}
        return {**super().environment(), **owner}

    def token_file(self, user: str | None = None) -> Path:
        """The owner's, or else one for `user` that stays the same."""
        if user is None:
            return self.folder / "keys/token"
        path = self.folder / f"keys/{user}.token"
        if not path.exists():
            self.run(self.tool("token", "issue", "--user", user, "--output", path))
        return path

    def token(self, user: str | None = None) -> str:
        """A new token, in the form that URLs and headers take."""
        owner = ["--user", user] if user else []
        return self.run(self.tool("token", "issue", *owner)).stdout.strip()

    def pid(self, daemon: str) -> int:
        """The process of a daemon such as `datanode-0`."""
        return int((self.folder / "run" / f"{daemon}.pid").read_text())

    def kill_daemon(self, daemon: str) -> None:
        """Sends SIGKILL to a running daemon. `up` starts it again a second later."""
        pid = self.pid(daemon)
        running = {process.pid for process in self.process_tree() if not process.ended}
        host.expect(pid in running, f"{daemon} is not running")
        processes.kill([pid])
        host.wait_until(f"{daemon} ends", lambda: not processes.is_running(pid))

    def lose_daemon(self, daemon: str) -> None:
        """Kills a daemon for good: a plain file in place of its folder fails each restart."""
        self.kill_daemon(daemon)
        (self.folder / daemon).rename(self.folder / f"{daemon}.lost")
        (self.folder / daemon).touch()

    def restore_daemon(self, daemon: str) -> None:
        """Gives a lost daemon its folder back, so that its next restart succeeds."""
        home = self.folder / daemon
        home.unlink()
        (self.folder / f"{daemon}.lost").rename(home)

    def http_address(self, daemon: str) -> tuple[str, int]:
        """The IP address and HTTP port of a running daemon, which are on its command line."""
        words = Path(f"/proc/{self.pid(daemon)}/cmdline").read_text().split("\0")
        settings = dict(word[2:].split("=", 1) for word in words if word.startswith("-D"))
        return settings["howdah.bind.host"], int(settings["howdah.http.port"])

    def namenode_address(self, protocol: str) -> str:
        return self.setting(f"dfs.namenode.{protocol}-address.howdah.nn0")

    def __exit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        if kind is host.Failure:
            self.show_logs()
        super().__exit__(kind, *exception)

    def show_logs(self) -> None:
        for log in [*self.children, *sorted(self.folder.glob("logs/*"))]:
            host.say(f"==> {log.name}\n{host.tail(log.read_text(errors='replace'), lines=5)}")
