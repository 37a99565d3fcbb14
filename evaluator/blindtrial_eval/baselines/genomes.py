"""NEAT's genomes: feed-forward networks as lists of links, and how they mutate and mate.

Source: Stanley and Miikkulainen (2002), "Evolving neural networks through augmenting topologies",
with the details of Stanley's NEAT 1.2.1. Inputs are numbered first, then outputs, then the rest.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from graphlib import TopologicalSorter
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

# How far a genome may grow beyond the first ones, so that any network fits in fixed memory.
MAX_NEW_LINKS = 256
MAX_HIDDEN = MAX_NEW_LINKS // 2  # each takes two links

_LARGEST_WEIGHT = 8.0
_LINK_TRIES = 20
_STAYS_DISABLED = 0.75


class History:
    """Every link that a population has had. A link's innovation number is its place in `links`."""

    def __init__(self, inputs: int, outputs: int, bias: bool) -> None:
        """With `bias`, the last input is always 1."""
        self.inputs, self.outputs = inputs, outputs
        self.bias = inputs - 1 if bias else None
        self.links = [(i, inputs + o) for o in range(outputs) for i in range(inputs)]
        self._numbers = {link: number for number, link in enumerate(self.links)}
        self._splits: dict[int, int] = {}

    def number(self, source: int, target: int) -> int:
        if (source, target) not in self._numbers:
            self._numbers[source, target] = len(self.links)
            self.links.append((source, target))
        return self._numbers[source, target]

    def node_within(self, number: int) -> int:
        """The hidden node that splits a link, the same in every genome that splits it."""
        return self._splits.setdefault(number, self.inputs + self.outputs + len(self._splits))


@dataclass(frozen=True, eq=False)
class Genome:
    """A gene for each link, in rising order of innovation number. The arrays are never changed."""

    numbers: NDArray[np.int64]
    weights: NDArray[np.float64]
    enabled: NDArray[np.bool_]

    def links(self, history: History) -> list[tuple[int, int]]:
        return [history.links[number] for number in self.numbers.tolist()]

    def hidden(self, history: History) -> list[int]:
        """The hidden nodes, each after all that feed it."""
        first, given = history.inputs + history.outputs, history.inputs * history.outputs
        order: TopologicalSorter[int] = TopologicalSorter()
        for number in self.numbers[given:].tolist():
            order.add(*reversed(history.links[number]))
        return [node for node in order.static_order() if node >= first]

    def with_gene(self, number: int, weight: float) -> "Genome":
        at = np.searchsorted(self.numbers, number)
        return Genome(
            np.insert(self.numbers, at, number),
            np.insert(self.weights, at, weight),
            np.insert(self.enabled, at, True),
        )


def first_genome(history: History, random: Generator) -> Genome:
    """Every input linked to every output."""
    size = history.inputs * history.outputs
    return Genome(np.arange(size), random.uniform(-1.0, 1.0, size), np.ones(size, bool))


def _matching(a: Genome, b: Genome) -> tuple[Any, Any]:
    """Where in `a`, and where in `b`, are the genes that both have."""
    in_b = np.searchsorted(b.numbers[:-1], a.numbers)
    in_a = (b.numbers[in_b] == a.numbers).nonzero()[0]
    return in_a, in_b[in_a]


def distance(a: Genome, b: Genome, weight_coefficient: float) -> float:
    """Disjoint and excess genes count 1 each, however large the genomes."""
    in_a, in_b = _matching(a, b)
    unmatched = len(a.numbers) + len(b.numbers) - 2 * len(in_a)
    apart = np.abs(a.weights[in_a] - b.weights[in_b]).sum() / len(in_a)
    return float(unmatched + weight_coefficient * apart)


def cross(fitter: Genome, other: Genome, random: Generator, *, average: bool) -> Genome:
    """The child has the fitter parent's links, and so has no cycle either."""
    ours, theirs = _matching(fitter, other)
    weights, enabled = fitter.weights.copy(), fitter.enabled.copy()
    share = 0.5 if average else random.random(len(ours)) < 0.5
    weights[ours] = share * weights[ours] + (1.0 - share) * other.weights[theirs]
    revived = random.random(len(ours)) >= _STAYS_DISABLED
    enabled[ours] = (enabled[ours] & other.enabled[theirs]) | revived
    return Genome(fitter.numbers, weights, enabled)


def mutate_weights(genome: Genome, power: float, random: Generator) -> Genome:
    """Most weights are nudged by up to `power`. Some are replaced by the nudge, or left alone."""
    size = len(genome.weights)
    nudged, replaced = np.ones(size), np.zeros(size)
    if random.random() < 0.5:  # a severe mutation
        nudged[:], replaced[:] = 0.7, 0.2
    elif size >= 10:
        newest = slice(size - size // 5, size)
        nudged[newest], replaced[newest] = 0.5, 0.2
    nudges, lots = random.uniform(-power, power, size), random.random(size)
    others = np.where(lots < nudged + replaced, nudges, genome.weights)
    weights = np.where(lots < nudged, genome.weights + nudges, others)
    return replace(genome, weights=weights.clip(-_LARGEST_WEIGHT, _LARGEST_WEIGHT))


def _has_room(genome: Genome, history: History, links: int) -> bool:
    return len(genome.numbers) + links <= history.inputs * history.outputs + MAX_NEW_LINKS


def add_node(genome: Genome, history: History, random: Generator) -> Genome:
    """Split a link in two. The first half has weight 1, and the second the old weight."""
    links = genome.links(history)
    splittable = [i for i in np.flatnonzero(genome.enabled) if links[i][0] != history.bias]
    if not splittable or not _has_room(genome, history, 2):
        return genome
    gene = splittable[random.integers(len(splittable))]
    (source, target), node = links[gene], history.node_within(int(genome.numbers[gene]))
    if (source, node) in links:  # it was split before, and has been enabled again
        return genome
    enabled = genome.enabled.copy()
    enabled[gene] = False
    grown = replace(genome, enabled=enabled).with_gene(history.number(source, node), 1.0)
    return grown.with_gene(history.number(node, target), genome.weights[gene])


def add_link(genome: Genome, history: History, random: Generator) -> Genome:
    """Join two nodes that have no link yet, if a few tries find two that make no cycle."""
    hidden = genome.hidden(history)
    if not hidden or not _has_room(genome, history, 1):
        return genome
    fed = defaultdict(list)
    for source, target in genome.links(history):
        fed[source].append(target)
    sources = [*range(history.inputs), *hidden]
    targets = [*range(history.inputs, history.inputs + history.outputs), *hidden]
    for _ in range(_LINK_TRIES):
        source, target = (nodes[random.integers(len(nodes))] for nodes in (sources, targets))
        downstream = {target}
        for node in hidden:
            if node in downstream:
                downstream.update(fed[node])
        if target not in fed[source] and source not in downstream:
            return genome.with_gene(history.number(source, target), random.uniform(-1.0, 1.0))
    return genome
