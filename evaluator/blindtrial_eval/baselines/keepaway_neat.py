"""NEAT for keepaway: one network plays every keeper, and the promising ones play more episodes.

Source: Whiteson, Taylor and Stone (2009), section 3.2.2 and table 3.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from blindtrial_eval.baselines.compiled import one_lane
from blindtrial_eval.baselines.neat import Neat
from blindtrial_eval.baselines.networks import express
from blindtrial_eval.baselines.parameters import setting


class Schedule:
    """Shares out one generation's episodes.

    Every genome plays `fewest`. Then, an episode at a time, the best that has played under `most`
    plays again, until `episodes` are spent.
    """

    def __init__(self, genomes: int, fewest: int, most: int, episodes: int) -> None:
        self._fewest, self._most = min(fewest, most), most
        self._left = min(episodes, genomes * most)
        self._totals, self._counts = [0.0] * genomes, [0] * genomes
        self.means = np.full(genomes, -np.inf)
        self._contenders = np.full(genomes, np.inf)  # one that has yet to play comes first
        # Who plays next, and how many episodes.
        self.member, self.episodes = 0, self._fewest

    def book(self, total: float) -> bool:
        """Note the sum of the member's returns, and pick the next. Return whether there is one."""
        member = self.member
        self._left -= self.episodes
        self._totals[member] += total
        self._counts[member] += self.episodes
        self.means[member] = mean = self._totals[member] / self._counts[member]
        self._contenders[member] = mean if self._counts[member] < self._most else -np.inf
        self.member = int(self._contenders.argmax())
        fresh = self._counts[self.member] == 0
        self.episodes = self._fewest if fresh else 1
        return fresh or self._left > 0


@dataclass(eq=False, repr=False)
class KeepawayNeat(Neat):
    """`episodes_per_evaluation` is each genome's first share of a generation's `evaluations`.

    Where episodes do not vary, set `most_episodes` to 1.
    """

    episodes_per_evaluation: int = setting(10, 1, 10**9)
    most_episodes: int = setting(100, 1, 10**9)
    evaluations: int = setting(6000, 1, 10**9)
    bins: int = setting(0, 0, 10_000)
    structural: bool = setting(True)
    mutation_power: float = setting(2.5, high=100)
    weight_coefficient: float = setting(2.0, high=1000)
    species_target: int = setting(20, 1, 10_000)
    interspecies: float = setting(0.05)

    def _build(self) -> tuple[tuple[Any, ...], Callable[..., bool]]:
        self._schedules: dict[int, Schedule] = {}
        return super()._build()

    def _forget(self, lane: int, random: np.random.Generator) -> None:
        self._plan(lane)
        super()._forget(lane, random)

    def _plan(self, lane: int) -> None:
        shares = self.episodes_per_evaluation, self.most_episodes, self.evaluations
        self._schedules[lane] = Schedule(self.population, *shares)

    def _think(self, lane: int) -> None:
        population, schedule = self._populations[lane], self._schedules[lane]
        state, played = self._memory[0].state[lane], schedule.member
        going_on = schedule.book(float(state["total"]))
        if not going_on or population.generation == 0:
            self._set_champion(lane, int(schedule.means.argmax()))
        if not going_on:
            population.breed(schedule.means.tolist())
            self._plan(lane)
        if going_on and schedule.member == played:  # its network is still in place
            state["episodes_left"], state["total"] = schedule.episodes, 0.0
        else:
            self._start_evaluation(lane)

    def _start_evaluation(self, lane: int) -> None:
        population, schedule = self._populations[lane], self._schedules[lane]
        genome, state = population.genomes[schedule.member], self._memory[0].state[lane]
        express(genome, population.history, one_lane(self._memory[1], lane))
        state["episodes_left"], state["total"] = schedule.episodes, 0.0
