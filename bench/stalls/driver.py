"""The stock Java client, which works without a break from its start to `finish`."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from bench.testbed import host


@dataclass(frozen=True)
class Stall:
    seconds: float
    errors: int


# By activity.
Report = Mapping[str, Stall]


@dataclass(frozen=True)
class Audit:
    """What was read back at the end, and how often the client failed in the whole run."""

    files: int
    size: int
    damaged_files: int
    errors: int


class Driver:
    def __init__(self, process: host.Background) -> None:
        self._process = process
        self._errors = 0

    def aim(self) -> str:
        """Picks a DataNode and returns its IP address.

        Until the next report, a reader streams from it and three writers have it in each place of
        their pipelines.
        """
        return self._ask("aim")

    def await_recovery(self) -> None:
        """Returns once each activity has done a whole new step, and those aimed have moved away."""
        self._ask("recover")

    def report(self) -> Report:
        """The longest time between two finished calls, since the last report."""
        self.await_recovery()
        return self._parse(self._ask("report"))

    def finish(self, log: Path) -> Audit:
        self._parse(self._ask("end"))
        files, size, damaged_files = map(int, self._ask("audit").split())
        printed = self._process.finish()
        log.write_text(printed)
        for line in printed.splitlines():
            if line.startswith("CLIENT ERROR"):
                host.say(line)
        return Audit(files, size, damaged_files, self._errors)

    def _parse(self, answer: str) -> Report:
        fields = (word.split(":") for word in answer.split())
        report = {name: Stall(float(seconds), int(errors)) for name, seconds, errors in fields}
        self._errors += sum(stall.errors for stall in report.values())
        return report

    def _ask(self, order: str) -> str:
        self._process.send(f"{order}\n".encode())
        if answer := self._process.output.readline():
            return answer.decode().strip()
        self._process.finish()
        raise host.Failure(f"the client ended without an answer to '{order}'")
