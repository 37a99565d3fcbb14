import math
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from gymnasium.spaces import Discrete

from blindtrial.agents import Neat
from blindtrial_envs.step import FIRST, FROZEN, NEW_TRIAL, TERMINATED, TRUNCATED
from blindtrial_eval.baselines import genomes as _genomes
from blindtrial_eval.baselines.compiled import one_lane
from blindtrial_eval.baselines.genomes import Genome, History, add_link, add_node, cross, distance
from blindtrial_eval.baselines.networks import activate, count_sums, express, make_networks
from blindtrial_eval.baselines.population import Breeding, Population
from tests.support.reference import box, competition, made_up_task, scores, turn

START = FIRST | NEW_TRIAL
# Stanley and Miikkulainen's settings for XOR.
XOR = Breeding(
    size=150,
    mutation_power=2.5,
    add_node=0.03,
    add_link=0.05,
    weight_coefficient=0.4,
    species_target=10,
    interspecies=0.001,
)


def output(genome, history, inputs):
    """The first output, straight from the definition."""
    genes = list(zip(genome.links(history), genome.weights, genome.enabled, strict=True))

    @cache
    def value(node):
        if node < history.inputs:
            return inputs[node]
        total = sum(w * value(source) for (source, to), w, on in genes if on and to == node)
        return 1 / (1 + math.exp(min(-4.924273 * total, 700)))

    return value(history.inputs)


def solve_xor(breeding, seed, generations):
    history = History(3, 1, bias=True)
    population = Population(history, breeding, np.random.default_rng(seed))
    for _ in range(generations):
        fitness = []
        for genome in population.genomes:
            errors = [
                abs(output(genome, history, (a, b, 1)) - (a ^ b)) for a, b in np.ndindex(2, 2)
            ]
            if max(errors) < 0.5:
                return genome.hidden(history)
            fitness.append((4 - sum(errors)) ** 2)
        population.breed(fitness)
        assert len(population.genomes) == breeding.size
    return None


@pytest.mark.parametrize("seed", range(3))
def test_xor_is_solved_by_growing_a_node(seed):
    assert solve_xor(XOR, seed, 200)


def test_xor_is_not_solved_without_structural_mutation():
    assert solve_xor(replace(XOR, add_node=0.0, add_link=0.0), 0, 40) is None


def test_the_champion_beats_minus_60_after_100000_episodes():
    source = competition(episodes=100_000, score="final", probes={"episodes": 1000})
    assert scores(source, "neat", lanes=2).mean() > -60


def test_continuous_actions_evolve_toward_the_best_ones():
    task, best = made_up_task(actions=box([0, -10], [1, 10])), np.array([0.8, -3.0])
    agent = Neat(task, [0], bins=0, population=50, episodes_per_evaluation=1, mutation_power=0.1)
    for episode in range(1000):
        action = turn(agent, [0.2], flags=FIRST if episode else START)
        turn(agent, [0.2], -np.sum(((action - best) / [1, 20]) ** 2), TERMINATED)
    assert turn(agent, [0.2], flags=FIRST | FROZEN) == pytest.approx(best, rel=0.05)


def test_a_genome_grown_to_its_limit_fits_its_network_and_computes_the_same():
    history, random = History(3, 1, bias=True), np.random.default_rng(0)
    genome = _genomes.first_genome(history, random)
    for _ in range(300):
        genome = add_link(add_node(genome, history, random), history, random)
    assert len(genome.numbers) == 3 + _genomes.MAX_NEW_LINKS
    network = one_lane(make_networks(1, 3, 1), 0)
    express(genome, history, network)
    sums = np.ones(count_sums(1))
    size = np.rec.array(np.array(network.size))
    total = sums[activate(network._replace(size=size), range(3), (0.3, -0.2, 1), sums)]
    expected = output(genome, history, (0.3, -0.2, 1))
    assert 1 / (1 + math.exp(-4.924273 * total)) == pytest.approx(expected)


def genome_of(genes):
    return Genome(np.array([*genes]), np.array([*genes.values()], float), np.ones(len(genes), bool))


def test_distance_counts_unmatched_genes_and_the_mean_weight_difference():
    a, b = genome_of({0: 1, 1: 2, 3: 9}), genome_of({0: 2, 1: -1, 2: 9, 7: 9})
    assert distance(a, b, 0.4) == distance(b, a, 0.4) == pytest.approx(3 + 0.4 * 2)


def test_a_child_has_the_fitter_parents_links():
    a, b = genome_of({0: 1, 1: 2, 3: 9}), genome_of({0: 2, 1: -1, 2: 5})
    child = cross(a, b, np.random.default_rng(0), average=True)
    assert (child.numbers.tolist(), child.weights.tolist()) == ([0, 1, 3], [1.5, 0.5, 9])


def test_species_settle_near_their_target():
    history, counts = History(3, 1, bias=True), []
    population = Population(history, XOR, np.random.default_rng(0))
    for _ in range(50):
        population.breed([0.0] * XOR.size)
        counts.append(len(population.species))
    assert counts[0] == 1
    assert 5 <= np.mean(counts[-25:]) <= 20


def test_the_papers_representation_has_60_weights():
    agent = Neat(made_up_task(box([0, 0], [1, 1]), Discrete(3)), [0])
    turn(agent, [0, 0], flags=START)
    assert {len(genome.weights) for genome in agent._populations[0].genomes} == {60}


def test_each_genome_plays_its_episodes_and_probes_play_the_champion():
    agent = Neat(made_up_task(actions=box([-1], [1])), [0], population=3, episodes_per_evaluation=2)
    actions = []
    for episode, reward in enumerate([0, 9, 4, 6, 8, 1]):
        actions.append(turn(agent, [0.5], flags=FIRST if episode else START)[0])
        turn(agent, [0.5], reward, TERMINATED)
    assert actions[::2] == actions[1::2] and len(set(actions)) == 3
    assert turn(agent, [0.5], flags=FIRST | FROZEN)[0] == actions[2]


def test_an_episode_cut_short_by_the_budget_is_no_evaluation():
    task = made_up_task(actions=box([-1], [1]), episodes=None, steps=3)
    agent = Neat(task, [0], episodes_per_evaluation=1)
    first = turn(agent, [0.5], flags=START)
    turn(agent, [0.5], -1.0)
    turn(agent, [0.5], -1.0, TERMINATED)
    turn(agent, [0.5], flags=FIRST)
    turn(agent, [0.5], -1.0, TRUNCATED)
    assert turn(agent, [0.5], flags=FIRST | FROZEN) == first


def test_unbounded_spaces_get_finite_actions():
    actions = box([-np.inf, 0, -1], [np.inf, np.inf, 1])
    agent = Neat(made_up_task(box([-np.inf] * 9, [np.inf] * 9), actions), [0], bins=0)
    for flags, x in ((START, 3e38), (0, -3e38), (0, 0.0)):
        action = turn(agent, [x] * 9, flags=flags)
        assert np.isfinite(action).all() and actions.contains(action)
