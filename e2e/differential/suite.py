"""Sends the same random operations to Apache's HDFS and to Howdah, and compares the outcomes."""

import argparse
from collections.abc import Iterable
from pathlib import Path

from bench.testbed import hadoop, host
from bench.testbed.apache import Apache
from bench.testbed.cluster import Shape
from bench.testbed.howdah import Howdah
from bench.testbed.suite import Tally, step

HERE = Path(__file__).parent
FAMILIES = ["data", "writers", "permissions", "quotas", "acls", "attributes", "snapshots"]
SETTINGS = {
    # The users of Choices.java.
    "hadoop.user.group.static.mapping.overrides": "ann=staff,red;bob=staff;cat=red;dan=",
    "dfs.namenode.fs-limits.min-block-size": 1024,
    # Howdah notes an access after it has answered, so a comparison would race with it.
    "dfs.namenode.accesstime.precision": 0,
    # Without it, a file that is open goes on changing inside Apache's snapshot.
    "dfs.namenode.snapshot.capture.openfiles": "true",
    # Most listings then take several pages.
    "dfs.ls.limit": 4,
}
# A run this long must have seen each kind of operation both succeed and fail.
THOROUGH = 20_000


def judge(lines: Iterable[bytes], operations: int, tally: Tally) -> None:
    """Counts every difference, and shows the first of each sort."""
    shown: set[str] = set()
    for line in lines:
        match line.decode().rstrip("\n").split("\t"):
            case ["agreed", count]:
                tally.passed += int(count)
            case ["differed", sort, *_] if sort in shown:
                tally.failed += 1
            case ["differed", sort, *detail]:
                shown.add(sort)
                tally.fail(sort, "\n".join(detail))
            case ["kind", name, succeeded, refused]:
                step(f"{name}: {succeeded} succeeded, {refused} refused")
                if operations >= THOROUGH and not tally.failed and "0" in (succeeded, refused):
                    tally.fail(name, "the run did not try both outcomes")
            case other:
                raise host.Failure(f"unexpected output: {other}")
    if not tally.failed and tally.passed < operations:
        tally.fail("differential", f"only {tally.passed} of {operations} operations ran")


def main() -> int:
    parser = argparse.ArgumentParser(prog="e2e/differential/run", description=__doc__)
    parser.add_argument("--operations", type=int, default=100_000, help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=1, help="of the first round; the next adds 1")
    parser.add_argument(
        "--without", action="append", default=[], choices=FAMILIES, help="leave a family out"
    )
    options = parser.parse_args()
    families = [family for family in FAMILIES if family not in options.without]

    classes = hadoop.compile_java("differential", HERE / "java")
    tally = Tally()
    with host.scratch() as scratch:
        shape = Shape(workers=1)
        apache = Apache(
            scratch / "apache", shape, yarn=False, sync_on_close=False, settings=SETTINGS
        )
        # Like Apache beside it, it believes names and lets a stream outlive its permission.
        howdah = Howdah(scratch / "howdah", shape, auth="simple", settings=SETTINGS)
        arguments = [apache.conf_dir, howdah.conf_dir, options.seed, options.operations, *families]
        # The program reads both configurations itself, so neither is on its class path.
        command = hadoop.java(HERE / "java", "Differential", *arguments, classes=classes)
        try:
            with apache, howdah, howdah.background(command) as java:
                judge(java.output, options.operations, tally)
                java.finish()
        except host.Failure as failure:
            tally.fail("differential", str(failure))
    return tally.finish()


if __name__ == "__main__":
    host.main(main)
