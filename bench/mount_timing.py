"""Times ordinary tools on `howdah mount` beside `howdah dfs` doing the same."""

import argparse
import filecmp
import os
import time
from statistics import median

from bench import report
from bench.compare import PAGE
from bench.many_files import write_tree
from bench.testbed import host
from bench.testbed.cluster import Shape
from bench.testbed.howdah import Howdah, binary
from bench.testbed.mount import mounted

LARGE_MIB = 1024
SMALL_FILES = 1000
ROUNDS = 5
READ_GOAL = 0.7

# Each row's script for the mount at $M, and for the shell $H. $S holds the originals.
ROWS = {
    "Write 1 GiB": ('cp "$S/large" "$M/large"', '"$H" dfs -put -f "$S/large" /large'),
    "Read 1 GiB": ('cat "$M/large" >/dev/null', '"$H" dfs -cat /large >/dev/null'),
    "Read 1 GiB into a pipe": ('cat "$M/large" | wc -c', '"$H" dfs -cat /large | wc -c'),
    "Copy in 1,000 files of 4 KiB": ('cp -r "$S/tree" "$M/m$N"', '"$H" dfs -put "$S/tree" "/s$N"'),
    "Read those files": ('cat "$M"/m0/*/* | wc -c', "\"$H\" dfs -cat '/m0/*/*' | wc -c"),
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/mount", description=__doc__)
    parser.add_argument("--publish", action="store_true", help=f"also update docs/{PAGE.name}")
    options = parser.parse_args()
    lines, shares = [], {}
    with (
        host.scratch() as scratch,
        Howdah(scratch / "cluster", Shape()) as cluster,
        mounted(cluster) as mount,
    ):
        machine = report.machine(scratch)
        with (scratch / "large").open("wb") as large:
            large.writelines(os.urandom(1 << 20) for _ in range(LARGE_MIB))
        names = write_tree(scratch / "tree", SMALL_FILES)

        def seconds(script: str, number: int) -> float:
            places = [f"S={scratch}", f"M={mount}", f"H={binary()}", f"N={number}"]
            os.sync()
            started = time.monotonic()
            cluster.run(["env", *places, "bash", "-eo", "pipefail", "-c", script])
            return time.monotonic() - started

        for name, scripts in ROWS.items():
            host.say(f"{name} ...")
            # The mount goes last, so that it is its copy that is verified.
            rounds = [[seconds(script, n) for script in scripts[::-1]] for n in range(ROUNDS)]
            shell, ours = map(median, zip(*rounds, strict=True))
            shares[name] = shell / ours
            lines.append([name, report.number(ours), report.number(shell), f"{shares[name]:.0%}"])
        host.expect(filecmp.cmp(scratch / "large", mount / "large", shallow=False), "other bytes")
        same, _, _ = filecmp.cmpfiles(scratch / "tree", mount / "m0", names, shallow=False)
        host.expect(len(same) == SMALL_FILES, "a small file has other bytes")

    table = report.table(["Work", "Mount, s", "`howdah dfs`, s", "Share of its speed"], lines)
    text = f"Measured on {machine}.\n\n{table}"
    print(text, end="")
    if options.publish:
        report.publish(PAGE, "mount", text)
    host.expect(
        shares["Read 1 GiB"] >= READ_GOAL, f"reads are under {READ_GOAL:.0%} of the shell's"
    )
    return 0


if __name__ == "__main__":
    host.main(main)
