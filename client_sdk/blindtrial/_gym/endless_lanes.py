"""Lanes that never finish and can be reset, as Gymnasium expects. The engine's do neither.

A lane that is reset begins another *lap*: it is a new lane of the engine. One that was asked for
by its number keeps its theta, and also begins a lap when it runs out or reaches a probe. Any other
begins a lap with each episode, in a new theta.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from blindtrial_envs.errors import InputError, suggest
from blindtrial_envs.gym.covering import cover
from blindtrial_envs.gym.domain import GymDomain
from blindtrial_envs.spaces import Buffer, Space, action_layout, info_layout, observation_layout
from blindtrial_envs.step import DONE, FROZEN, NEW_TRIAL, RESTING, Step, timing_of
from blindtrial_eval.play.agents import lane_seeds
from blindtrial_eval.play.keywords import blank_timing
from blindtrial_eval.play.models import flat_mask
from blindtrial_eval.protocol.task import Task
from blindtrial_eval.spec.task import TaskSpec


def choose_task(names: Sequence[str], wanted: str | None) -> str:
    if wanted is None and len(names) > 1:
        raise InputError(
            f"The competition has several tasks; pass task=, one of {', '.join(names)}."
        )
    if wanted is not None and wanted not in names:
        raise InputError(f"There is no task {wanted!r}; {suggest(wanted, names)}")
    return wanted or names[0]


def covering_spaces(task: TaskSpec) -> tuple[Space, Space]:
    """The observation and action spaces for the thetas in a file.

    A secret competition publishes an action's bound as infinite if it follows a theta. Libraries
    refuse that, so here it is the widest that the file's own thetas give.
    """
    domain, actions = task.dynamics, task.dynamics.action_space
    layout = domain.action_layout
    is_open = layout.is_real and not np.isfinite([layout.low, layout.high]).all()
    if is_open and isinstance(domain, GymDomain) and domain.version > 1:
        actions = cover(domain, task.generalized.played, hide=False)[0].action_space
    return task.generalized.observation_space(), actions


class CannotRender(InputError, TypeError):
    """Stable-Baselines3 asks for pictures first, and tries without them after a TypeError."""


class Lap(NamedTuple):
    """The lane at `position` begins its lap of this `number` since it was given `seed`."""

    position: int
    seed: int
    number: int

    @property
    def noise(self) -> int:
        return lane_seeds(self.seed, [self.number])[0]


class EndlessLanes(ABC):
    """`first` is the number of the first lane, or None if each episode draws its own theta.

    fixed_noise        whether every lap is like the first
    frames_per_second  None unless the lanes can `render`
    """

    fixed_noise = False
    frames_per_second: float | None = None

    def __init__(
        self, task: Task, spaces: tuple[Space, Space], first: int | None, count: int
    ) -> None:
        self.task = task
        self.observation_space, self.action_space = spaces
        self.first = first
        self.count = count
        self.started = False
        self._seeds = [0] * count
        self._laps = [0] * count
        self.action_layout = action_layout(task.action_space)
        self.observation_layout = observation_layout(self.observation_space)
        self.observations = self.observation_layout.blank(count)
        self.info_layout = info_layout(task.info_space)
        self.info: Any = self.info_layout and self.info_layout.blank(count)
        self.rewards = np.zeros(count)
        self.flags = np.zeros(count, np.uint8)
        self.timing = {name: np.full(count, blank) for name, blank in blank_timing(task).items()}

    def seed(self, position: int, seed: int) -> None:
        """Make the lane's next lap the first of this seed."""
        self._seeds[position], self._laps[position] = seed, 0

    def restart(self, positions: Sequence[int]) -> None:
        """Begin these lanes' next laps, while the others stand still. At first, name them all."""
        laps = [Lap(i, self._seeds[i], self._laps[i]) for i in positions]
        for position in positions:
            self._laps[position] += 1
        self.started = False
        self._begin(laps)
        if (self.flags[positions] & DONE).any():
            raise InputError(
                f"Task {self.task.name} cannot begin an episode: its environment failed, or "
                "starts from a non-finite state."
            )
        self.started = True

    def step(self, actions: Buffer) -> None:
        """Play valid actions. A lane whose episode has ended begins its next."""
        over = self.flags & (RESTING if self.first is None else DONE) != 0
        # If a run expires, or Ctrl-C cuts the step in half, a reset will start anew.
        self.started = False
        self._play(actions, over.nonzero()[0].tolist())
        self.started = True
        over |= (self.flags & (FROZEN | NEW_TRIAL) != 0) | (self.flags == DONE)
        if over.any():
            self.restart(over.nonzero()[0].tolist())

    def infos(self) -> list[dict[str, Any]]:
        """Each lane's `info`."""
        layout = self.info_layout
        infos = layout.for_lanes(self.info) if layout else [{} for _ in range(self.count)]
        for name, values in self.timing.items():
            for info, value in zip(infos, values.tolist(), strict=True):
                info[name] = value
        return infos

    def action_masks(self) -> list[NDArray[np.bool_]]:
        lanes = zip(self.observation_layout.for_lanes(self.observations), self.infos(), strict=True)
        return [flat_mask(self.task.action_space, *lane) for lane in lanes]

    def render(self, position: int) -> NDArray[np.uint8]:
        raise NotImplementedError

    @abstractmethod
    def close(self) -> None:
        """A reset after this opens the lanes again."""

    @abstractmethod
    def _begin(self, laps: Sequence[Lap]) -> None:
        """Take step 0 of each lap, and `_keep` it."""

    @abstractmethod
    def _play(self, actions: Buffer, leaving: Sequence[int]) -> None:
        """Take a step, and `_keep` it. The lanes that are `leaving` their laps need not play."""

    def _keep(self, step: Step, positions: Any, rows: Any) -> None:
        """Copy these rows of a step to these lanes."""
        self.observations[positions] = step.observations[rows]
        self.rewards[positions] = step.rewards[rows]
        self.flags[positions] = step.flags[rows]
        if self.info_layout:
            self.info[positions] = step.info[rows]
        for name, values in timing_of(step).items():
            self.timing[name][positions] = values[rows]
