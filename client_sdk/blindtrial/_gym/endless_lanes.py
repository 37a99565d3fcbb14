"""Lanes that never finish and can be reset, as Gymnasium expects. The engine's do neither.

Whenever a lane runs out, reaches a probe or is reset, it begins another *lap*: a new lane with the
same theta. Lanes that begin a lap together are stepped together.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from blindtrial_envs.errors import InputError, suggest
from blindtrial_envs.spaces import Buffer, Space, action_layout, info_layout, observation_layout
from blindtrial_envs.step import DONE, FROZEN, NEW_TRIAL, Step, timing_of
from blindtrial_eval.play.agents import lane_seeds
from blindtrial_eval.play.keywords import blank_timing
from blindtrial_eval.protocol.task import Task


class Lap(Protocol):
    """Lanes that were opened together: local `Lanes`, or a practice run."""

    def start(self) -> Step: ...

    def step(self, actions: Buffer) -> Step: ...

    def close(self) -> None: ...


class LaneSource(Protocol):
    """A file's or a server's lanes. `fixed_noise` says that every lap is like the first."""

    task: Task
    observation_space: Space
    fixed_noise: bool

    def open(self, lanes: list[int], noise: int) -> Lap: ...

    def close(self) -> None: ...


def choose_task(names: Sequence[str], wanted: str | None) -> str:
    if wanted is None and len(names) > 1:
        raise InputError(
            f"The competition has several tasks; pass task=, one of {', '.join(names)}."
        )
    if wanted is not None and wanted not in names:
        raise InputError(f"There is no task {wanted!r}; {suggest(wanted, names)}")
    return wanted or names[0]


@dataclass
class _Group:
    """`members[i]` is the lane, by its position, that plays the lap's `slots[i]`."""

    lap: Lap
    size: int
    members: NDArray[np.intp]
    slots: NDArray[np.intp]


class EndlessLanes:
    def __init__(self, source: LaneSource, lanes: Sequence[int]) -> None:
        self.source = source
        self._lanes = list(lanes)
        self._seeds = [0] * len(lanes)
        self._laps = [0] * len(lanes)
        self._groups: list[_Group] = []
        self.action_layout = action_layout(source.task.action_space)
        self.observation_layout = observation_layout(source.observation_space)
        self.observations = self.observation_layout.blank(len(lanes))
        self.info_layout = info_layout(source.task.info_space)
        self.info: Any = self.info_layout and self.info_layout.blank(len(lanes))
        self.rewards = np.zeros(len(lanes))
        self.flags = np.zeros(len(lanes), np.uint8)
        self.timing = {
            name: np.full(len(lanes), blank) for name, blank in blank_timing(source.task).items()
        }

    @property
    def started(self) -> bool:
        return sum(len(group.members) for group in self._groups) == len(self._lanes)

    def seed(self, position: int, seed: int) -> None:
        """Make the lane's next lap the first of this seed."""
        self._seeds[position], self._laps[position] = seed, 0

    def restart(self, positions: Sequence[int]) -> None:
        """Begin these lanes' next laps."""
        self._leave(positions)
        together: dict[tuple[int, int], list[int]] = {}
        for position in positions:
            together.setdefault((self._seeds[position], self._laps[position]), []).append(position)
            self._laps[position] += 1
        for (seed, count), members in together.items():
            lap = self.source.open([self._lanes[i] for i in members], lane_seeds(seed, [count])[0])
            group = _Group(lap, len(members), np.array(members), np.arange(len(members)))
            self._keep_step(group, lap.start())
            self._groups.append(group)
            if (self.flags[members] & DONE).any():
                raise InputError(f"Task {self.source.task.name} starts from a non-finite state.")

    def step(self, actions: Buffer) -> None:
        """Play valid actions. A lane whose episode has ended begins its next."""
        finished = self.flags >= DONE
        if finished.any():
            self._leave(np.flatnonzero(finished).tolist())
        try:
            for group in self._groups:
                own = self.action_layout.blank(group.size)
                own[group.slots] = actions[group.members]
                self._keep_step(group, group.lap.step(own))
        except BaseException:
            # A run has expired, or Ctrl-C cut a step in half. A reset will start anew.
            self._leave(range(len(self._lanes)))
            raise
        over = finished | (self.flags & (FROZEN | NEW_TRIAL) != 0) | (self.flags == DONE)
        if over.any():
            self.restart(np.flatnonzero(over).tolist())

    def close(self) -> None:
        try:
            self._leave(range(len(self._lanes)))
        finally:
            self.source.close()

    def _keep_step(self, group: _Group, step: Step) -> None:
        self.observations[group.members] = step.observations[group.slots]
        self.rewards[group.members] = step.rewards[group.slots]
        self.flags[group.members] = step.flags[group.slots]
        if self.info_layout:
            self.info[group.members] = step.info[group.slots]
        for name, values in timing_of(step).items():
            self.timing[name][group.members] = values[group.slots]

    def _leave(self, positions: Sequence[int]) -> None:
        for group in list(self._groups):
            staying = ~np.isin(group.members, positions)
            group.members, group.slots = group.members[staying], group.slots[staying]
        emptied = [group for group in self._groups if not len(group.members)]
        self._groups = [group for group in self._groups if len(group.members)]
        for group in emptied:
            group.lap.close()
