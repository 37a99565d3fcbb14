"""NEAT as an agent: each genome in turn plays some episodes, and its mean return is its fitness.

The defaults are those of Whiteson, Taylor and Stone (2009) for mountain car, where only weights
evolve. `structural` switches on the mutations that add nodes and links.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from blindtrial_envs.errors import InputError
from blindtrial_envs.step import FIRST, FROZEN, TERMINATED, TRUNCATED
from blindtrial_eval.baselines.compiled import (
    CompiledAgent,
    Rows,
    for_each_lane,
    lane_kernel,
    one_lane,
    records,
)
from blindtrial_eval.baselines.genomes import History
from blindtrial_eval.baselines.inputs import count_inputs, sense
from blindtrial_eval.baselines.networks import (
    activate,
    count_links,
    count_sums,
    express,
    make_networks,
    squash,
)
from blindtrial_eval.baselines.parameters import (
    Bound,
    bounds,
    check_memory,
    observed_range,
    require_finite,
    setting,
)
from blindtrial_eval.baselines.population import Breeding, Population

_LARGEST_ACTION = 1e30


class Wiring(NamedTuple):
    """What turns observations into a network's inputs, and its outputs into actions."""

    state: Rows
    low: Rows
    high: Rows
    inputs: Rows  # the one that each dimension sets, then the bias if there is one
    levels: Rows  # what they are set to
    sums: Rows
    action_low: Rows  # empty for Discrete actions
    action_high: Rows


@lane_kernel
def _choose(wiring: Wiring, start: int, outputs: int, action: Any) -> None:
    nodes, best = wiring.sums, 0
    for k in range(outputs):
        if nodes[start + k] > nodes[start + best]:
            best = k
    action[0] = best
    for k in range(len(wiring.action_low)):
        low, high, output = wiring.action_low[k], wiring.action_high[k], nodes[start + k]
        if high - low < math.inf:
            output = low + (high - low) * squash(output)
        action[k] = min(max(output, low, -_LARGEST_ACTION), high, _LARGEST_ACTION)


@lane_kernel
def _keep_score(state: Any, reward: float, flags: int) -> None:
    if flags & FIRST:
        state.episode_return = 0.0
        return
    state.episode_return += reward
    state.steps_left -= 1
    # An episode that the trial's budget cut short says little about the genome.
    if flags & TERMINATED or (flags & TRUNCATED and state.steps_left != 0):
        state.total += state.episode_return
        state.episodes_left -= 1


@lane_kernel
def neat_turn(memory: Any, observation: Any, reward: float, flags: int, action: Any) -> bool:
    wiring, candidate, champion = memory
    if wiring.state.episodes_left == 0:
        return False
    bins = wiring.state.bins
    for d in range(len(observation)):
        which, wiring.levels[d] = sense(observation[d], wiring.low[d], wiring.high[d], bins)
        wiring.inputs[d] = d * max(bins, 1) + which
    if flags & FROZEN:
        start = activate(champion, wiring.inputs, wiring.levels, wiring.sums)
    else:
        _keep_score(wiring.state, reward, flags)
        start = activate(candidate, wiring.inputs, wiring.levels, wiring.sums)
    _choose(wiring, start, candidate.size.outputs, action)
    return True


@dataclass(eq=False, repr=False)
class Neat(CompiledAgent):
    """Evolves networks for Box observations, and Discrete or Box actions.

    Probes are played by the champion of the last whole generation, or during the first by the
    best so far. Under `meta` each trial starts a new population, unless `remember` is set.
    """

    population: int = setting(100, 2, 10_000)
    episodes_per_evaluation: int = setting(50, 1, 10**9)
    bins: int = setting(10, 0, 10_000)
    low: Bound = field(default=None, kw_only=True)
    high: Bound = field(default=None, kw_only=True)
    structural: bool = setting(False)
    add_node: float = setting(0.02)
    add_link: float = setting(0.1)
    mutation_power: float = setting(0.005, high=100)
    weight_coefficient: float = setting(0.4, high=1000)
    species_target: int = setting(4, 1, 10_000)
    interspecies: float = setting(0.001)

    def _build(self) -> tuple[tuple[Any, ...], Callable[..., bool]]:
        low, high = observed_range(self.task, self.low, self.high)
        if self.bins:
            require_finite(low, high, "set bins to 0")
        actions, lanes = self._actions, self._lanes
        if not (actions.labels or actions.is_real):
            raise InputError(
                f"It needs Discrete actions from 0 or a Box of floats, but these are {actions}. "
                "Try random."
            )
        # Each dimension's bins add up to 1, so they need no bias beside them.
        self._inputs = inputs = count_inputs(len(low), self.bins) + (not self.bins)
        self._outputs = outputs = actions.labels or actions.width
        # Two generations of genes, and the history of their links.
        lane_bytes = count_links(inputs, outputs) * (34 * self.population + 200)
        check_memory(lanes, lane_bytes, "lower population or bins")

        self._populations: dict[int, Population] = {}
        self._fitness: list[list[float]] = [[] for _ in range(lanes)]
        limits = np.zeros((2, 0)) if actions.labels else np.array(bounds(actions))
        wiring = Wiring(
            records(
                lanes, bins=self.bins, episodes_left=0, steps_left=0, episode_return=0.0, total=0.0
            ),
            for_each_lane(lanes, low),
            for_each_lane(lanes, high),
            for_each_lane(lanes, np.arange(len(low) + (not self.bins))),
            np.ones((lanes, len(low) + (not self.bins))),
            np.zeros((lanes, count_sums(outputs))),
            for_each_lane(lanes, limits[0]),
            for_each_lane(lanes, limits[1]),
        )
        candidate, champion = (make_networks(lanes, inputs, outputs) for _ in range(2))
        return (wiring, candidate, champion), neat_turn

    def _begin_trial(self, lane: int) -> None:
        super()._begin_trial(lane)
        self._memory[0].state["steps_left"][lane] = self.task.steps or -1

    def _forget(self, lane: int, random: np.random.Generator) -> None:
        breeding = Breeding(
            size=self.population,
            mutation_power=self.mutation_power,
            add_node=self.add_node * self.structural,
            add_link=self.add_link * self.structural,
            weight_coefficient=self.weight_coefficient,
            species_target=self.species_target,
            interspecies=self.interspecies,
        )
        history = History(self._inputs, self._outputs, bias=not self.bins)
        self._populations[lane], self._fitness[lane] = Population(history, breeding, random), []
        self._set_champion(lane, 0)
        self._start_evaluation(lane)

    def _think(self, lane: int) -> None:
        """Record the evaluation that has ended, and breed if it was the generation's last."""
        population, fitness = self._populations[lane], self._fitness[lane]
        fitness.append(float(self._memory[0].state["total"][lane]) / self.episodes_per_evaluation)
        whole = len(fitness) == self.population
        if whole or population.generation == 0:
            self._set_champion(lane, int(np.argmax(fitness)))
        if whole:
            population.breed(fitness)
            fitness.clear()
        self._start_evaluation(lane)

    def _set_champion(self, lane: int, member: int) -> None:
        population = self._populations[lane]
        express(population.genomes[member], population.history, one_lane(self._memory[2], lane))

    def _start_evaluation(self, lane: int) -> None:
        population, state = self._populations[lane], self._memory[0].state[lane]
        genome = population.genomes[len(self._fitness[lane])]
        express(genome, population.history, one_lane(self._memory[1], lane))
        state["episodes_left"], state["total"] = self.episodes_per_evaluation, 0.0
