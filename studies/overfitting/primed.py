"""The slides' extreme case: a "learner" that starts with the best policy for one theta."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import blindtrial

LOW, HIGH = np.array([-1.2, -0.07]), np.array([0.6, 0.07])
POINTS = 301
# The best policy never needs this many steps, so values have settled by then.
SWEEPS = 200


class Primed:
    """Plays the default mountain car's best policy, and learns nothing.

    `reversed_sensors` says which of position and velocity it takes to be negated.
    """

    def __init__(
        self,
        task: blindtrial.Task,
        seeds: Sequence[int],
        reversed_sensors: Sequence[bool] = (False, False),
    ) -> None:
        self._signs = np.where(reversed_sensors, -1.0, 1.0)

    def act(self, step: blindtrial.Step) -> NDArray[Any]:
        nearest = _on_grid(step.observations * self._signs).round().astype(int)
        return POLICY[nearest[:, 0], nearest[:, 1]]


def best_policy() -> NDArray[Any]:
    """Value iteration on a grid of positions and velocities, interpolating between its points."""
    position, velocity = np.meshgrid(*np.linspace(LOW, HIGH, POINTS).T, indexing="ij")
    push = np.array([-0.001, 0.0, 0.001])[:, None, None]
    velocity = np.clip(velocity + push - 0.0025 * np.cos(3 * position), LOW[1], HIGH[1])
    position = position + velocity
    velocity[position <= LOW[0]] = 0.0
    places = _on_grid(np.stack([position, velocity], axis=-1))
    corner = np.minimum(places.astype(int), POINTS - 2)
    across, up = np.moveaxis(places - corner, -1, 0)
    at = corner @ [POINTS, 1]
    neighbours = np.array([at, at + 1, at + POINTS, at + POINTS + 1])
    weights = np.array([a * b for a in (1 - across, across) for b in (1 - up, up)])
    weights *= position < 0.5  # nothing follows the goal
    values = np.zeros((3, POINTS, POINTS))
    for _ in range(SWEEPS):
        values = (weights * values.max(axis=0).ravel()[neighbours]).sum(axis=0) - 1
    return np.asarray(values.argmax(axis=0))


def _on_grid(states: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(np.clip((states - LOW) / (HIGH - LOW), 0, 1) * (POINTS - 1))


# Found on import, so that the processes which are forked to check the agent need not find it again.
POLICY = best_policy()
