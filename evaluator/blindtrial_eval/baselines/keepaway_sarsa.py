"""Semi-Markov Sarsa for keepaway, in which each keeper learns by itself.

Source: Whiteson, Taylor and Stone (2009), sections 3.2.1 and 4.2. A keeper's reward is the time
from its own decision to its next, or to the episode's end, whoever has the ball in between.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from blindtrial_envs.engine.fused import lane_of
from blindtrial_envs.step import FIRST, FROZEN, TERMINATED, TRUNCATED
from blindtrial_eval.baselines.compiled import CompiledAgent, lane_kernel, records
from blindtrial_eval.baselines.fixed_policies import count_keepers
from blindtrial_eval.baselines.parameters import (
    Bound,
    Floats,
    check_memory,
    observed_range,
    setting,
)
from blindtrial_eval.baselines.radial import (
    ACTIVE,
    count_centres,
    encode,
    gradient,
    make_radial,
    value,
)
from blindtrial_eval.baselines.td_learning import Learner, learner_bytes, make_learner, sarsa


def tile_widths(keepers: int) -> Floats:
    """The benchmark players' for three keepers, in metres and degrees. Further players take 3 m."""
    teammates = keepers - 1
    nearest_first = [2.0] + [3.0] * (teammates - 1)
    distances = [2.0, *nearest_first * 3, *[3.0] * teammates, *[4.0] * teammates]
    return np.array(distances + [10.0] * teammates)


@lane_kernel
def team_turn(memory: Any, observation: Any, reward: float, flags: int, action: Any) -> bool:
    learners, basis, waits, timing = memory
    ended, frozen = flags & (TERMINATED | TRUNCATED), flags & FROZEN
    for keeper in range(len(waits)):
        wait = waits[keeper]
        wait.seconds += timing.elapsed
        if flags & FIRST:
            wait.has_acted = False
        # The episode's end is news to every keeper who has had the ball.
        if wait.has_acted if ended else keeper == timing.decider:
            own = frozen | ended | (0 if wait.has_acted else FIRST)
            learner = lane_of(learners, keeper)
            action[0] = sarsa(
                learner, basis, observation, wait.seconds, own, encode, value, gradient
            )
            wait.seconds, wait.has_acted = 0.0, True
    return True


@dataclass(eq=False, repr=False)
class KeepawaySarsa(CompiledAgent):
    """Sarsa over radial basis functions of each variable, clipped to `low` and `high`."""

    alpha: float = setting(0.05, high=2)
    epsilon: float = setting(0.1)
    decay: float = setting(1.0)
    sigma: float = setting(0.25, 0.05, 100)
    low: Bound = field(default=None, kw_only=True)
    high: Bound = field(default=None, kw_only=True)

    def _build(self) -> tuple[tuple[Any, ...], Callable[..., bool]]:
        lanes, keepers = self._lanes, count_keepers(self.task)
        low, high = observed_range(self.task, self.low, self.high)
        widths = tile_widths(keepers)
        weights, slopes = keepers * int(count_centres(low, high, widths).sum()), ACTIVE * len(low)
        check_memory(lanes, keepers * learner_bytes(weights, slopes, False), "narrow low and high")
        rates = {"alpha": self.alpha, "decay": self.decay, "gamma": 1.0, "fading": 0.0}
        everyone = make_learner(lanes * keepers, weights, slopes, keepers, replacing=False, **rates)
        learners = Learner(*(rows.reshape(lanes, keepers, *rows.shape[1:]) for rows in everyone))
        waits = records(lanes * keepers, seconds=0.0, has_acted=False).reshape(lanes, keepers)
        basis = make_radial(lanes, low, high, widths, self.sigma)
        return (learners, basis, waits, self._timing), team_turn

    def _forget(self, lane: int, random: np.random.Generator) -> None:
        learners: Learner = self._memory[0]
        learners.state["epsilon"][lane] = self.epsilon
        learners.stream["key"][lane] = random.integers(2**63, size=(self.task.deciders, 2))
        learners.weights[lane] = 0.0
