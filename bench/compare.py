"""Runs the same work on Howdah and on Apache Hadoop 3.5.0 in turn, and prints a Markdown table."""

import argparse
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from bench import large_tree, limits, report
from bench.many_files import many_files
from bench.report import APACHE, APACHE_NO_SYNC, HOWDAH
from bench.testbed import hadoop, host, howdah, wordcount
from bench.testbed.apache import Apache
from bench.testbed.cluster import Cluster, Shape
from bench.workloads import HOURS, WORKLOADS, Row, Sample, Session, Workload

PAGE = host.ROOT / "docs/performance.md"
SYSTEMS = {"howdah": HOWDAH, "apache": APACHE, "apache-no-sync": APACHE_NO_SYNC}


def new_cluster(system: str, folder: Path, *, yarn: bool, auth: str = "token") -> Cluster:
    if system == HOWDAH:
        return howdah.Howdah(folder, Shape(), auth=auth)
    return Apache(folder, Shape(), yarn=yarn, sync_on_close=system == APACHE)


def run_on_new_cluster(
    system: str, workloads: Sequence[Workload], driver_classes: Sequence[Path]
) -> dict[Row, list[Sample]]:
    samples = defaultdict(list)
    yarn = any(workload.needs_yarn for workload in workloads)
    host.say(f"{system}: starting")
    with host.scratch() as scratch, new_cluster(system, scratch / "cluster", yarn=yarn) as cluster:
        if yarn:
            cluster.shell("-put", wordcount.text(), wordcount.INPUT)
        driver = hadoop.java(cluster.conf_dir, "Driver", classes=driver_classes, options=["-Xms1g"])
        with cluster.background(driver, timeout=HOURS) as running:
            session = Session(cluster, running, scratch)
            for workload in workloads:
                started = time.monotonic()
                for _ in range(workload.warm_up_rounds):
                    list(workload.round(session))
                for _ in range(workload.rounds):
                    for row, sample in zip(workload.rows, workload.round(session), strict=True):
                        samples[row].append(sample)
                elapsed = time.monotonic() - started
                host.say(f"{system}: {workload.rows[0].name} ... ({elapsed:.0f} s)")
    return samples


def run_system(
    system: str, workloads: Sequence[Workload], driver_classes: Sequence[Path]
) -> dict[Row, list[Sample]]:
    if system == APACHE_NO_SYNC:
        workloads = [w for w in workloads if any(row.syncs_blocks for row in w.rows)]
    samples: dict[Row, list[Sample]] = {}
    # Jobs get a cluster of their own, so that Apache's HDFS shares no core with an idle YARN.
    for yarn in (False, True):
        if group := [workload for workload in workloads if workload.needs_yarn == yarn]:
            samples |= run_on_new_cluster(system, group, driver_classes)
    return {
        row: got for row, got in samples.items() if row.syncs_blocks or system != APACHE_NO_SYNC
    }


def compile_java() -> list[Path]:
    return hadoop.compile_java("bench", Path(__file__).parent / "java")


def compare_rows(rows: Sequence[Row], offered: Sequence[Workload], systems: Sequence[str]) -> str:
    workloads = [workload for workload in offered if set(workload.rows) & set(rows)]
    # Everything is installed first: Apache's YARN takes this process off the network.
    driver_classes = compile_java()
    if HOWDAH in systems:
        howdah.binary()
    if any(workload.needs_yarn for workload in workloads):
        wordcount.text()

    with host.scratch() as scratch:
        machine = report.machine(scratch)
        limits_table = report.table(["Limit", "Measured"], limits.measure(scratch).items())
    results = {system: run_system(system, workloads, driver_classes) for system in systems}
    return f"Measured on {machine}.\n\n{report.results_table(rows, results)}\n{limits_table}"


def compare_large_tree(entries: int, systems: Sequence[str]) -> str:
    classes = compile_java()
    lines: list[list[str]] = []
    for system in systems:
        host.say(f"{system}: starting")
        # Its client goes by two names that it only claims.
        with (
            host.scratch() as scratch,
            new_cluster(system, scratch / "up", yarn=False, auth="simple") as cluster,
        ):
            machine = report.machine(scratch)
            lines += large_tree.measure(system, cluster, classes, entries)
    table = report.table(large_tree.HEADER, lines)
    return f"Measured with {entries:,} entries on {machine}.\n\n{table}"


def argument_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="bench/run",
        description=__doc__,
        epilog=f"The rows are: {'; '.join(row.name for w in WORKLOADS for row in w.rows)}.",
    )
    parser.add_argument("words", nargs="*", metavar="WORDS", help="only rows with this in the name")
    parser.add_argument("--system", action="append", choices=SYSTEMS, help="only this; repeatable")
    parser.add_argument("--publish", action="store_true", help=f"also update docs/{PAGE.name}")
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument(
        "--many-files",
        type=int,
        metavar="N",
        help="in place of the usual rows, copy and list N files of 4 KiB, once",
    )
    instead.add_argument(
        "--large-tree",
        type=int,
        metavar="N",
        help="in place of the usual rows, time another client while N entries are renamed and"
        " deleted; on Howdah alone unless --system says otherwise",
    )
    return parser


def main() -> int:
    parser = argument_parser()
    options = parser.parse_args()
    chosen = [SYSTEMS[name] for name in options.system or []]

    if options.large_tree is not None:
        if options.large_tree < 1 or options.large_tree % large_tree.ENTRIES_PER_FOLDER:
            parser.error(f"--large-tree takes a multiple of {large_tree.ENTRIES_PER_FOLDER}")
        if options.words:
            parser.error("--large-tree has no rows to choose from")
        if options.publish and chosen and HOWDAH not in chosen:
            parser.error("--publish needs a run on Howdah")
        section, text = "large tree", compare_large_tree(options.large_tree, chosen or [HOWDAH])
    else:
        if options.many_files is not None and options.many_files < 1:
            parser.error("--many-files must be positive")
        if options.publish and (options.words or chosen):
            parser.error("--publish needs a whole run")
        offered = [many_files(options.many_files)] if options.many_files else WORKLOADS
        rows = [row for workload in offered for row in workload.rows]
        for words in options.words:
            if not any(words in row.name for row in rows):
                parser.error(f"no row has '{words}' in its name; --help lists them")
        rows = [row for row in rows if any(words in row.name for words in options.words or [""])]
        systems = [HOWDAH, APACHE] if options.many_files else list(SYSTEMS.values())
        section = "many files" if options.many_files else "results"
        text = compare_rows(rows, offered, chosen or systems)

    print(text, end="")
    if options.publish:
        report.publish(PAGE, section, text)
    return 0


if __name__ == "__main__":
    host.main(main)
