"""Random actions: the floor that any agent should beat."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from blindtrial_envs.spaces import action_layout, find_mask
from blindtrial_envs.step import Step
from blindtrial_eval.protocol.task import Task

# SplitMix64: Steele, Lea and Flood (2014), "Fast splittable pseudorandom number generators".
_STRIDE = np.uint64(0x9E3779B97F4A7C15)


def _mix(words: Any) -> Any:
    words = (words ^ words >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ words >> 27) * np.uint64(0x94D049BB133111EB)
    return words ^ words >> 31


class Random:
    """Uniform within bounds, exponential from a single bound, and logistic where there is none.

    It heeds an `action_mask`, in `info` or in a Dict observation.

    An action is a hash of the lane's seed and its count of steps, so all lanes draw in one go.
    """

    def __init__(self, task: Task, seeds: Sequence[int]) -> None:
        self._layout = action_layout(task.action_space)
        dimensions = np.arange(1, self._layout.size + 1, dtype=np.uint64)
        self._training = _mix(_mix(np.array(seeds, np.uint64))[:, None] + dimensions * _STRIDE)
        self._probing = self._training

    def act(self, step: Step) -> Any:
        frozen = step.frozen[:, None]
        if frozen.any():
            # A probe branches off from training, and leaves it where it was.
            self._training = np.where(frozen, self._training, self._training + _STRIDE)
            self._probing = np.where(frozen, _mix(self._probing + _STRIDE), self._training)
        else:
            self._probing = self._training = self._training + _STRIDE
        shares = ((_mix(self._probing) >> 12) + 0.5) * 2.0**-52
        mask = find_mask(step.observations, step.info or {})
        return self._layout.for_batch(self._layout.spread(shares, mask))
