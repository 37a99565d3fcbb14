"""A batch of bare environments: all that the engine asks of them, wherever they run.

Budgets, probes, distortions and scores are the engine's. One call carries an order for each
*place* of the batch, so that a step costs one round trip however many of them build or reset.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from blindtrial_envs.parameters import Theta
from blindtrial_envs.spaces import Buffer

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

    `faults` says what went wrong in each place that has just lost its environment. The text can
    spell out a hidden theta.
    """

    observations: Buffer
    infos: Buffer | None
    rewards: NDArray[np.float64]
    endings: NDArray[np.uint8]
    faults: Mapping[int, str]


class Environments(Protocol):
    def play(self, orders: Orders) -> Outcomes:
        """Build, reset and step. Whatever one environment does, the others play on."""

    def render(self, place: int) -> NDArray[Any]:
        """`(height, width, 3)` uint8, from a batch that was opened for drawing; or `InputError`."""

    def close(self) -> None:
        """It does not wait for another process. Closing twice is harmless."""
