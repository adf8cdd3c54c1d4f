"""The clients that work through the faults, and where each runs."""

from collections.abc import Callable
from functools import partial
from random import Random

from bench.testbed.spread import RPC_PORT

from .clients import Client, Java, Native
from .crew import Crew
from .files import CHANGING, FIXED, Files, Streamer, Writer
from .names import Names
from .stage import Stage


class Load:
    """Every client machine runs the same set, so that some are on each side of a partition."""

    def __init__(self, stage: Stage, seed: int) -> None:
        self.names, self.files = Names(stage.diary), Files(stage.diary)
        self.crew = Crew(stage.diary)
        self.name_clients: list[str] = []
        self._stage, self._seed = stage, seed

    def start(self) -> None:
        cluster, machines = self._stage.cluster, self._stage.clients
        usher = Native("usher", self._stage.office, cluster)
        for directory in (FIXED, CHANGING):
            usher.ask("mkdir", directory)
        self.names.open_directory(usher)
        self.files.new(FIXED)
        self.crew.repeat(usher.name, partial(self.names.move_on_if_due, usher), pause=0.1)

        janitor = Java("java-janitor", machines[0])
        self.crew.repeat(janitor.name, partial(self.files.close_abandoned, janitor), pause=0.1)

        for side in range(len(machines)):
            self._start_on_names(side)
            self._start_on_files(side)

    def _start_on_names(self, side: int) -> None:
        cluster, machine = self._stage.cluster, self._stage.clients[side]
        for number in range(3):
            self._fight(Java(f"java-{side}{number}", machine), pause=0.03)
        self._fight(Native(f"dfs-{side}", machine, cluster), pause=0.12)
        # These never fail over, so they go on asking a NameNode that has been deposed.
        for namenode in cluster.namenodes:
            uri = f"hdfs://{namenode.name}:{RPC_PORT}/"
            self._repeat(
                Java(f"pinned-{side}-{namenode.name}", machine, uri), self.names.read, 0.08
            )

    def _start_on_files(self, side: int) -> None:
        cluster, machine = self._stage.cluster, self._stage.clients[side]

        def of_both_kinds(role: str) -> list[Client]:
            name = f"{role}-{side}"
            return [Java(f"java-{name}", machine), Native(f"dfs-{name}", machine, cluster)]

        for client in of_both_kinds("reader"):
            self._repeat(client, self.files.read_any, pause=0.3)
        for client in of_both_kinds("writer"):
            writer = Writer(self.files, client, self._random(client))
            self.crew.repeat(client.name, writer.turn, pause=0.5)
        streaming = Java(f"java-streamer-{side}", machine)
        rival = Java(f"java-rival-{side}", self._stage.clients[side - 1])
        streamer = Streamer(self.files, streaming, rival, self._random(streaming))
        self.crew.repeat(streaming.name, streamer.turn, pause=0.1)

    def _random(self, client: Client) -> Random:
        return Random(f"{self._seed} {client.name}")

    def _fight(self, client: Client, pause: float) -> None:
        self.name_clients.append(client.name)
        self._repeat(client, self.names.read_or_write, pause)

    def _repeat(self, client: Client, turn: Callable[[Client, Random], None], pause: float) -> None:
        self.crew.repeat(client.name, partial(turn, client, self._random(client)), pause)

    def progress(self) -> str:
        done, failed = self.files.succeeded.total(), self.files.failed.total()
        calls = len(self.names.history)
        return f"so far {calls:,} namespace calls; {done:,} file operations and {failed:,} failed"
