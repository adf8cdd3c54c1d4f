"""Times a stock Java client's stalls under faults, on Howdah and on Apache Hadoop 3.5.0 with HA.

The exit status is 1 if the client saw an error or lost a byte.
"""

import argparse
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from bench import report
from bench.report import APACHE, HOWDAH
from bench.stalls import table
from bench.stalls.driver import Driver, Report
from bench.stalls.faults import FAULTS, trial
from bench.stalls.subjects import HowdahSubject
from bench.testbed import hadoop, host, howdah, network
from bench.testbed.apache_ha import ApacheHa
from bench.testbed.cluster import Shape

PAGE = host.ROOT / "docs/failover.md"
SYSTEMS = {"howdah": HOWDAH, "apache": APACHE}
# One more DataNode than a pipeline has, so that a writer's recovery includes a copy to the spare.
SHAPE = Shape(workers=4)
WARM_UP_SECONDS = 5
LONGEST_RUN_SECONDS = 6 * 3600


@contextmanager
def cluster_folder(logs: Path | None) -> Iterator[Path]:
    with host.scratch() as scratch:
        try:
            yield scratch
        finally:
            if logs:
                for log in scratch.glob("*.log"):
                    shutil.copy(log, logs)


def run_system(
    system: str,
    counts: Mapping[str, int],
    lan: network.Network,
    classes: Sequence[Path],
    logs: Path | None,
) -> table.Outcome:
    host.say(f"{system}: starting")
    started = time.monotonic()
    kind = HowdahSubject if system == HOWDAH else ApacheHa
    trials: dict[str, list[Report]] = {name: [] for name in counts}
    with cluster_folder(logs) as folder, kind(folder, SHAPE, lan) as cluster:
        command = hadoop.java(cluster.conf_dir, "FailoverDriver", classes=classes)
        with cluster.background(command, timeout=LONGEST_RUN_SECONDS) as process:
            driver = Driver(process)
            driver.await_recovery()
            time.sleep(WARM_UP_SECONDS)
            for name, count in counts.items():
                for _ in range(count):
                    trials[name].append(stalls := trial(FAULTS[name], cluster, driver))
                    each = ", ".join(f"{of} {stall.seconds:.2f}" for of, stall in stalls.items())
                    host.say(f"{system}, {time.monotonic() - started:.0f} s in, {name}: {each}")
            return table.Outcome(trials, driver.finish(folder / f"client-of-{system.lower()}.log"))


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/failover", description=__doc__)
    parser.add_argument("faults", nargs="*", metavar="FAULT", help=f"only: {', '.join(FAULTS)}")
    parser.add_argument("--system", choices=SYSTEMS, help="only this one")
    parser.add_argument("--trials", type=int, metavar="N", help="of each fault")
    parser.add_argument("--logs", type=Path, metavar="FOLDER", help="keep the logs there")
    parser.add_argument("--publish", action="store_true", help=f"also update docs/{PAGE.name}")
    options = parser.parse_args()
    if unknown := [name for name in options.faults if name not in FAULTS]:
        parser.error(f"no fault is named {unknown[0]}; the faults are {', '.join(FAULTS)}")
    if options.trials is not None and options.trials < 1:
        parser.error("--trials must be positive")
    if options.logs and not options.logs.is_dir():
        parser.error(f"{options.logs} is not a folder")
    if options.publish and (options.faults or options.trials or options.system):
        parser.error("--publish needs a whole run")
    return options


def main() -> int:
    options = parse_options()
    faults = [name for name in FAULTS if name in (options.faults or FAULTS)]

    # Everything is installed before this process leaves the network.
    classes = hadoop.compile_java("failover", Path(__file__).parent / "java")
    howdah.binary()
    with host.scratch() as scratch:
        machine = report.machine(scratch)
    lan = network.enter()

    outcomes = {}
    for system in [SYSTEMS[options.system]] if options.system else SYSTEMS.values():
        counts = {name: options.trials or FAULTS[name].trials[system] for name in faults}
        try:
            outcomes[system] = run_system(system, counts, lan, classes, options.logs)
        except host.Failure:
            if outcomes:
                print(table.render(faults, outcomes), end="")
            raise
    text = f"Measured on {machine}.\n\n{table.render(faults, outcomes)}"
    print(text, end="")
    if options.publish:
        report.publish(PAGE, "stalls", text)
    return 0 if all(outcome.is_clean() for outcome in outcomes.values()) else 1


if __name__ == "__main__":
    host.main(main)
