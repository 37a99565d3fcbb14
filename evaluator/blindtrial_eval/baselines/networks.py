"""A genome's network, laid out in arrays of a fixed size for a kernel to run."""

import math
from itertools import accumulate, chain
from typing import Any, NamedTuple

import numpy as np

from blindtrial_eval.baselines.compiled import Rows, lane_kernel, records
from blindtrial_eval.baselines.genomes import MAX_HIDDEN, MAX_NEW_LINKS, Genome, History

_STEEPNESS = 4.924273


class Network(NamedTuple):
    """Links are grouped by their source: first the inputs, then hidden nodes in computing order.

    Most binned inputs are 0, and this way their links are never visited.
    """

    size: Rows
    starts: Rows  # for each source and one more, where its links begin in the arrays below
    targets: Rows  # counted from the first hidden node; the outputs come last
    weights: Rows


def count_sums(outputs: int) -> int:
    return MAX_HIDDEN + outputs


def count_links(inputs: int, outputs: int) -> int:
    return inputs * outputs + MAX_NEW_LINKS


def make_networks(lanes: int, inputs: int, outputs: int) -> Network:
    return Network(
        records(lanes, inputs=inputs, hidden=0, outputs=outputs),
        np.zeros((lanes, inputs + MAX_HIDDEN + 1), np.uint32),
        np.zeros((lanes, count_links(inputs, outputs)), np.uint32),
        np.zeros((lanes, count_links(inputs, outputs))),
    )


def express(genome: Genome, history: History, network: Network) -> None:
    """Write the genome into one lane's network."""
    hidden, inputs = genome.hidden(history), history.inputs
    place = {node: i for i, node in enumerate([*hidden, *range(inputs, inputs + history.outputs)])}
    genes: dict[int, list[int]] = {node: [] for node in [*range(inputs), *hidden]}
    links = genome.links(history)
    for gene in genome.enabled.nonzero()[0].tolist():
        genes[links[gene][0]].append(gene)
    order = list(chain(*genes.values()))
    network.size["hidden"] = len(hidden)
    network.starts[1 : len(genes) + 1] = list(accumulate(map(len, genes.values())))
    network.targets[: len(order)] = [place[links[gene][1]] for gene in order]
    network.weights[: len(order)] = genome.weights[order]


@lane_kernel
def squash(x: float) -> float:
    """NEAT's steepened sigmoid."""
    return 0.5 + 0.5 * math.tanh(0.5 * _STEEPNESS * x)


@lane_kernel
def _send(network: Network, source: int, level: float, sums: Any) -> None:
    for link in range(network.starts[source], network.starts[source + 1]):
        sums[network.targets[link]] += network.weights[link] * level


@lane_kernel
def activate(network: Network, inputs: Any, levels: Any, sums: Any) -> int:
    """Compute `sums` from these inputs, the rest being 0, and return where the outputs begin.

    They are left unsquashed, because large sums would all round to 1 and tie.
    """
    size = network.size
    for node in range(size.hidden + size.outputs):
        sums[node] = 0.0
    for k in range(len(inputs)):
        _send(network, inputs[k], levels[k], sums)
    for node in range(size.hidden):
        _send(network, size.inputs + node, squash(sums[node]), sums)
    return int(size.hidden)
