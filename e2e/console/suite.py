"""Does each task of the web console in headless Chromium.

--screenshots FOLDER saves each page in light and dark.
--entries N sets the size of the large folder, which is otherwise a million.
"""

import argparse
import os
import shutil
import sys
from functools import partial
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from bench.testbed import host
from bench.testbed.cluster import Shape
from bench.testbed.howdah import Howdah
from bench.testbed.suite import run_cases

from . import cluster, files, jobs
from .stage import PATIENCE_MS, Stage


def main() -> int:
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("--screenshots", type=Path)
    parser.add_argument("--entries", type=int, default=1_000_000)
    options, sys.argv[1:] = parser.parse_known_args()
    if options.screenshots:
        options.screenshots.mkdir(parents=True, exist_ok=True)
    expect.set_options(timeout=PATIENCE_MS)
    with (
        host.scratch() as scratch,
        Howdah(scratch / "cluster", Shape(racks=3), ha=True, settings=cluster.SETTINGS) as howdah,
        sync_playwright() as playwright,
        playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            # In an ASCII locale it gives up the names of files.
            env={**os.environ, "LC_ALL": "C.UTF-8"},
            # Debian's build would otherwise look for updates and services by itself.
            args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"],
        ) as browser,
    ):
        stage = Stage(howdah, browser, scratch, options.screenshots, options.entries)
        cases = {
            f"{group.__name__.rpartition('.')[2]}.{case.__name__}": partial(case, stage)
            for group in (files, jobs, cluster)
            for case in group.CASES
        }
        return run_cases("e2e/console/run", __doc__, cases)


if __name__ == "__main__":
    host.main(main)
