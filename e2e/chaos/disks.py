"""A small file system for each folder of each daemon, full disks and spoiled voters."""

import errno
import os
import shutil
import subprocess
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from random import Random

from bench.testbed import host
from bench.testbed.host import MIB
from bench.testbed.spread import Daemon, Spread

from .stage import LogWatch, Stage, bitten, eventually

DISK_BYTES = 1024 * MIB
PAGE_BYTES = 4096
NO_SPACE = "no space|disk is full"


@contextmanager
def mounted(cluster: Spread) -> Iterator[None]:
    """Each folder moves one level down, onto a tmpfs that has room for a filler beside it."""
    with ExitStack() as mounts:
        for daemon in cluster.daemons:
            for disk in daemon.folders:
                disk.mkdir(parents=True)
                host.run(["mount", "--types=tmpfs", f"--options=size={DISK_BYTES}", "tmpfs", disk])
                mounts.callback(host.run, ["umount", "--lazy", disk])
            daemon.folders = [disk / "data" for disk in daemon.folders]
        yield


def write_inventory(cluster: Spread, into: Path) -> None:
    """The disks end with the run, so this is what a diagnosis has of them."""
    folders = [folder for daemon in cluster.daemons for folder in daemon.folders]
    with into.open("w") as inventory:
        subprocess.run(
            ["find", *folders, "-type", "f", "-printf", "%p %s %TT\\n"], stdout=inventory
        )


def resize(disk: Path, size: int) -> None:
    host.run(["mount", f"--options=remount,size={size}", disk])


def top_up(disk: Path) -> None:
    with (disk / "filler").open("ab", buffering=0) as filler:
        try:
            while True:
                filler.write(bytes(MIB))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise


def fill(stage: Stage, daemons: list[Daemon], seconds: float) -> str:
    """Keeps their disks full to the last page, taking whatever they free."""
    disks = [folder.parent for daemon in daemons for folder in daemon.folders]
    watches = [LogWatch(daemon) for daemon in daemons]
    who = ", ".join(daemon.name for daemon in daemons)
    with stage.excused(*daemons):
        # A disk shrinks first, since every byte of the filler takes memory.
        for disk in disks:
            resize(disk, shutil.disk_usage(disk).used + 24 * MIB)
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            for disk in disks:
                top_up(disk)
            time.sleep(0.5)
        for disk in disks:
            (disk / "filler").unlink()
            resize(disk, DISK_BYTES)
        for daemon in daemons:
            eventually(f"{daemon.name} is ready once it has room", daemon.is_ready)
    noticed = sum(watch.shows(NO_SPACE) for watch in watches)
    bitten(noticed, f"nobody of {who} noticed")
    return f"{noticed} of {who} ran out of room"


def fill_active(stage: Stage, random: Random, seconds: float) -> str:
    return fill(stage, [stage.active()], seconds)


def fill_voters(stage: Stage, random: Random, seconds: float) -> str:
    return fill(stage, stage.cluster.voters, seconds)


def fill_datanodes(stage: Stage, random: Random, seconds: float) -> str:
    return fill(stage, random.sample(stage.cluster.datanodes, random.choice([1, 2, 6])), seconds)


@contextmanager
def spoiled_voter(stage: Stage, random: Random) -> Iterator[Daemon]:
    """One voter is down for the block, and the other two have everything until it is rebuilt."""
    eventually("all voters are there", stage.voters_are_back, pause=1)
    voter = random.choice(stage.cluster.voters)
    with stage.excused(voter):
        with stage.cluster.killed(voter):
            yield voter
        eventually(f"{voter.name} is rebuilt", stage.voters_are_back, pause=1)


def wipe_voter(stage: Stage, random: Random, seconds: float) -> str:
    with spoiled_voter(stage, random) as voter:
        identity = voter.folders[0] / "identity"
        old = identity.read_bytes()
        shutil.rmtree(voter.folders[0])
    bitten(identity.read_bytes() != old, f"{voter.name} kept its identity")
    return f"{voter.name} was admitted under a new identity"


def corrupt_voter(stage: Stage, random: Random, seconds: float) -> str:
    pattern = random.choice(["identity", "log/*.log", "namespace.redb"])
    with spoiled_voter(stage, random) as voter:
        watch = LogWatch(voter)
        for path in voter.folders[0].glob(pattern):
            # In every sector, since most of these files is unused space.
            size = path.stat().st_size
            flip(path, range(random.randrange(min(size, 512)), size, 512))
    bitten(watch.shows("damaged|corrupt"), f"{voter.name} did not notice damage to {pattern}")
    return f"{voter.name} found damage to {pattern}, and was rebuilt"


def flip(path: Path, positions: Iterable[int]) -> None:
    with path.open("r+b", buffering=0) as file:
        for position in positions:
            (byte,) = os.pread(file.fileno(), 1, position)
            os.pwrite(file.fileno(), bytes([byte ^ 0x10]), position)
