"""Keepaway positions set up by hand, which the kernels can play as plain Python."""

import cmath
import math
from types import SimpleNamespace

import numpy as np


def towards(degrees):
    return cmath.rect(1.0, math.radians(degrees))


def body(position=0j, velocity=0j, facing=0.0, pace=1.0):
    return SimpleNamespace(
        position=complex(position), velocity=complex(velocity), facing=towards(facing), pace=pace
    )


def game(ball, keepers, takers, **fields):
    """Each body may be given as just its position. Everyone believes what is true."""
    world = [x if hasattr(x, "position") else body(x) for x in (ball, *keepers, *takers)]
    beliefs = np.array([[SimpleNamespace(**vars(x)) for x in world] for _ in world])
    defaults = {
        "first_taker": 1 + len(keepers),
        "bodies": len(world),
        "field_size": 20.0,
        "sight_noise": 0.0,
        "actuator_noise": 0.0,
        "stale_sight": False,
        "blind_phase": 0,
        "clock": 1,
        "last_cycle": 3000,
        "ending": 0,
        "taken_for": 0,
        "holder": -1,
        "receiver": -1,
        "ranked": np.zeros(10, int),
        "variables": np.zeros(25),
        "commands": [SimpleNamespace(dash=0.0, turn=0.0, kick=0j) for _ in world],
    }
    return SimpleNamespace(world=world, beliefs=beliefs, **defaults | fields)


# A stand-in for a random stream, where `uniform` is replaced by `draw`: the share of its range.
LOWEST, MIDDLE, HIGHEST = 0.0, 0.5, 1.0


def draw(share, low, high):
    return low + share * (high - low)
