"""The base of agents that are written as a kernel for one lane.

The same kernel serves `act`, which steps a batch, and the loop that is fused with the engine.
`blindtrial_envs.engine.fused.Fusable` describes it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar, cast

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from blindtrial_envs.compiling import compile_loop
from blindtrial_envs.engine.fused import Fusable, lane_of
from blindtrial_envs.engine.records import TIMING
from blindtrial_envs.errors import InputError
from blindtrial_envs.spaces import action_layout, observation_layout
from blindtrial_envs.step import DONE, NEW_TRIAL, Step, timing_of
from blindtrial_eval.baselines.parameters import check_settings, setting
from blindtrial_eval.protocol.task import Task

F = TypeVar("F", bound=Callable[..., Any])

# In Python a field of a memory has a row for every lane; a kernel sees one lane's row.
Rows = Any


def lane_kernel(function: F) -> F:
    """Mark an agent's kernel. It cannot make arrays, and so need not count references to them."""
    return cast(F, register_jitable(error_model="numpy", forceinline=True, _nrt=False)(function))


def records(lanes: int, **fields: float) -> Rows:
    """A record for every lane, whose fields have these first values and their types."""
    dtype = np.dtype([(name, type(value)) for name, value in fields.items()], align=True)
    return np.full(lanes, np.array(tuple(fields.values()), dtype))


def for_each_lane(lanes: int, row: NDArray[Any]) -> Rows:
    return np.repeat(row[None], lanes, axis=0)


def one_lane(part: Any, lane: int) -> Any:
    """In Python, a part of the memory as a kernel sees it. Writing to it changes the memory."""
    return part._make(rows[lane] for rows in part)


@dataclass(eq=False, repr=False)
class CompiledAgent:
    """A subclass gives `_build` and `_forget`, and `_think` if its kernel ever waits."""

    task: Task
    seeds: Sequence[int]
    remember: bool = setting(False)

    def __post_init__(self) -> None:
        check_settings(self)
        self._lanes = len(self.seeds)
        self._observations = observation_layout(self.task.observation_space)
        self._actions = action_layout(self.task.action_space)
        self._trials = [0] * self._lanes  # how many each lane has begun
        self._timing = np.zeros(self._lanes, TIMING)
        self._memory, self._turn = self._build()

    def act(self, step: Step) -> NDArray[Any]:
        lanes = self._lanes
        observations = np.array(step.observations, np.float32, order="C")
        rewards, flags = np.array(step.rewards, np.float64), np.array(step.flags, np.uint8)
        # Kernels check no bounds.
        shape = (lanes, *self._observations.shape)
        if (observations.shape, rewards.shape, flags.shape) != (shape, (lanes,), (lanes,)):
            raise InputError(
                f"Expected a step of {lanes} lanes with observations of shape {shape}."
            )
        for name, values in timing_of(step).items():
            self._timing[name] = values
        for starting in (flags & NEW_TRIAL).nonzero()[0].tolist():
            self._begin_trial(starting)
        actions = np.zeros((lanes, self._actions.width), np.float32)
        arguments = observations.reshape(lanes, -1), rewards, flags, actions
        loop, lane = _batch_loop(self._turn), 0
        while (lane := loop(self._memory, lane, *arguments)) < lanes:
            self._think(lane)
        return self._actions.from_rows(actions)

    def _fusable(self) -> Fusable | None:
        """The agent's parts, unless `act` was replaced: the fused loop would pass it by."""
        if getattr(self.act, "__func__", None) is not _PLAIN_ACT:
            return None
        return Fusable(self._memory, self._turn, self._begin_trial, self._think, self._timing)

    def _begin_trial(self, lane: int) -> None:
        if self._trials[lane] == 0 or not self.remember:
            self._forget(lane, np.random.default_rng([self.seeds[lane], self._trials[lane]]))
        self._trials[lane] += 1

    def _build(self) -> tuple[tuple[Any, ...], Callable[..., bool]]:
        """Return the memory of all lanes, and the kernel that takes a lane's turn."""
        raise NotImplementedError

    def _forget(self, lane: int, random: np.random.Generator) -> None:
        """Make the lane know nothing. All its randomness from here on must stem from `random`."""
        raise NotImplementedError

    def _think(self, lane: int) -> None:
        raise NotImplementedError


_PLAIN_ACT = CompiledAgent.act


@cache
def _batch_loop(turn: Callable[..., bool]) -> Callable[..., int]:
    def take_turns(
        memory: Any, first: int, observations: Any, rewards: Any, flags: Any, actions: Any
    ) -> int:
        """Return the first lane that waits, or the number of lanes if none does."""
        for i in range(first, len(flags)):
            if flags[i] & DONE:
                continue
            if not turn(lane_of(memory, i), observations[i], rewards[i], flags[i], actions[i]):
                return i
        return len(flags)

    return compile_loop(take_turns)
