"""From trials to Markdown."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import median

from bench import report
from bench.report import APACHE, HOWDAH
from bench.stalls.driver import Audit, Report
from bench.stalls.faults import FAULTS

MIX = ("names", "new-files", "reads", "log", "tail")
# What a row is called, and the activities whose longest stall it shows.
NAMENODE_ROWS = {"": MIX}
DATANODE_ROWS = {
    ": its reader": ("reader",),
    ": writer, last of three": ("writer-3",),
    ": writer, second of three": ("writer-2",),
    ": writer, first of three": ("writer-1",),
    ": the mix, any place": MIX,
}


@dataclass(frozen=True)
class Outcome:
    # The report of each trial, by fault.
    trials: Mapping[str, Sequence[Report]]
    audit: Audit

    def is_clean(self) -> bool:
        return not (self.audit.errors or self.audit.damaged_files)


def percentile_95(values: Sequence[float]) -> float:
    """By nearest rank, so that it is the maximum of fewer than 20 values."""
    return sorted(values)[math.ceil(0.95 * len(values)) - 1]


def stalls(trials: Sequence[Report], activities: Sequence[str]) -> list[float]:
    return [max(trial[name].seconds for name in activities) for trial in trials]


def cells(trials: Sequence[Report], activities: Sequence[str]) -> list[str]:
    if not trials:
        return [""] * 5
    seconds = stalls(trials, activities)
    figures = (f"{summary(seconds):.2f}" for summary in (median, percentile_95, max))
    errors = sum(trial[name].errors for trial in trials for name in activities)
    return [str(len(trials)), *figures, str(errors)]


def lines(faults: Sequence[str], outcomes: Mapping[str, Outcome]) -> Iterator[list[str]]:
    for name in faults:
        fault = FAULTS[name]
        ours, theirs = (outcomes[s].trials[name] if s in outcomes else [] for s in (HOWDAH, APACHE))
        for suffix, activities in (DATANODE_ROWS if fault.hits_datanode else NAMENODE_ROWS).items():
            missed = ours and percentile_95(stalls(ours, activities)) >= fault.goal_seconds
            goal = f"{fault.goal_seconds:g}{', missed' if missed else ''}"
            yield [fault.title + suffix, goal, *cells(ours, activities), *cells(theirs, activities)]


def render(faults: Sequence[str], outcomes: Mapping[str, Outcome]) -> str:
    figures = ["Median", "p95", "Max", "Errors"]
    header = [
        "Stall in seconds",
        "Goal",
        f"{HOWDAH} trials",
        *figures,
        f"{APACHE} trials",
        *figures,
    ]
    audits = (
        f"- {system}: client errors {outcome.audit.errors}; files read back"
        f" {outcome.audit.files:,} ({outcome.audit.size >> 20:,} MiB),"
        f" with a lost or wrong byte {outcome.audit.damaged_files}.\n"
        for system, outcome in outcomes.items()
    )
    return f"{report.table(header, lines(faults, outcomes))}\n{''.join(audits)}"
