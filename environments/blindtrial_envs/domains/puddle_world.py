"""A walker must reach the corner of a square without wading through two puddles.

Source: RL-Library's Puddle World. There the goal leaves out the walls, so a walker pressed into
the very corner has not arrived. Here it has, unless `goal_walls = false`. RL-Library has no time
limit.

Observation: x and y in [0, 1].

Actions: 0, 1, 2 and 3 move towards +x, −x, +y and −y.

Reward: −1 for every step but the one that reaches the goal, less `puddle_cost` times the depth in
each puddle. The puddles lie around the segments (0.1, 0.75)–(0.45, 0.75) and
(0.45, 0.4)–(0.45, 0.8), and the depth is `puddle_radius` less the distance to the segment.

Start: `"random"` is uniform over [0, 0.95]². `"fixed"` is (0.2, 0.5).

End: x and y are both 0.95 or more. Nothing else ends an episode early, so failing never pays.

Versions: 1.
"""

import math

import numpy as np
from gymnasium.spaces import Discrete

from blindtrial_envs.compiling import Record, kernel
from blindtrial_envs.domain import FIXED_START, Domain
from blindtrial_envs.parameters import Parameter
from blindtrial_envs.spaces import box
from blindtrial_envs.streams import normal, uniform

GOAL = 0.95
# Each segment runs along an axis: its left, right, bottom and top.
PUDDLES = ((0.1, 0.45, 0.75, 0.75), (0.45, 0.45, 0.4, 0.8))
MOVES = ((1.0, 0.0), (-1.0, 0.0), (0.0, 1.0), (0.0, -1.0))


@kernel
def _depth(x: float, y: float, radius: float) -> float:
    depth = 0.0
    for left, right, bottom, top in PUDDLES:
        across, along = x - min(max(x, left), right), y - min(max(y, bottom), top)
        depth += max(0.0, radius - math.sqrt(across * across + along * along))
    return depth


@kernel
def reset(state: Record, theta: Record, stream: Record) -> None:
    if theta.start == FIXED_START:
        state.x, state.y = 0.2, 0.5
    else:
        state.x = uniform(stream, 0.0, GOAL)
        state.y = uniform(stream, 0.0, GOAL)


@kernel
def step(state: Record, theta: Record, action: int, stream: Record) -> tuple[float, bool]:
    x = state.x + theta.stride * MOVES[action][0]
    y = state.y + theta.stride * MOVES[action][1]
    if theta.move_noise > 0.0:
        x += theta.move_noise * normal(stream)
        y += theta.move_noise * normal(stream)
    state.x = x = min(max(x, 0.0), 1.0)
    state.y = y = min(max(y, 0.0), 1.0)
    arrived = min(x, y) >= GOAL and (theta.goal_walls != 0 or max(x, y) < 1.0)
    wading = theta.puddle_cost * _depth(x, y, theta.puddle_radius)
    return (0.0 if arrived else -1.0) - wading, arrived


@kernel
def observe(state: Record, theta: Record, observation: Record) -> None:
    observation[0] = state.x
    observation[1] = state.y


DOMAIN = Domain(
    name="puddle-world",
    version=1,
    doc=__doc__,
    parameters=(
        Parameter("stride", 0.05, "Length of one move.", low=0, high=1),
        Parameter(
            "move_noise", 0.01, "Standard deviation of a move's error on each axis.", low=0, high=1
        ),
        Parameter("puddle_radius", 0.1, "How far a puddle reaches.", low=0, high=1),
        Parameter("puddle_cost", 400.0, "Cost of a step for each unit of depth.", low=0, high=1e9),
        Parameter("goal_walls", True, "Whether the goal includes the walls x = 1 and y = 1."),
    ),
    state=np.dtype([("x", "f8"), ("y", "f8")]),
    observation_space=box([0.0, 0.0], [1.0, 1.0]),
    action_space=Discrete(4),
    max_episode_steps=5000,
    reset=reset,
    step=step,
    observe=observe,
)
