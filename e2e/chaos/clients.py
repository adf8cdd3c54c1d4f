"""The stock Java client and `howdah dfs`, behind one interface."""

import re
import socket
import struct
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from bench.testbed import hadoop, host
from bench.testbed.host import Argument, Failure
from bench.testbed.network import Machine
from bench.testbed.spread import Spread

AGENT_PORT = 7000
BLOCK_BYTES = 512 * 1024
# Far longer than any fault and any client's own time-outs, so that only a hang reaches it.
CALL_SECONDS = 300
FRAME_LENGTH = struct.Struct(">I")


class Refused(Exception):
    """A call failed. `outcome` is `missing`, `exists` or `full` if that is why, else `unknown`."""

    def __init__(self, outcome: str, message: str) -> None:
        super().__init__(" ".join(message.split())[:500])
        self.outcome = "full" if "metadata disk is full" in message else outcome


class Client(ABC):
    """Makes one call at a time. Listings and results are text, as the model words them."""

    def __init__(self, name: str) -> None:
        self.name = name

    @abstractmethod
    def ask(self, verb: str, path: str, argument: str = "") -> str:
        """One of the namespace calls in `names.py`."""

    @abstractmethod
    def put(self, path: str, data: bytes) -> None: ...

    @abstractmethod
    def append(self, path: str, data: bytes) -> None: ...

    @abstractmethod
    def truncate(self, path: str, length: int) -> None:
        """Returns once the file is closed again."""

    @abstractmethod
    def read(self, path: str) -> bytes: ...


class Java(Client):
    """A session of `java/Agent.java`."""

    def __init__(self, name: str, machine: Machine, uri: str = "hdfs://howdah/") -> None:
        super().__init__(name)
        self._socket = socket.create_connection((machine.ip, AGENT_PORT), timeout=CALL_SECONDS)
        self._replies = self._socket.makefile("rb")
        self.call("connect", uri)

    def call(self, *words: Argument, data: bytes = b"") -> bytes:
        frames = (" ".join(host.words(words)).encode(), data)
        try:
            self._socket.sendall(b"".join(FRAME_LENGTH.pack(len(each)) + each for each in frames))
            status, reply = self._receive().decode(), self._receive()
        except (OSError, struct.error) as error:
            raise Failure(f"{self.name} never answered {frames[0].decode()}: {error}") from None
        if status == "ok":
            return reply
        outcomes = {
            "FileNotFoundException": "missing",
            "FileAlreadyExistsException": "exists",
            "AlreadyBeingCreatedException": "exists",
        }
        raise Refused(outcomes.get(status, "unknown"), f"{status}: {reply.decode()}")

    def _receive(self) -> bytes:
        (length,) = FRAME_LENGTH.unpack(self._replies.read(FRAME_LENGTH.size))
        return self._replies.read(length)

    def ask(self, verb: str, path: str, argument: str = "") -> str:
        result = self.call(verb, path, argument).decode()
        if verb == "create":
            # The file exists by now, and another client may already have deleted it.
            with suppress(Refused):
                self.call("close")
        return result

    def put(self, path: str, data: bytes) -> None:
        self.call("create", path, BLOCK_BYTES)
        self._write_and_close(data)

    def append(self, path: str, data: bytes) -> None:
        self.call("append", path)
        self._write_and_close(data)

    def _write_and_close(self, data: bytes) -> None:
        try:
            self.call("write", data=data)
        except Refused:
            with suppress(Refused):
                self.call("close")
            raise
        self.call("close")

    def truncate(self, path: str, length: int) -> None:
        if self.call("truncate", path, length) != b"true":
            self._repeat_until_true("closed", path, pause=0.2)

    def recover(self, path: str) -> None:
        """Takes a file from its writer, and closes it."""
        self._repeat_until_true("recover", path, pause=1)

    def _repeat_until_true(self, verb: str, path: str, pause: float) -> None:
        deadline = time.monotonic() + 60
        while self.call(verb, path) != b"true":
            if time.monotonic() > deadline:
                raise Refused("unknown", f"{path} is still open after a minute")
            time.sleep(pause)

    def read(self, path: str) -> bytes:
        return self.call("read", path)


class Native(Client):
    """A new `howdah dfs` for each call."""

    def __init__(self, name: str, machine: Machine, cluster: Spread) -> None:
        super().__init__(name)
        self._machine = machine
        self._cluster = cluster

    def _dfs(self, *arguments: Argument, data: bytes = b"") -> bytes:
        command = host.words(self._machine.command(self._cluster.tool("dfs", *arguments)))
        call = f"{self.name}: dfs {' '.join(host.words(arguments))}"
        try:
            done = subprocess.run(
                command,
                env=self._cluster.environment(),
                input=data,
                capture_output=True,
                timeout=CALL_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise Failure(f"{call} never ended") from None
        if done.returncode == 0:
            return done.stdout
        printed = done.stderr.decode(errors="replace")
        host.expect(done.returncode == 1, f"{call} exited with {done.returncode}:\n{printed}")
        reason = printed.strip().rpartition("\n")[2]
        if re.search(r"No such file or directory|does not exist|not found", reason):
            raise Refused("missing", reason)
        raise Refused(
            "exists" if re.search(r"(File|already) exists", reason) else "unknown", reason
        )

    def ask(self, verb: str, path: str, argument: str = "") -> str:
        if verb == "create":
            return self._create(path, argument)
        commands = {
            "mkdir": ["-mkdir", "-p", path],
            "rename": ["-mv", path, argument],
            "delete": ["-rm", "-r", "-skipTrash", path],
            "set": ["-setfattr", "-n", "user.value", "-v", argument, path],
            "get": ["-getfattr", "-d", path],
            "stat": ["-stat", "%o", path],
            "names": ["-ls", "-C", path],
        }
        printed = self._dfs(*commands[verb]).decode()
        results = {"get": r'^user.value="(.*)"$', "stat": r"^(\d+)$", "names": r"/(\w)$"}
        return " ".join(re.findall(results[verb], printed, re.MULTILINE)) if verb in results else ""

    def _create(self, path: str, block_size: str) -> str:
        """`-put` fills a draft and renames it, so an error about the draft says nothing."""
        try:
            self._dfs(f"-Ddfs.blocksize={block_size}", "-put", "-", path)
        except Refused as refusal:
            raise (
                refusal if refusal.outcome == "exists" else Refused("unknown", str(refusal))
            ) from None
        return ""

    def put(self, path: str, data: bytes) -> None:
        self._dfs(f"-Ddfs.blocksize={BLOCK_BYTES}", "-put", "-", path, data=data)

    def append(self, path: str, data: bytes) -> None:
        self._dfs("-appendToFile", "-", path, data=data)

    def truncate(self, path: str, length: int) -> None:
        self._dfs("-truncate", "-w", length, path)

    def read(self, path: str) -> bytes:
        return self._dfs("-cat", path)


def start_agent(cluster: Spread, machine: Machine, classes: Sequence[Path]) -> None:
    """Starts a JVM, which ends with the cluster."""
    frugal = ["-Xmx256m", "-XX:TieredStopAtLevel=1"]
    agent = hadoop.java(
        cluster.conf_dir, "Agent", machine.ip, AGENT_PORT, classes=classes, options=frugal
    )
    cluster.spawn(machine.name, machine.command(agent))

    def listens() -> bool:
        cluster.expect_running()
        with socket.socket() as probe:
            return probe.connect_ex((machine.ip, AGENT_PORT)) == 0

    host.wait_until(f"the JVM on {machine.name} listens", listens)
