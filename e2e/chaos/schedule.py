"""Which faults run when.

Three lanes run side by side, and each runs one fault at a time. So at most one voter has lost its
data, and replicas are destroyed by one fault at a time, while faults of different lanes may meet.
"""

import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from random import Random

from bench.testbed.host import expect
from bench.testbed.suite import step

from . import blocks, disks, outages
from .stage import Missed, Stage

Fault = Callable[[Stage, Random, float], str]

# A kind that has not bitten when the time is up is tried until it has missed this often.
MOST_MISSES = 3


def by_name(*faults: Fault) -> Mapping[str, Fault]:
    return {fault.__name__.replace("_", "-"): fault for fault in faults}


LANES = {
    "voters": by_name(
        outages.kill_active,
        outages.kill_follower,
        outages.kill_everything,
        outages.freeze_active,
        outages.isolate_active,
        outages.split_brain,
        outages.one_way_active,
        outages.part_namenodes,
        outages.cut_clients,
        outages.move_voter,
        outages.lose_name,
        outages.hand_over,
        disks.wipe_voter,
        disks.corrupt_voter,
        disks.fill_active,
        disks.fill_voters,
    ),
    "datanodes": by_name(
        outages.kill_datanode,
        outages.kill_rack,
        outages.freeze_datanode,
        outages.isolate_datanode,
        outages.one_way_datanode,
        outages.isolate_rack,
        outages.move_datanode,
        outages.decommission,
        disks.fill_datanodes,
    ),
    "blocks": by_name(
        blocks.corrupt_blocks,
        blocks.truncate_blocks,
        blocks.remove_blocks,
        blocks.lose_volume,
        blocks.lose_datanode,
    ),
}
KINDS = {kind: fault for lane in LANES.values() for kind, fault in lane.items()}


@dataclass(frozen=True)
class Turn:
    kind: str
    calm_seconds: int
    seconds: int
    seed: int


class Schedule:
    def __init__(self, seed: int, seconds: float, kinds: Collection[str]) -> None:
        self._seed, self._seconds, self._kinds = seed, seconds, kinds
        self._bites, self._misses = Counter[str](), Counter[str]()
        self.lanes = [lane for lane in LANES if self._kinds_of(lane)]

    def _kinds_of(self, lane: str) -> list[str]:
        return [kind for kind in LANES[lane] if kind in self._kinds]

    def turns(self, lane: str) -> Iterator[Turn]:
        """Every kind once in a shuffled order, again and again."""
        random, kinds = Random(f"{self._seed} {lane}"), self._kinds_of(lane)
        while True:
            for kind in random.sample(kinds, len(kinds)):
                yield Turn(
                    kind, random.randint(2, 8), random.randint(3, 14), random.getrandbits(32)
                )

    def show(self) -> None:
        for lane in self.lanes:
            turns = self.turns(lane)
            planned = [next(turns) for _ in self._kinds_of(lane)]
            while sum(turn.calm_seconds + turn.seconds for turn in planned) < self._seconds:
                planned.append(next(turns))
            step(f"{lane}: {', '.join(f'{turn.kind} {turn.seconds}' for turn in planned)}, ...")

    def run(self, stage: Stage, lane: str) -> None:
        end = time.monotonic() + self._seconds
        for turn in self.turns(lane):
            if time.monotonic() > end:
                owed = [kind for kind in self._kinds_of(lane) if self._is_owed(kind)]
                if not owed:
                    return
                if turn.kind not in owed:
                    continue
            time.sleep(turn.calm_seconds)
            stage.diary.announce(turn.kind)
            try:
                evidence = KINDS[turn.kind](stage, Random(turn.seed), turn.seconds)
                self._bites[turn.kind] += 1
            except Missed as missed:
                evidence = f"missed, as {missed}"
                self._misses[turn.kind] += 1
            stage.diary.announce(f"  {turn.kind} is over: {evidence}")

    def _is_owed(self, kind: str) -> bool:
        return not self._bites[kind] and self._misses[kind] < MOST_MISSES

    def expect_all_bit(self) -> None:
        for kind in self._kinds:
            step(f"{kind:18} {self._bites[kind]:2} bit, {self._misses[kind]} missed")
        idle = [kind for kind in self._kinds if not self._bites[kind]]
        expect(not idle, f"these never had an effect: {', '.join(idle)}")
