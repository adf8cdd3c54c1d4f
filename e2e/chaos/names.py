"""The namespace workload: all clients fight over five names, and every call is recorded."""

import itertools
import time
from dataclasses import dataclass
from random import Random
from threading import Lock

from .clients import BLOCK_BYTES, Client, Native, Refused
from .crew import Diary

FILES, FOLDERS = "abc", "de"
READS = ["stat", "get", "list", "names"]
WRITES = ["create", "mkdir", "rename", "delete", "set"]
WRITE_WEIGHTS = [4, 2, 4, 3, 3]

# The checker's work doubles with each unknown outcome, so the fight moves on to a new directory
# after this many of either.
CALLS_PER_DIRECTORY = 3000
UNKNOWNS_PER_DIRECTORY = 4


@dataclass(frozen=True)
class Call:
    directory: str
    client: str
    verb: str
    name: str
    # The new name, the attribute's new value, or the new file's id. No value or id is used twice.
    # The id is the file's block size, which is set in the same step that creates it.
    argument: str
    # `ok`, `missing`, `exists`, `full`, or `unknown`: it may take effect later, or never.
    outcome: str
    result: str
    # Nanoseconds on this process's monotonic clock, taken outside the whole call.
    start: int
    end: int


class Names:
    def __init__(self, diary: Diary) -> None:
        self.history: list[Call] = []
        self.directories: list[str] = []
        self._diary = diary
        self._serials = itertools.count(1)
        self._lock = Lock()
        self._calls = self._unknowns = 0

    def open_directory(self, client: Client) -> None:
        directory = f"/names/{len(self.directories)}"
        client.ask("mkdir", directory)
        with self._lock:
            self.directories.append(directory)
            self._calls = self._unknowns = 0

    def move_on_if_due(self, client: Client) -> None:
        if self._calls >= CALLS_PER_DIRECTORY or self._unknowns >= UNKNOWNS_PER_DIRECTORY:
            try:
                self.open_directory(client)
            except Refused as refusal:
                self._diary.note(f"{client.name} cannot make a directory: {refusal}")

    def read(self, client: Client, random: Random) -> None:
        verb = random.choice(["stat", "get", "names" if isinstance(client, Native) else "list"])
        name = random.choice(FILES + FOLDERS) if verb in ("stat", "get") else ""
        # A NameNode that has fallen behind knows only the older directories.
        directory = random.choice(self.directories[-3:] + self.directories[-1:] * 6)
        self.record(client, directory, verb, name)

    def read_or_write(self, client: Client, random: Random) -> None:
        if random.random() < 0.4 or self._unknowns >= UNKNOWNS_PER_DIRECTORY:
            self.read(client, random)
            return
        (verb,) = random.choices(WRITES, WRITE_WEIGHTS)
        # `dfs -mv` would move one folder into the other.
        only_files = verb == "create" or (verb == "rename" and isinstance(client, Native))
        kin = FILES if only_files else random.choice([FILES, FILES, FOLDERS])
        name, other = random.sample(FOLDERS if verb == "mkdir" else kin, 2)
        serial = next(self._serials)
        arguments = {
            "create": str(BLOCK_BYTES + 512 * serial),
            "set": f"v{serial}",
            "rename": other,
        }
        self.record(client, self.directories[-1], verb, name, arguments.get(verb, ""))

    def record(
        self, client: Client, directory: str, verb: str, name: str = "", argument: str = ""
    ) -> str:
        """Makes a call, and returns its outcome."""
        path = f"{directory}/{name}".rstrip("/")
        sent = f"{directory}/{argument}" if verb == "rename" else argument
        start = time.monotonic_ns()
        try:
            outcome, result = "ok", client.ask(verb, path, sent)
        except Refused as refusal:
            outcome, result = refusal.outcome, ""
            if outcome == "unknown" and "StandbyException" not in str(refusal):
                self._diary.note(f"{client.name} {verb} {path}: {refusal}")
        end = time.monotonic_ns()
        if verb == "list":
            # The drafts of `dfs -put` are not part of the fight.
            result = " ".join(entry for entry in result.split() if "_COPYING_" not in entry)
        if outcome != "unknown" or verb in WRITES:
            call = Call(directory, client.name, verb, name, argument, outcome, result, start, end)
            with self._lock:
                self.history.append(call)
                if directory == self.directories[-1]:
                    self._calls += 1
                    self._unknowns += outcome == "unknown"
        if outcome in ("unknown", "full"):
            time.sleep(0.3)
        return outcome
