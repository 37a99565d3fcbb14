"""A batch of bare environments: all that the engine asks of them, wherever they run.

Budgets, probes, distortions and scores are the engine's. One call carries an order for each
*place* of the batch, so that a step costs one round trip however many of them build or reset.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from blindtrial_envs.gym.description import Description
from blindtrial_envs.gym.recipe import Recipe
from blindtrial_envs.parameters import Theta
from blindtrial_envs.spaces import (
    Buffer,
    Layout,
    Space,
    action_layout,
    box,
    info_layout,
    observation_layout,
)

# What a place is told to do. An environment that is told to close may be built again later.
WAIT, STEP, RESET, CLOSE = range(4)
# How its step ended. A step that is both terminated and truncated counts as terminated.
GOES_ON, TERMINATES, IS_CUT_SHORT = range(3)


class Orders(NamedTuple):
    """`actions` are read where the kind is STEP, and `seeds`, `(count, 3)`, where it is RESET.

    A place in `thetas` first gets a new environment, built for that theta.
    """

    kinds: NDArray[np.uint8]
    actions: Buffer
    seeds: NDArray[np.int64]
    thetas: Mapping[int, Theta]


class Outcomes(NamedTuple):
    """Read these, but do not change them. Only the rows of places that stepped or reset count.

    `bounds`, `(count, 2, reals)`, has the low and high ends of each environment's own actions.
    `measures` has a column for each path that the recipe measures, NaN where a step lacks it.
    `faults` says what went wrong in each place that has just lost its environment: the cause in
    one line, then any details. It can spell out a hidden theta.
    """

    observations: Buffer
    infos: Buffer | None
    rewards: NDArray[np.float64]
    endings: NDArray[np.uint8]
    bounds: NDArray[np.float64]
    measures: NDArray[np.float64]
    faults: dict[int, str]


class Layouts(NamedTuple):
    """Of the buffers that pass between the engine and bare environments."""

    observations: Layout
    actions: Layout
    infos: Layout | None
    measures: int = 0

    @classmethod
    def of(cls, recipe: Recipe, description: Description) -> "Layouts":
        """Version 1 shows agents float32, but adds its noise to numbers that are not rounded."""
        spaces = description.observation_space, description.action_space
        observations, actions = map(_unrounded, spaces) if recipe.version == 1 else spaces
        infos = info_layout(description.info_space)
        return cls(
            observation_layout(observations), action_layout(actions), infos, len(recipe.measured)
        )

    def outcomes(self, count: int, make: Callable[[tuple[int, ...], Any], Buffer]) -> Outcomes:
        """Room for a step's outcomes. `make` gives an array of a shape and a dtype."""
        return Outcomes(
            make((count, *self.observations.shape), self.observations.dtype),
            None if self.infos is None else make((count,), self.infos.dtype),
            make((count,), np.float64),
            make((count,), np.uint8),
            make((count, 2, self.actions.reals), np.float64),
            make((count, self.measures), np.float64),
            {},
        )


def _unrounded(space: Space) -> Space:
    layout = observation_layout(space)
    if not layout.reals:
        return space
    return box(layout.low.reshape(layout.shape), layout.high.reshape(layout.shape), np.float64)


class Environments(Protocol):
    def play(self, orders: Orders) -> Outcomes:
        """Build, reset and step. Whatever one environment does, the others play on."""

    def render(self, place: int) -> NDArray[Any]:
        """`(height, width, 3)` uint8, from a batch that was opened for drawing; or `InputError`."""

    def cpu_seconds(self) -> float:
        """A clock that runs only while its environments have a core."""

    def close(self) -> None:
        """It does not wait for another process. Closing twice is harmless."""
