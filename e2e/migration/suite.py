"""`howdah distcp` moves a tree from Apache's HDFS intact, outlives a crash, and goes through S3."""

import argparse

from bench.testbed import host
from bench.testbed.suite import Tally
from e2e.migration.move import prepared


def main() -> int:
    parser = argparse.ArgumentParser(prog="e2e/migration/run", description=__doc__)
    parser.add_argument("--files", type=int, default=400)
    parser.add_argument("--bytes", type=int, default=100_000_000)
    options = parser.parse_args()
    tally = Tally()
    with prepared(options.files, options.bytes, yarn=False) as move:
        tally.run("from-apache", lambda: move.to_howdah("/copy"))
        tally.run("update", lambda: move.update("/copy"))
        tally.run("crash", lambda: move.through_a_crash("/resumed"))
        tally.run("s3", lambda: move.to_s3_and_back("/copy", "/back"))
    return tally.finish()


if __name__ == "__main__":
    host.main(main)
