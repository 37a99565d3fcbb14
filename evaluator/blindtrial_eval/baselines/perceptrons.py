"""Perceptrons as approximators of action values: one layer, or one hidden layer of sigmoids.

Every node has a bias. The weights are laid out node by node, the hidden nodes first.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from blindtrial_eval.baselines.compiled import Rows, lane_kernel, records
from blindtrial_eval.baselines.inputs import fill_inputs
from blindtrial_eval.baselines.td_learning import sarsa


class Perceptron(NamedTuple):
    shape: Rows
    low: Rows
    high: Rows
    inputs: Rows  # the last is the bias, always 1
    top: Rows  # what feeds the outputs: the hidden nodes or else the inputs, and a bias


def count_weights(inputs: int, hidden: int, outputs: int) -> int:
    return hidden * (inputs + 1) + outputs * ((hidden or inputs) + 1)


def make_perceptron(
    lanes: int, dimensions: int, inputs: int, *, bins: int, hidden: int, squashed: bool
) -> Perceptron:
    """The caller fills in `low` and `high`."""
    return Perceptron(
        records(lanes, bins=bins, hidden=hidden, squashed=squashed),
        np.zeros((lanes, dimensions)),
        np.zeros((lanes, dimensions)),
        np.ones((lanes, inputs + 1)),
        np.ones((lanes, (hidden or inputs) + 1)),
    )


@lane_kernel
def _sigmoid(x: float) -> float:
    return 1.0 / (1.0 + math.exp(-x))


@lane_kernel
def _weighted_sum(weights: Any, start: int, layer: Any) -> float:
    total = 0.0
    for i in range(len(layer)):
        total += weights[start + i] * layer[i]
    return total


@lane_kernel
def _output_start(net: Perceptron, action: int) -> int:
    return int(net.shape.hidden * len(net.inputs) + action * len(net.top))


@lane_kernel
def _encode(net: Perceptron, observation: Any) -> None:
    fill_inputs(observation, net.low, net.high, net.shape.bins, net.inputs)
    if net.shape.hidden == 0:
        for i in range(len(net.inputs)):
            net.top[i] = net.inputs[i]


@lane_kernel
def _value(net: Perceptron, weights: Any, action: int) -> float:
    for node in range(net.shape.hidden):
        net.top[node] = _sigmoid(_weighted_sum(weights, node * len(net.inputs), net.inputs))
    total = _weighted_sum(weights, _output_start(net, action), net.top)
    return _sigmoid(total) if net.shape.squashed else total


@lane_kernel
def _gradient(net: Perceptron, weights: Any, action: int, indexes: Any, slopes: Any) -> float:
    """Backpropagate from the activations that `_value` has just left."""
    start, slope, k = _output_start(net, action), 1.0, 0
    if net.shape.squashed:
        output = _sigmoid(_weighted_sum(weights, start, net.top))
        slope = output * (1.0 - output)
    for node in range(net.shape.hidden):
        through = slope * weights[start + node] * net.top[node] * (1.0 - net.top[node])
        for i in range(len(net.inputs)):
            indexes[k], slopes[k] = k, through * net.inputs[i]
            k += 1
    for i in range(len(net.top)):
        indexes[k + i], slopes[k + i] = start + i, slope * net.top[i]
    return 1.0


@lane_kernel
def perceptron_turn(memory: Any, observation: Any, reward: float, flags: int, action: Any) -> bool:
    action[0] = sarsa(memory[0], memory[1], observation, reward, flags, _encode, _value, _gradient)
    return True
