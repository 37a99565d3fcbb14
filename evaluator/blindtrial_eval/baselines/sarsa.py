"""Sarsa's parameters, and the agent that offers every approximator.

The defaults are the best that Whiteson, Taylor and Stone (2009) found for mountain car.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from blindtrial_eval.baselines.compiled import CompiledAgent
from blindtrial_eval.baselines.inputs import count_inputs
from blindtrial_eval.baselines.parameters import (
    Bound,
    action_count,
    check_memory,
    observed_range,
    real_observations,
    require_finite,
    setting,
)
from blindtrial_eval.baselines.perceptrons import count_weights, make_perceptron, perceptron_turn
from blindtrial_eval.baselines.td_learning import Learner, learner_bytes, make_learner
from blindtrial_eval.baselines.tiles import Tiles, count_slots, make_tiles, tile_turn, tiles_bytes

_FIRST_WEIGHTS = 0.1  # a perceptron's are uniform within this of 0


@dataclass(eq=False, repr=False)
class SarsaBase(CompiledAgent):
    """What all the Sarsa agents share. The first part of the memory is the `Learner`."""

    alpha: float = setting(0.1, high=10)
    epsilon: float = setting(0.3)
    decay: float = setting(0.999)
    gamma: float = setting(1.0)
    lambda_: float = setting(0.0)
    tilings: int = setting(14, 1, 1024)
    tiles: int = setting(9, 2, 10_000)
    max_tiles: int = setting(65_536, 1, 2**28)

    def _make_learner(
        self, weights: int, slopes: int, *, replacing: bool, other_bytes: int, remedy: str
    ) -> Learner:
        fading, actions = self.gamma * self.lambda_, action_count(self.task)
        check_memory(self._lanes, learner_bytes(weights, slopes, fading > 0) + other_bytes, remedy)
        rates = {"alpha": self.alpha, "decay": self.decay, "gamma": self.gamma, "fading": fading}
        return make_learner(self._lanes, weights, slopes, actions, replacing=replacing, **rates)

    def _make_tile_coder(self, sigma: float = 0.0, slot_bytes: int = 0) -> tuple[Learner, Tiles]:
        actions, dimensions = action_count(self.task), real_observations(self.task).width
        slots = count_slots(dimensions, self.tilings, self.tiles, self.max_tiles)
        learner = self._make_learner(
            slots * actions,
            self.tilings,
            replacing=True,
            other_bytes=tiles_bytes(dimensions, self.tilings) + slots * slot_bytes,
            remedy="lower max_tiles",
        )
        grids = {"tilings": self.tilings, "tiles": self.tiles, "slots": slots}
        return learner, make_tiles(self._lanes, dimensions, actions, **grids, sigma=sigma)

    def _forget(self, lane: int, random: np.random.Generator) -> None:
        learner: Learner = self._memory[0]
        learner.state["epsilon"][lane] = self.epsilon
        learner.stream["key"][lane] = random.integers(2**63, size=2)
        learner.weights[lane] = 0.0


@dataclass(eq=False, repr=False)
class Sarsa(SarsaBase):
    """Sarsa(λ) for Box observations, clipped to `low` and `high`, and Discrete actions.

    `approximator` is tile coding, radial basis functions, or a single- or multi-layer perceptron.
    Under `meta` it starts each trial afresh, unless `remember` is set.
    """

    low: Bound = field(default=None, kw_only=True)
    high: Bound = field(default=None, kw_only=True)
    approximator: str = setting("tiles", words=("tiles", "rbf", "slp", "mlp"))
    sigma: float = setting(0.25, 0.001, 1000)
    bins: int = setting(0, 0, 10_000)
    hidden: int = setting(2, 1, 10_000)
    output: str = setting("linear", words=("linear", "sigmoid"))

    def _build(self) -> tuple[tuple[Any, ...], Callable[..., bool]]:
        action_count(self.task)
        low, high = observed_range(self.task, self.low, self.high)
        require_finite(low, high, "use adaptive-sarsa")
        memory: tuple[Any, ...]
        if self.approximator in ("slp", "mlp"):
            memory, turn = self._make_network(len(low)), perceptron_turn
        else:
            sigma = self.sigma if self.approximator == "rbf" else 0.0
            memory, turn = self._make_tile_coder(sigma), tile_turn
        memory[1].low[:], memory[1].high[:] = low, high
        return memory, turn

    def _make_network(self, dimensions: int) -> tuple[Any, ...]:
        inputs = count_inputs(dimensions, self.bins)
        hidden = self.hidden if self.approximator == "mlp" else 0
        learner = self._make_learner(
            count_weights(inputs, hidden, action_count(self.task)),
            count_weights(inputs, hidden, 1),
            replacing=False,
            other_bytes=32 * inputs,
            remedy="lower bins or hidden",
        )
        squashed = self.output == "sigmoid"
        return learner, make_perceptron(
            self._lanes, dimensions, inputs, bins=self.bins, hidden=hidden, squashed=squashed
        )

    def _forget(self, lane: int, random: np.random.Generator) -> None:
        super()._forget(lane, random)
        if self.approximator in ("slp", "mlp"):
            weights = self._memory[0].weights[lane]
            weights[:] = random.uniform(-_FIRST_WEIGHTS, _FIRST_WEIGHTS, len(weights))
