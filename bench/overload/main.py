"""Times a normal client while every port gets oversized and stalled requests, and beside a greedy
user at the NameNode.

The exit status is 1 if a bad request is not refused, a daemon passes its memory cap or restarts, a
normal call fails, or its median latency is more than twice the usual.
"""

import argparse
import re
import resource
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median, quantiles

from bench.overload import loads, normal, ports
from bench.overload.normal import Latencies
from bench.testbed import host
from bench.testbed.cluster import Shape
from bench.testbed.howdah import Howdah

MAX_SLOWDOWN = 2
REFUSAL_SECONDS = 180
USUAL = "Usual"


class MemoryCap:
    """Fails the run when a daemon has ever been resident beyond the cap, as its pod would end."""

    def __init__(self, cluster: Howdah, cap_mib: int) -> None:
        self.pids = {daemon: cluster.pid(daemon) for daemon in ports.DAEMONS}
        self.cap_mib = cap_mib

    def check(self) -> dict[str, int]:
        """Each daemon's peak in MiB."""
        peaks = {}
        for daemon, pid in self.pids.items():
            status = Path(f"/proc/{pid}/status")
            found = status.exists() and re.search(r"VmHWM:\s*(\d+)", status.read_text())
            if not found:
                raise host.Failure(f"{daemon} has ended")
            peaks[daemon] = peak = int(found[1]) >> 10
            host.expect(peak <= self.cap_mib, f"{daemon} took {peak} MiB of {self.cap_mib}")
        return peaks

    def for_seconds(self, seconds: float) -> Callable[[], bool]:
        """Checks the cap each time that it is asked whether the time is up."""
        end = time.monotonic() + seconds

        def is_over() -> bool:
            self.check()
            return time.monotonic() > end

        return is_over


def measure(cluster: Howdah, cap: MemoryCap, copies: int, seconds: float) -> dict[str, Latencies]:
    client, token = normal.Client(cluster), cluster.token("greedy")
    client.time_calls(cap.for_seconds(2))
    results = {USUAL: client.time_calls(cap.for_seconds(seconds))}

    targets = ports.find(cluster)
    flood = loads.Flood(targets, copies, token, cluster.conf_dir / "ca.crt")
    total, is_late = len(flood.requests), cap.for_seconds(REFUSAL_SECONDS)
    host.say(f"sending {total} bad requests to {len(targets)} ports")
    started = time.monotonic()
    with loads.running(flood.run):
        client.time_calls(lambda: is_late() or flood.begun.read() == total)
        results["Bad requests"] = client.time_calls(
            lambda: is_late() or flood.refused.read() == total
        )
    left = total - flood.refused.read()
    host.expect(left == 0, f"{left} bad requests were still open after {REFUSAL_SECONDS} s")
    host.say(f"the last was refused {time.monotonic() - started:.0f} s after the first began")

    greed = loads.Greed(client.namenode, token)
    with loads.running(greed.run):
        host.wait_until("the greedy user is served", lambda: greed.reply_bytes.read() > 0)
        client.time_calls(cap.for_seconds(3))
        results["A greedy user"] = client.time_calls(cap.for_seconds(seconds))
    host.say(f"the greedy user got {greed.reply_bytes.read() >> 20} MiB of replies")
    return results


def report(results: dict[str, Latencies]) -> bool:
    """Prints the table, and tells whether every median is within bounds."""
    print("| Median (and 99th percentile), ms |", " | ".join(results), "|")
    print("|---" * (len(results) + 1) + "|")
    worst = 0.0
    for call, usual in results[USUAL].items():
        cells = []
        for latencies in results.values():
            samples = latencies[call]
            tail = quantiles(samples, n=100, method="inclusive")[-1]
            cells.append(f"{median(samples) * 1000:.2f} ({tail * 1000:.2f})")
            worst = max(worst, median(samples) / median(usual))
        print(f"| {call} |", " | ".join(cells), "|")
    print(f"\nThe worst median is {worst:.2f} times the usual. The limit is {MAX_SLOWDOWN}.")
    return worst <= MAX_SLOWDOWN


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/overload/run", description=__doc__)
    parser.add_argument("--copies", type=int, default=100, help="of each bad request at each port")
    parser.add_argument("--cap", type=int, default=512, help="each daemon's memory, in MiB")
    parser.add_argument("--seconds", type=float, default=15, help="of usual and of greedy load")
    arguments = parser.parse_args()
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with host.scratch() as folder, Howdah(folder, Shape(workers=1)) as cluster:
        cap = MemoryCap(cluster, arguments.cap)
        results = measure(cluster, cap, arguments.copies, arguments.seconds)
        peaks = ", ".join(f"{daemon} {peak}" for daemon, peak in cap.check().items())
    print(f"Peak memory in MiB, under a cap of {arguments.cap}: {peaks}.\n")
    return 0 if report(results) else 1


if __name__ == "__main__":
    host.main(main)
