"""An underpowered car must rock back and forth to climb out of a valley.

Source: Whiteson, Taylor and Stone (2009), "Critical factors in the empirical performance of
temporal difference and evolutionary methods for reinforcement learning", section 3.1. The dynamics
are those of Gymnasium's `MountainCar-v0`; its start, its time limit and its demand that the car
reach the goal moving forwards are not. The paper's sensor noise is `sensor_noise`. It gives its
Gaussian starts a mean of 0 without saying from where; here they are centred on the fixed start.

Observation: position in [−1.2, 0.6] and velocity in [−0.07, 0.07].

Actions: 0 pushes left, 1 coasts, 2 pushes right.

Reward: −1 for every step.

Start: `"random"` is uniform over the whole range of both, so one start in 18 is past the goal and
usually ends in one step. `"fixed"` is at rest on the valley floor, (−π/6, 0).

End: the position is 0.5 or more. Nothing else ends an episode early, so failing never pays. With a
budget of steps every agent has the same total, so score such a task `per_episode` or `final`.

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

LEFT, RIGHT, GOAL = -1.2, 0.6, 0.5
FLOOR = -math.pi / 6
TOP_SPEED = 0.07


@kernel
def reset(state: Record, theta: Record, stream: Record) -> None:
    if theta.start_sigma > 0.0:
        state.position = min(max(FLOOR + theta.start_sigma * normal(stream), LEFT), RIGHT)
        state.velocity = min(max(theta.start_sigma * normal(stream), -TOP_SPEED), TOP_SPEED)
    elif theta.start == FIXED_START:
        state.position, state.velocity = FLOOR, 0.0
    else:
        state.position = uniform(stream, LEFT, RIGHT)
        state.velocity = uniform(stream, -TOP_SPEED, TOP_SPEED)


@kernel
def step(state: Record, theta: Record, action: int, stream: Record) -> tuple[float, bool]:
    push = (action - 1) * theta.force - theta.gravity * math.cos(3.0 * state.position)
    velocity = min(max(state.velocity + push, -TOP_SPEED), TOP_SPEED)
    position = min(max(state.position + velocity, LEFT), RIGHT)
    # The wall stops the car. A test of the velocity's sign would be mispredicted half of the time.
    state.position, state.velocity = position, max(velocity, 0.0 if position == LEFT else velocity)
    return -1.0, position >= GOAL


@kernel
def observe(state: Record, theta: Record, observation: Record) -> None:
    observation[0] = state.position
    observation[1] = state.velocity


DOMAIN = Domain(
    name="mountain-car",
    version=1,
    doc=__doc__,
    parameters=(
        Parameter("force", 0.001, "Change of velocity from one push.", low=0, high=1),
        Parameter("gravity", 0.0025, "Change of velocity on the steepest slope.", low=0, high=1),
        Parameter(
            "start_sigma",
            0.0,
            "Above 0, replaces `start`: position and velocity are Gaussian around the fixed "
            "start, with this standard deviation, and clipped to their ranges.",
            low=0,
        ),
    ),
    state=np.dtype([("position", "f8"), ("velocity", "f8")]),
    observation_space=box([LEFT, -TOP_SPEED], [RIGHT, TOP_SPEED]),
    action_space=Discrete(3),
    max_episode_steps=5000,
    reset=reset,
    step=step,
    observe=observe,
)
