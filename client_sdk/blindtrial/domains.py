"""All that a compiled domain in another package needs; see docs/own-environments.md.

A domain is three kernels for one lane, and a `Domain` that describes them:

    reset(state, theta, stream)                                 start an episode
    step(state, theta, action, stream) -> (reward, terminated)
    observe(state, theta, observation)                          fill in a float64 vector

Importing this module imports Numba.
"""

from blindtrial_envs.compiling import kernel
from blindtrial_envs.domain import FIXED_START, RANDOM_START, Domain
from blindtrial_envs.parameters import Parameter
from blindtrial_envs.spaces import box
from blindtrial_envs.streams import integer, normal, uniform

__all__ = [
    "FIXED_START",
    "RANDOM_START",
    "Domain",
    "Parameter",
    "box",
    "integer",
    "kernel",
    "normal",
    "uniform",
]
