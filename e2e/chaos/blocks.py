"""Faults that destroy replicas, and never so many that a block is lost."""

import os
import re
import shutil
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from random import Random

from bench.testbed.spread import Daemon, Spread

from .disks import PAGE_BYTES, flip
from .files import FIXED
from .stage import LogWatch, Stage, bitten, eventually, within

# Replicas of one block have the same bytes after their header.
HEADER_BYTES = 512
BLOCKS_PER_FAULT = 4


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


@contextmanager
def one_loss(stage: Stage) -> Iterator[None]:
    """The promise covers one loss at a time, so whatever was damaged or lost before is repaired."""

    def is_repaired() -> bool:
        stage.weakened_files &= weak_files(stage)
        if stage.weakened_files or unrepaired(stage, stage.damaged_blocks):
            return False
        # Other faults can leave a pipeline with one node, which the promise only has reported.
        return "howdah_namenode_blocks_at_risk 0\n" in (stage.active().page("/metrics") or "")

    is_safe = within(60, is_repaired, pause=2)
    bitten(is_safe, f"the cluster was still weak: {sorted(stage.weakened_files)[:3]}")
    yield
    stage.weakened_files = weak_files(stage)


def weak_files(stage: Stage) -> set[str]:
    """Those that lack a replica, and the open ones, whose last block is copied only once closed."""
    report = eventually("fsck answers", lambda: stage.admin("fsck", "/data", "-openforwrite"))
    return set(re.findall(r"/data/\w+/\d+(?=:| \d+ bytes)", report))


def destroy(folder: Path) -> int:
    """Returns how many replicas it held. It vanishes in one step, as a disk does."""
    wreck = folder.rename(folder.with_name("wreck"))
    held = len(list(wreck.glob("pools/*/*/*")))
    shutil.rmtree(wreck, ignore_errors=True)
    return held


def lose_volume(stage: Stage, random: Random, seconds: float) -> str:
    """The DataNode serves on from its other volume, and gets an empty disk at a restart."""
    (datanode,) = [node for node in stage.cluster.datanodes if len(node.folders) > 1]

    def has_both_volumes() -> bool:
        report = stage.datanode_report(datanode)
        return bool(report) and "Failed volumes" not in report

    with one_loss(stage):
        if not has_both_volumes():
            # Its last new disk was full when it started, and is taken up only at a restart.
            with stage.cluster.killed(datanode):
                time.sleep(1)
        bitten(within(30, has_both_volumes), f"{datanode.name} has only one working volume")
        watch = LogWatch(datanode)
        held = destroy(random.choice(datanode.folders))
        noticed = within(30, lambda: watch.shows("volume .*failed"))
        with stage.cluster.killed(datanode):
            time.sleep(1)
    bitten(held, "the volume had no replica")
    bitten(noticed, f"{datanode.name} did not notice")
    return f"{datanode.name} lost a volume with {held} replicas"


def lose_datanode(stage: Stage, random: Random, seconds: float) -> str:
    """An empty node takes over its name and address."""
    datanode = random.choice(stage.cluster.datanodes)
    with one_loss(stage), stage.cluster.killed(datanode):
        held = sum(map(destroy, datanode.folders))
        # Until the NameNode counts it as dead, fsck still counts its replicas.
        eventually(f"{datanode.name} is dead", lambda: stage.is_dead(datanode), pause=1)
    bitten(held, f"{datanode.name} had no replica")
    return f"{datanode.name} was lost with {held} replicas"
