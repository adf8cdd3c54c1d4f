"""Runs the cases of an end-to-end suite, and counts the results."""

import argparse
import textwrap
import time
from collections.abc import Callable, Mapping

from .host import Failure


def step(message: str) -> None:
    print(f"     {message}", flush=True)


class Tally:
    def __init__(self) -> None:
        self.passed = 0
        self.failed = 0
        self.skipped = 0

    def fail(self, name: str, reason: str) -> None:
        self.failed += 1
        print(f"FAIL {name}\n{textwrap.indent(reason, '       ')}", flush=True)

    def run(self, name: str, case: Callable[[], object]) -> None:
        print(f"---- {name}", flush=True)
        started = time.monotonic()
        try:
            case()
        except Failure as failure:
            self.fail(name, str(failure))
        else:
            self.passed += 1
            print(f"ok   {name} ({time.monotonic() - started:.0f} s)", flush=True)

    def finish(self) -> int:
        """Prints the closing line, and returns the exit status."""
        skipped = f", {self.skipped} skipped" if self.skipped else ""
        print(f"{self.passed} passed, {self.failed} failed{skipped}")
        return 0 if self.passed and not self.failed else 1


def run_cases(
    program: str, description: str | None, cases: Mapping[str, Callable[[], None]]
) -> int:
    """Runs the cases that the command line names, or all. `GROUP` names each `GROUP.case`."""
    parser = argparse.ArgumentParser(prog=program, description=description)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(cases))
    chosen = [
        name
        for word in parser.parse_args().cases
        for name in [name for name in cases if name.startswith(f"{word}.")] or [word]
    ] or list(cases)
    if unknown := [name for name in chosen if name not in cases]:
        parser.error(f"no case is named {unknown[0]}; the cases are {', '.join(cases)}")
    tally = Tally()
    for name in chosen:
        tally.run(name, cases[name])
    return tally.finish()
