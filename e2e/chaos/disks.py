"""A small file system for each folder of each daemon, and the faults of disks."""

import errno
import os
import re
import shutil
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from random import Random

from bench.testbed import host
from bench.testbed.host import MIB
from bench.testbed.spread import Daemon, Spread

from .files import FIXED
from .stage import LogWatch, Stage, bitten, eventually, within

DISK_MIB = 768
PAGE_BYTES = 4096
# Replicas of one block have the same bytes after their header.
HEADER_BYTES = 512
BLOCKS_PER_FAULT = 4
NO_SPACE = r"no space|no room|\bfull\b(?! report)"


@contextmanager
def mounted(cluster: Spread) -> Iterator[None]:
    """Each folder moves one level down, onto a tmpfs that has room for a filler beside it."""
    with ExitStack() as mounts:
        for daemon in cluster.daemons:
            for disk in daemon.folders:
                disk.mkdir(parents=True)
                host.run(["mount", "--types=tmpfs", f"--options=size={DISK_MIB}m", "tmpfs", disk])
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


def top_up(filler: Path) -> None:
    with filler.open("ab") as file:
        size, step = file.tell(), 64 * MIB
        while step >= PAGE_BYTES:
            try:
                os.posix_fallocate(file.fileno(), size, step)
                size += step
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise
                step //= 2


def fill(stage: Stage, daemons: list[Daemon], seconds: float) -> str:
    """Keeps their disks full to the last page, taking whatever they free."""
    fillers = [folder.with_name("filler") for daemon in daemons for folder in daemon.folders]
    watches = [LogWatch(daemon) for daemon in daemons]
    who = ", ".join(daemon.name for daemon in daemons)
    with stage.excused(*daemons):
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            for filler in fillers:
                top_up(filler)
            time.sleep(0.5)
        for filler in fillers:
            filler.unlink()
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


def replicas(cluster: Spread) -> dict[int, dict[Path, Daemon]]:
    """The files of finalized replicas, by block."""
    found: dict[int, dict[Path, Daemon]] = defaultdict(dict)
    for datanode in cluster.datanodes:
        for folder in datanode.folders:
            for directory, _, names in os.walk(folder / "pools"):
                for name in names:
                    if match := re.fullmatch(r"(\d+)_\d+_\d+", name):
                        found[int(match[1])][Path(directory, name)] = datanode
    return found


def body(replica: Path) -> bytes | None:
    with suppress(FileNotFoundError):
        return replica.read_bytes()[HEADER_BYTES:]
    return None


def unrepaired(stage: Stage, blocks: Iterable[int]) -> list[int]:
    """Those that still have a damaged replica in use, or lack a sound one on some rack."""
    on_disk = replicas(stage.cluster)

    def is_repaired(block: int) -> bool:
        copies = on_disk[block]
        is_sound = all(body(path) == stage.damaged_blocks[block] for path in copies)
        return is_sound and len({datanode.rack for datanode in copies.values()}) == 3

    return [block for block in blocks if not is_repaired(block)]


def choose_replicas(stage: Stage, random: Random) -> dict[int, list[Path]]:
    """One or two replicas each, of a few blocks.

    A block has three or more, is damaged only once in a run, and is never appended to. So any
    three replicas that the NameNode decides to keep include a sound one.
    """
    listing = stage.admin("fsck", FIXED, "-files", "-blocks")
    fixed = {int(block) % 2**64 for block in re.findall(r"blk_(-?\d+)_\S+ len=", listing)}
    on_disk = replicas(stage.cluster)
    candidates = sorted(fixed - stage.damaged_blocks.keys())
    random.shuffle(candidates)
    chosen: dict[int, list[Path]] = {}
    for block in candidates:
        paths = sorted(on_disk[block])
        if len(chosen) < BLOCKS_PER_FAULT and len(paths) >= 3 and (sound := body(paths[0])):
            stage.damaged_blocks[block] = sound
            chosen[block] = random.sample(paths, random.choice([1, 1, 2]))
    return chosen


def damage_blocks(stage: Stage, random: Random, harm: Callable[[Path], None]) -> str:
    chosen = choose_replicas(stage, random)
    harmed = []
    for block, paths in chosen.items():
        for path in paths:
            # A surplus replica may be deleted at any moment.
            with suppress(FileNotFoundError):
                harm(path)
                harmed.append(block)
                stage.diary.note(f"damaged {path}")
    bitten(harmed, "there was no block to damage")
    within(60, lambda: not unrepaired(stage, chosen), pause=1)
    repaired = len(set(harmed) - set(unrepaired(stage, chosen)))
    bitten(repaired, "no block is repaired yet")
    return (
        f"{len(harmed)} replicas of {len(chosen)} blocks, of which {repaired} are repaired by now"
    )


def corrupt_blocks(stage: Stage, random: Random, seconds: float) -> str:
    def harm(path: Path) -> None:
        first_data_segment = range(PAGE_BYTES, min(path.stat().st_size, 448 * 1024))
        flip(path, [random.choice(first_data_segment)])

    return damage_blocks(stage, random, harm)


def truncate_blocks(stage: Stage, random: Random, seconds: float) -> str:
    def harm(path: Path) -> None:
        os.truncate(path, random.randrange(path.stat().st_size))

    return damage_blocks(stage, random, harm)


def remove_blocks(stage: Stage, random: Random, seconds: float) -> str:
    return damage_blocks(stage, random, Path.unlink)
