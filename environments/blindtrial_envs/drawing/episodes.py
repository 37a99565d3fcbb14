"""Finds one episode of a lane by replaying the lane's actions."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from time import monotonic
from typing import NamedTuple

from blindtrial_envs.compiling import Record
from blindtrial_envs.engine.lanes import Lanes
from blindtrial_envs.errors import InputError
from blindtrial_envs.spaces import Buffer
from blindtrial_envs.step import DONE, FIRST, FROZEN, RESTING, TERMINATED


class Episode(NamedTuple):
    """`number` counts from 0 through the lane's trials, probes included.

    `last` says that the lane has no later episode.
    """

    number: int
    trial: int
    probe: bool
    steps: int
    reward: float
    terminated: bool
    last: bool


class EndOfTrial(NamedTuple):
    trial: int


# An episode's number; or the last one of a trial; or, with None, the last of all.
Wanted = int | EndOfTrial | None


@dataclass
class Found:
    """`start` numbers the lane's step that began the episode, and `end` is the lane at its end."""

    number: int
    trial: int
    start: int
    end: Record
    # The lane's record after each of the episode's first steps.
    records: list[Record] = field(default_factory=list)

    @property
    def episode(self) -> Episode:
        flags = int(self.end["flags"])
        return Episode(
            number=self.number,
            trial=self.trial,
            probe=bool(flags & FROZEN),
            steps=int(self.end["step"]),
            reward=float(self.end["episode_return"]),
            terminated=bool(flags & TERMINATED),
            last=bool(flags & DONE),
        )


def find_episode(
    lanes: Lanes, actions: Iterable[Buffer], wanted: Wanted, *, kept: int, seconds: float
) -> Found:
    """Play one lane that has not started, with its actions from step 1, each a batch of one.

    With nothing `wanted`, find the last episode that the actions reach within `seconds`.
    """
    if lanes.count != 1:
        raise ValueError("a film is of one lane")
    found = None
    for later in _episodes(lanes, actions, kept, seconds):
        if isinstance(wanted, EndOfTrial) and later.trial > wanted.trial:
            break
        found = later
        if found.number == wanted:
            break
    if found is None or wanted not in (None, found.number, EndOfTrial(found.trial)):
        reached = found.number + 1 if found else 0
        raise InputError(f"Only the first {reached:,} episodes of this lane can be replayed.")
    return found


def _episodes(
    lanes: Lanes, actions: Iterable[Buffer], kept: int, seconds: float
) -> Iterator[Found]:
    """Each episode as it ends; then the one that the actions stop in, if there is one."""
    records, current, number, deadline = lanes.arrays.lanes, None, 0, monotonic() + seconds
    for seq, step in enumerate(lanes.replay((action, ()) for action in actions)):
        flags = step.flags.item()
        if flags & FIRST:
            current, number = Found(number, int(records[0]["trial"]), seq, records[0]), number + 1
        if current and len(current.records) < kept:
            current.records.append(records[0].copy())
        if current and flags & RESTING:
            current.end = records[0].copy()
            yield current
            current = None
        if flags & DONE or monotonic() > deadline:
            return
    if current:
        yield current
