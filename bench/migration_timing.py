"""Times `howdah distcp` beside Apache's DistCp, on one tree from Apache's HDFS to Howdah."""

import argparse
import os
from pathlib import Path
from xml.etree import ElementTree

from bench import report
from bench.compare import PAGE
from bench.testbed import hadoop, host
from bench.testbed.suite import Tally, step
from e2e.migration.move import PRESERVE, Copy, Move, prepared

GOAL = 0.5


def apache_distcp(move: Move, jar: Path, maps: int, target: str) -> Copy:
    site = ElementTree.parse(move.howdah.conf_dir / "hdfs-site.xml").iter("property")
    settings = {entry.findtext("name", ""): entry.findtext("value") for entry in site}
    # Apache's job needs Howdah's addresses, and keeps its own tuning.
    addresses = ("dfs.nameservices", "dfs.ha.", "dfs.namenode.rpc", "dfs.client.failover.")
    reach = {key: value for key, value in settings.items() if key.startswith(addresses)}
    tuning = ["-m", str(maps), "-strategy", "dynamic", "-numListstatusThreads", "40"]
    no_limit = ["-bandwidth", "100000"]
    command = hadoop.java(
        move.apache.conf_dir,
        "org.apache.hadoop.tools.DistCp",
        *hadoop.definitions(reach),
        *(*tuning, *no_limit, PRESERVE, move.source, move.howdah.setting("fs.defaultFS") + target),
        classes=[jar],
    )
    token = f"{hadoop.TOKEN_FILE}={move.howdah.token_file()}"
    copy = move.timed(move.apache, ["env", token, *command])
    files = int(move.howdah.shell("-count", target).split()[1])
    host.expect(files == move.files, f"Apache's DistCp left {files} files")
    return copy


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/migration", description=__doc__)
    parser.add_argument("--files", type=int, default=100_000)
    parser.add_argument("--bytes", type=int, default=5_000_000_000)
    parser.add_argument("--apache-maps", type=int, default=3 * len(os.sched_getaffinity(0)))
    parser.add_argument("--publish", action="store_true", help=f"also update docs/{PAGE.name}")
    options = parser.parse_args()
    jar = hadoop.artifact("hadoop-distcp", "")
    rows: list[list[str]] = []
    tally = Tally()

    def note(work: str, copy: Copy) -> float:
        step(f"{work}: {copy.seconds:.1f} s")
        rows.append([work, report.number(copy.seconds)])
        os.sync()
        return copy.seconds

    def crash() -> None:
        note("The second run, after a crash a third of the way in", move.through_a_crash("/tree"))

    def update() -> None:
        note("`-update` that compares every checksum and copies nothing", move.update("/tree"))

    def s3() -> None:
        there, back = move.to_s3_and_back("/tree", "/back")
        note("To SeaweedFS", there)
        note("Back from SeaweedFS", back)

    with prepared(options.files, options.bytes, yarn=True) as move:
        machine = report.machine(move.howdah.folder)
        os.sync()
        ours = note("`howdah distcp` from Apache's HDFS", move.to_howdah("/ours"))
        theirs = note(
            f"Apache's DistCp {hadoop.VERSION}, the same, with {options.apache_maps} maps",
            apache_distcp(move, jar, options.apache_maps, "/theirs"),
        )
        # A late failure must not cost the figures that took so long.
        try:
            # Only now, so that neither is timed while the other's blocks are deleted.
            move.discard("/ours")
            move.discard("/theirs")
            for case in (crash, update, s3):
                tally.run(case.__name__, case)
        finally:
            size = f"{options.files:,} files and {options.bytes / 1e9:g} GB"
            text = (
                f"Measured on {machine}, with {size}.\n\n"
                f"{report.table(['Work', 'Seconds'], rows)}\n"
                f"Howdah takes {ours / theirs:.0%} of Apache's time."
                f" The goal is at most {GOAL:.0%}.\n"
            )
            print(text, end="", flush=True)
            if options.publish:
                report.publish(PAGE, "migration", text)
        if tally.failed:
            move.howdah.show_logs()

    host.expect(not tally.failed, f"{tally.failed} of the later steps failed")
    host.expect(ours / theirs <= GOAL, f"the copy takes over {GOAL:.0%} of Apache's time")
    return 0


if __name__ == "__main__":
    host.main(main)
