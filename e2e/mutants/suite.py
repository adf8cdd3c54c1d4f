"""Takes one safeguard at a time out of a copy of the code. The simulation must notice each."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from bench.testbed import host
from bench.testbed.host import expect
from bench.testbed.suite import run_cases, step

MAX_SEEDS = 1000
SOURCES = ["cli", "e2e/simulation", "examples/rust-job", "libs", "operator", "services"]
WRITE_FRAME = "self.file.write_at(&bytes, self.written_bytes)?"
NAMENODE, DATANODE = "services/namenode/src", "services/datanode/src"


@dataclass(frozen=True)
class Cut:
    """`safeguard` is code that occurs once in `file`. The mutant has `stand_in`."""

    file: str
    safeguard: str
    stand_in: str


@dataclass(frozen=True)
class Mutant:
    cuts: list[Cut]
    symptom: str


MUTANTS = {
    "block-sync": Mutant(
        [
            Cut(
                f"{DATANODE}/store/replica_file.rs",
                "self.file.sync_data().map_err(Error::SyncFailed)",
                "Ok(())",
            )
        ],
        symptom="lost data",
    ),
    "log-sync": Mutant(
        [
            Cut(
                f"{NAMENODE}/consensus/segments.rs",
                f"{WRITE_FRAME};\n        self.file.sync_data().map_err(final_error)?",
                WRITE_FRAME,
            )
        ],
        symptom="wrong listing|wrong answer|lost data",
    ),
    "retry-cache": Mutant(
        [Cut(f"{NAMENODE}/namespace/replies.rs", "self.tree().get(&call.key(epoch))?", "None")],
        symptom="wrong answer",
    ),
    "read-leadership-check": Mutant(
        [
            Cut(
                f"{NAMENODE}/consensus/mod.rs",
                "self.while_leading(self.proofs.share(self.prove_leadership())).await?",
                "self.while_leading(async {}).await?",
            )
        ],
        symptom="wrong listing",
    ),
    "deletion-fence": Mutant(
        [
            Cut(f"{NAMENODE}/namespace/history.rs", "!self.knows(trace)?", "false"),
            Cut(
                f"{DATANODE}/store/authority.rs",
                "may_follow(followed.map(Followed::mark), offered, authority.vetted)",
                "true",
            ),
        ],
        symptom="old metadata made",
    ),
}


@cache
def build() -> Path:
    """One program with every cut, of which $MUTANT chooses. So the code is compiled only once."""
    target, tree = host.ROOT / "target", host.ROOT / "target/mutants"
    shutil.rmtree(tree, ignore_errors=True)
    for folder in SOURCES:
        shutil.copytree(host.ROOT / folder, tree / folder, copy_function=shutil.copy)
    shutil.copy(host.ROOT / "Cargo.lock", tree)
    shutil.copy(host.ROOT / "Cargo.toml", tree)
    # Under other names, no mutated crate can be taken for the real one in the shared target folder.
    replace(
        tree / "Cargo.toml", '[workspace.package]\nversion = "', '[workspace.package]\nversion = "9'
    )
    replace(tree / "e2e/simulation/Cargo.toml", 'name = "simulation"', 'name = "mutants"')
    for name, mutant in MUTANTS.items():
        for cut in mutant.cuts:
            is_chosen = f'std::env::var("MUTANT").as_deref() == Ok("{name}")'
            either = f"(if {is_chosen} {{ {cut.stand_in} }} else {{ {cut.safeguard} }})"
            replace(tree / cut.file, cut.safeguard, either)
    step("building")
    options: host.Command = [
        "--profile",
        "simulation",
        "--package",
        "howdah-simulation",
        "--target-dir",
        target,
    ]
    host.run(["cargo", "build", "--manifest-path", tree / "Cargo.toml", *options], timeout=3600)
    return target / "simulation/mutants"


def replace(file: Path, old: str, new: str) -> None:
    text = file.read_text()
    expect(text.count(old) == 1, f"{file} has `{old}` {text.count(old)} times, and not once")
    file.write_text(text.replace(old, new))


def simulate(mutant: str, first: int, count: int) -> subprocess.CompletedProcess[str]:
    command = host.words([build(), "seeds", count, "--first", first])
    environment = {**os.environ, "MUTANT": mutant}
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def is_caught(name: str) -> None:
    """Some seed must show the harm that the safeguard prevents, and pass with the safeguard."""
    first = 0
    while first < MAX_SEEDS:
        printed = simulate(name, first, MAX_SEEDS - first).stdout
        failures = sorted(
            (int(seed), why) for seed, why in re.findall(r"seed (\d+) FAILED (.*)", printed)
        )
        for seed, why in failures:
            if re.search(MUTANTS[name].symptom, why):
                step(f"seed {seed} {why}")
                expect(simulate("none", seed, 1).returncode == 0, "that seed fails unmutated too")
                return
        first = failures[-1][0] + 1 if failures else MAX_SEEDS
    raise host.Failure(f"none of {MAX_SEEDS} seeds showed: {MUTANTS[name].symptom}")


if __name__ == "__main__":
    cases = {name: partial(is_caught, name) for name in MUTANTS}
    host.main(lambda: run_cases("e2e/mutants/run", __doc__, cases))
