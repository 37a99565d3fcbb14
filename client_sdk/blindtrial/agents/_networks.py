"""A genome's network, laid out in arrays of a fixed size for a kernel to run."""

import math
from itertools import accumulate, chain
from typing import Any, NamedTuple

import numpy as np

from blindtrial.agents._compiled import Rows, lane_kernel, records
from blindtrial.agents._genomes import MAX_HIDDEN, MAX_NEW_LINKS, Genome, History

_STEEPNESS = 4.924273


class Network(NamedTuple):
    """Nodes are laid out in the order they are computed: inputs, hidden nodes, outputs."""

    size: Rows
    ends: Rows  # for each node past the inputs, where its links end in the arrays below
    sources: Rows
    weights: Rows


def count_nodes(inputs: int, outputs: int) -> int:
    return inputs + MAX_HIDDEN + outputs


def count_links(inputs: int, outputs: int) -> int:
    return inputs * outputs + MAX_NEW_LINKS


def make_networks(lanes: int, inputs: int, outputs: int) -> Network:
    return Network(
        records(lanes, inputs=inputs, hidden=0, outputs=outputs),
        np.zeros((lanes, MAX_HIDDEN + outputs), np.int64),
        np.zeros((lanes, count_links(inputs, outputs)), np.uint32),
        np.zeros((lanes, count_links(inputs, outputs))),
    )


def express(genome: Genome, history: History, network: Network) -> None:
    """Write the genome into one lane's network."""
    hidden = genome.hidden(history)
    computed = [*hidden, *range(history.inputs, history.inputs + history.outputs)]
    place = {node: history.inputs + i for i, node in enumerate(computed)}
    genes: dict[int, list[int]] = {node: [] for node in computed}
    links = genome.links(history)
    for gene in np.flatnonzero(genome.enabled).tolist():
        genes[links[gene][1]].append(gene)
    order = list(chain(*genes.values()))
    network.size["hidden"] = len(hidden)
    network.ends[: len(computed)] = list(accumulate(map(len, genes.values())))
    network.sources[: len(order)] = [place.get(links[gene][0], links[gene][0]) for gene in order]
    network.weights[: len(order)] = genome.weights[order]


@lane_kernel
def squash(x: float) -> float:
    """NEAT's steepened sigmoid."""
    return 0.5 + 0.5 * math.tanh(0.5 * _STEEPNESS * x)


@lane_kernel
def activate(network: Network, nodes: Any) -> int:
    """Compute `nodes` from the inputs at its start, and return where the outputs begin.

    They are left unsquashed, because large sums would all round to 1 and tie.
    """
    size, link = network.size, 0
    for node in range(size.hidden + size.outputs):
        total = 0.0
        while link < network.ends[node]:
            total += network.weights[link] * nodes[network.sources[link]]
            link += 1
        nodes[size.inputs + node] = squash(total) if node < size.hidden else total
    return int(size.inputs + size.hidden)
