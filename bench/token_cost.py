"""Times the rows of `bench/run` with tokens and with `--auth simple`, and prints the cost."""

import argparse
import math
import time
from collections import defaultdict
from collections.abc import Sequence
from statistics import median

from bench import report
from bench.compare import PAGE, compile_java
from bench.testbed import hadoop, host, wordcount
from bench.testbed.cluster import Shape
from bench.testbed.howdah import Howdah
from bench.workloads import HOURS, WORKLOADS, Row, Sample, Session, Workload

LIMIT = 0.05
FEWEST_PAIRS = 6
HEADER = ["Work", "Pairs", "Time with tokens", "95% interval", "Server CPU with tokens"]

# One round with tokens, and the round without that ran next to it.
Pair = tuple[Sample, Sample]


def measure(
    workload: Workload, secure: Session, simple: Session, seconds: float
) -> dict[Row, list[Pair]]:
    for _ in range(workload.warm_up_rounds):
        for session in (secure, simple):
            list(workload.round(session))
    pairs = defaultdict(list)
    deadline, count = time.monotonic() + seconds, 0
    while count < FEWEST_PAIRS or count % 2 or time.monotonic() < deadline:
        # Each goes first as often as the other, since a round leaves work for the next.
        order = -1 if count % 2 else 1
        rounds = [list(workload.round(session)) for session in (secure, simple)[::order]]
        with_tokens, without = rounds[::order]
        for row, first, second in zip(workload.rows, with_tokens, without, strict=True):
            pairs[row].append((first, second))
        count += 1
    return pairs


def costs(pairs: Sequence[Pair]) -> list[float]:
    return sorted(secure.seconds / simple.seconds - 1 for secure, simple in pairs)


def cells(row: Row, pairs: Sequence[Pair]) -> list[str]:
    ranked = costs(pairs)
    # The sign test's interval for a median, which assumes nothing of the noise.
    outside = max(0, math.floor(len(ranked) / 2 - 0.98 * math.sqrt(len(ranked))))
    secure_cpu, simple_cpu = (
        sum(pair[side].server_cpu_seconds for pair in pairs) for side in (0, 1)
    )
    return [
        row.name,
        str(len(pairs)),
        f"{median(ranked):+.1%}",
        f"{ranked[outside]:+.0%} to {ranked[-1 - outside]:+.0%}",
        f"{secure_cpu / simple_cpu - 1:+.0%}" if simple_cpu else "",
    ]


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/tokens", description=__doc__)
    parser.add_argument("words", nargs="*", metavar="WORDS", help="only rows with this in the name")
    parser.add_argument("--seconds", type=float, default=30, help="for each group of rows")
    parser.add_argument("--publish", action="store_true", help=f"also update docs/{PAGE.name}")
    options = parser.parse_args()
    if options.publish and options.words:
        parser.error("--publish needs a whole run")
    workloads = [
        workload
        for workload in WORKLOADS
        if any(words in row.name for row in workload.rows for words in options.words or [""])
    ]
    if not workloads:
        parser.error("no row has that in its name")

    classes = compile_java()
    results: dict[Row, list[Pair]] = {}
    with (
        host.scratch() as scratch,
        Howdah(scratch / "secure", Shape()) as secure,
        Howdah(scratch / "simple", Shape(), auth="simple") as simple,
    ):
        machine = report.machine(scratch)
        for cluster in (secure, simple):
            cluster.shell("-put", wordcount.text(), wordcount.INPUT)
        # One JVM calls both clusters, since two differ by more than is being measured.
        driver = hadoop.java(secure.conf_dir, "Driver", classes=classes, options=["-Xms1g"])
        with secure.background(driver, timeout=HOURS) as running:
            sessions = [Session(cluster, running, scratch) for cluster in (secure, simple)]
            for workload in workloads:
                host.say(f"{workload.rows[0].name} ...")
                results |= measure(workload, sessions[0], sessions[1], options.seconds)

    table = report.table(HEADER, [cells(row, pairs) for row, pairs in results.items()])
    text = f"Measured on {machine}.\n\n{table}"
    print(text, end="")
    if options.publish:
        report.publish(PAGE, "tokens", text)
    over = [row.name for row, pairs in results.items() if median(costs(pairs)) >= LIMIT]
    host.expect(not over, f"tokens cost {LIMIT:.0%} or more in: {'; '.join(over)}")
    return 0


if __name__ == "__main__":
    host.main(main)
