"""What must hold once every fault is undone."""

import re

from bench.testbed import host
from bench.testbed.host import Failure, expect
from bench.testbed.suite import step

from .blocks import unrepaired
from .clients import Java, Refused
from .files import ACTIONS, Files
from .names import Names
from .stage import PATIENCE_SECONDS, Stage, eventually, within


def expect_daemons_back(stage: Stage) -> None:
    eventually("all three voters are back", stage.voters_are_back, pause=1)

    def all_in_service() -> bool:
        reports = map(stage.datanode_report, stage.cluster.datanodes)
        return all("Status : Normal" in report for report in reports)

    eventually("all DataNodes are in service", all_in_service, pause=1)
    step(f"{stage.active().name} is active")


def list_every_directory(names: Names, java: Java) -> None:
    """Ends each directory's history with a listing, which must show all that was acknowledged."""
    for directory in names.directories:
        outcome = names.record(java, directory, "list")
        expect(outcome == "ok", f"listing {directory} ended as {outcome}")


def close_open_files(stage: Stage, java: Java) -> None:
    listing = stage.cluster.run(stage.cluster.tool("dfsadmin", "-listOpenFiles")).stdout
    paths = [line.split()[-1] for line in listing.splitlines()[1:]]
    for path in paths:
        try:
            java.recover(path)
        except Refused as refusal:
            raise Failure(f"cannot close {path}: {refusal}") from None
    step(f"recovered the leases of {len(paths)} files")


def expect_reads_right(files: Files) -> None:
    step(", ".join(f"{files.succeeded[action]:,} {action}" for action in ACTIONS))
    step(f"failed: {', '.join(f'{n} {action}' for action, n in files.failed.items()) or 'none'}")
    expect(not files.wrong_reads, "\n".join(files.wrong_reads[:10]))
    for action in ACTIONS:
        is_enough = files.succeeded[action] > files.failed[action]
        expect(is_enough, f"{action} did not succeed more often than it failed")


def expect_read_back(stage: Stage, files: Files, java: Java) -> None:
    with host.scratch() as scratch:
        stage.cluster.shell("-get", "/data", scratch)
        copies = {
            f"/{path.relative_to(scratch)}": path.read_bytes() for path in scratch.glob("*/*/*")
        }
    problems = []
    for file in files.all:
        by_native = copies.get(file.path)
        try:
            by_java = java.read(file.path)
        except Refused as refusal:
            expect(refusal.outcome == "missing", f"Java cannot read {file.path}: {refusal}")
            by_java = None
        disagreement = "differs between the two clients" if by_java != by_native else None
        if problem := file.promise.broken_by(by_java) or disagreement:
            problems.append(f"{file.path} {problem}")
    expect(not problems, "\n".join(problems[:10]))
    kept = [file.promise.acknowledged for file in files.all if file.promise.must_exist]
    deleted = sum(not file.promise.may_exist for file in files.all)
    step(f"{sum(kept):,} bytes in {len(kept):,} files; {deleted} deleted files stay deleted")


def expect_healthy(stage: Stage) -> None:
    def fsck() -> str:
        return stage.cluster.run(stage.cluster.tool("fsck", "/")).stdout

    def is_healthy(report: str) -> bool:
        counts = ["Under-replicated", "Mis-replicated", "Missing", "Corrupt"]
        all_zero = all(re.search(rf"{count} blocks:\s+0\b", report) for count in counts)
        return all_zero and "is HEALTHY" in report

    within(PATIENCE_SECONDS, lambda: is_healthy(fsck()), pause=1)
    report = fsck()
    expect(is_healthy(report), host.tail(report, lines=50))
    for line in re.findall(r"(?:Total blocks|WARNING).*", report):
        step(" ".join(line.split()))


def expect_repaired(stage: Stage) -> None:
    blocks = stage.damaged_blocks
    within(PATIENCE_SECONDS, lambda: not unrepaired(stage, blocks), pause=1)
    left = unrepaired(stage, blocks)
    expect(not left, f"these blocks are not whole on three racks: {left}")
    step(f"{len(blocks)} damaged blocks have their old bytes on three racks")


def expect_no_crash(stage: Stage) -> None:
    panics = [
        f"{daemon.name}: {line}"
        for daemon in stage.cluster.daemons
        for line in daemon.log.read_text(errors="replace").splitlines()
        if "panicked at" in line
    ]
    expect(not panics + stage.unexpected_exits, "\n".join((panics + stage.unexpected_exits)[:10]))
