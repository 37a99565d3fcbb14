"""Gives a piece of code its own copy of the process's global random generators."""

import random
import sys
from typing import Any

import numpy as np
from numpy.random.mtrand import get_bit_generator, set_bit_generator


class Generators:
    """Within `with`, `random`, `numpy.random` and PyTorch's CPU generator are this object's.

    They start from `seed`, keep whatever is done to them, and are put away again afterwards.
    """

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._python = random.Random(seed).getstate()
        self._numpy: Any = np.random.MT19937()
        np.random.RandomState(self._numpy).seed(seed)
        self._torch: Any = None

    def __enter__(self) -> None:
        self._swap()

    def __exit__(self, *exception: object) -> None:
        self._swap()

    def _swap(self) -> None:
        python, numpy = random.getstate(), get_bit_generator()
        random.setstate(self._python)
        # Copying NumPy's state would take longer than a step; its generator can be exchanged.
        set_bit_generator(self._numpy)
        self._python, self._numpy = python, numpy
        if generator := getattr(sys.modules.get("torch"), "default_generator", None):
            torch = generator.get_state()
            if self._torch is None:
                generator.manual_seed(self._seed)
            else:
                generator.set_state(self._torch)
            self._torch = torch
