"""A domain: dynamics with named parameters, written as three kernels for one lane.

    reset(state, theta, stream)                                 start an episode
    step(state, theta, action, stream) -> (reward, terminated)
    observe(state, theta, observation)                          fill in a float64 vector

`state` and `theta` are records. `action` is an int for a Discrete space and a float64 vector,
already clipped, for a Box. All randomness comes from `stream`. `reset` must set the whole state.
The engine adds the loop over lanes, distortions, time limits, budgets and scores.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from blindtrial_envs.distortions import action_parameters, observation_parameters
from blindtrial_envs.parameters import Parameter, Value
from blindtrial_envs.spaces import Layout, Space, action_layout, info_layout, observation_layout

# What `theta.start` holds in a kernel.
RANDOM_START, FIXED_START = 0, 1


@dataclass(frozen=True, kw_only=True)
class Clock:
    """Makes a domain semi-Markov: a step takes time, and one of several deciders is to act.

    Its state has two whole numbers for the engine to read: `clock`, the ticks since the episode
    began, and `decider`, counted from 0. `pays_time` says that the reward is the time itself.
    """

    ticks_per_second: int
    deciders: int
    pays_time: bool


@dataclass(frozen=True, eq=False, kw_only=True)
class Domain:
    """Whatever changes a score needs a new `version`, and the old one stays."""

    name: str
    version: int
    doc: str
    parameters: tuple[Parameter, ...]
    state: np.dtype[Any]
    observation_space: Space
    action_space: Space
    max_episode_steps: int
    reset: Callable[..., None]
    step: Callable[..., tuple[float, int]]
    observe: Callable[..., None]
    start: str = "random"
    # The keys of `info` that agents are shown. Only a `gym:` domain has any.
    info_space: Space | None = None
    # The most that a task may set `max_episode_steps` to, where the dynamics end there.
    longest_episode: int | None = None
    clock: Clock | None = None
    # If observations grow with a parameter: its name, and the space for its values up to one.
    grows_with: tuple[str, Callable[[float], Space]] | None = None
    # Loads machine code that the kernels call by its symbol.
    load: Callable[[], None] = lambda: None
    # Whether the kernels are the dynamics, and not stand-ins for a Python environment.
    compiled: ClassVar[bool] = True

    @cached_property
    def observation_layout(self) -> Layout:
        return observation_layout(self.observation_space)

    @cached_property
    def action_layout(self) -> Layout:
        return action_layout(self.action_space)

    @cached_property
    def info_layout(self) -> Layout | None:
        return info_layout(self.info_space)

    @cached_property
    def all_parameters(self) -> dict[str, Parameter]:
        """The domain's own parameters, then those that every domain takes."""
        every = (
            *self.parameters,
            Parameter("start", self.start, "Where episodes start.", words=("random", "fixed")),
            *action_parameters(self.action_layout),
            *observation_parameters(self.observation_layout),
        )
        return {parameter.name: parameter for parameter in every}

    @property
    def defaults(self) -> dict[str, Value]:
        return {name: p.default for name, p in self.all_parameters.items() if not p.optional}
