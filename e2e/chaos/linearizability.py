"""Judges the namespace history with Porcupine, and shows that it can say no."""

import json
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from bench.testbed import host
from bench.testbed.host import Failure, expect
from bench.testbed.suite import step

from .names import READS, WRITES, Call

PORCUPINE_VERSION = "v1.3.1"
LEAST_SUCCESSES = 20


def install() -> Path:
    sources = sorted((Path(__file__).parent / "checker").glob("*.go"))

    def build(folder: Path) -> None:
        host.require("go", "golang-go")
        host.say("installing Porcupine")
        for source in sources:
            shutil.copy(source, folder)
        porcupine = f"github.com/anishathalye/porcupine@{PORCUPINE_VERSION}"
        for command in (["mod", "init", "checker"], ["get", porcupine], ["build", "-mod=mod"]):
            host.run(["go", "-C", folder, *command])

    return host.cached(f"chaos-checker-{PORCUPINE_VERSION}", sources, build) / "checker"


def verdicts(checker: Path, history: Iterable[Call], file: Path) -> dict[str, str]:
    with file.open("w") as lines:
        lines.writelines(json.dumps(asdict(call)) + "\n" for call in history)
    printed = host.run([checker, file], timeout=3600).stdout
    return dict(map(str.split, printed.splitlines()))


def expect_linearizable(checker: Path, history: Sequence[Call], folder: Path) -> None:
    file = folder / "history.jsonl"
    found = verdicts(checker, history, file)
    expect(found.keys() == {call.directory for call in history}, "the checker skipped a directory")
    wrong = [f"{directory} is {verdict}" for directory, verdict in found.items() if verdict != "Ok"]
    expect(not wrong, f"{', '.join(wrong)}; {file}.*.txt and .html show where")
    step(f"{len(history):,} calls in {len(found)} directories")


def expect_enough(history: Sequence[Call], clients: Iterable[str]) -> None:
    outcomes = Counter(call.outcome for call in history)
    step(", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.most_common()))
    successes = [call for call in history if call.outcome == "ok"]
    counts = Counter(key for call in successes for key in (call.verb, call.client))
    step(", ".join(f"{counts[verb]:,} {verb}" for verb in WRITES + READS))
    scarce = [key for key in (*WRITES, *READS, *clients) if counts[key] < LEAST_SUCCESSES]
    expect(not scarce, f"fewer than {LEAST_SUCCESSES} calls succeeded for {', '.join(scarce)}")
    expect(outcomes["unknown"] * 20 < len(history), "over 5% of the outcomes are unknown")
    slow = sum(call.end - call.start > 500e6 and call.outcome != "unknown" for call in history)
    step(f"{slow:,} calls were held up for over half a second and then answered")


def expect_planted_faults_found(checker: Path, history: Sequence[Call], folder: Path) -> None:
    """Adds one false listing to the end of a real directory's history."""
    calls, earlier, created = find_deleted_file(history)
    last = calls[-1]
    after = replace(last, start=last.end + 3, end=last.end + 4)
    revived = sorted([*last.result.split(), f"{created.name}={created.argument}"])
    doubled = replace(after, result=" ".join(revived))
    cases = {
        "a true listing": ([after], "Ok"),
        "a stale listing": ([replace(after, result=earlier.result)], "Illegal"),
        "a create that took effect twice": ([doubled], "Illegal"),
        "the same, with a second create to explain it": (
            [replace(created, start=last.end + 1, end=last.end + 2), doubled],
            "Ok",
        ),
    }
    folder.mkdir()
    for number, (name, (planted, wanted)) in enumerate(cases.items()):
        (verdict,) = verdicts(checker, [*calls, *planted], folder / f"{number}.jsonl").values()
        step(f"{name}: {verdict}")
        expect(verdict == wanted, f"the checker should have said {wanted}")


def find_deleted_file(history: Sequence[Call]) -> tuple[list[Call], Call, Call]:
    """A directory's calls, a listing of a file that is gone at the end, and that file's create."""
    by_directory = defaultdict(list)
    for call in history:
        by_directory[call.directory].append(call)

    def unknowns(calls: list[Call]) -> int:
        return sum(call.outcome == "unknown" for call in calls)

    # To say no, the checker must try every place for each unknown outcome.
    for calls in sorted(by_directory.values(), key=unknowns):
        if calls[-1].verb != "list":
            continue
        left = calls[-1].result.replace("=", " ").split()
        for created in calls:
            if created.verb == "create" and not {created.name, created.argument} & set(left):
                entry = f"{created.name}={created.argument}"
                if seen := [call for call in calls if entry in call.result.split()]:
                    return calls, seen[0], created
    raise Failure("the history has no deleted file to plant a fault on")
