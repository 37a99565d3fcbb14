"""A boat must come to rest at a buoy, against a current that it cannot see.

Observation: distance from the buoy in [−2, 2] and speed in [−1, 1].

Actions: 0 reverses, 1 drifts, 2 drives forwards.

Reward: −1 for every step.

Start: at rest, anywhere within 2 of the buoy; `"fixed"` is at −1.

End: distance and speed are both within 0.1. Failing never pays.

Versions: 1.
"""

import numpy as np
from gymnasium.spaces import Discrete

from blindtrial.domains import FIXED_START, Domain, Parameter, box, kernel, normal, uniform


@kernel
def reset(state, theta, stream):
    state.position = -1.0 if theta.start == FIXED_START else uniform(stream, -2.0, 2.0)
    state.speed = 0.0


@kernel
def step(state, theta, action, stream):
    force = (action - 1) + theta.current + 0.1 * normal(stream)
    state.speed = min(max(state.speed + 0.1 * force / theta.mass, -1.0), 1.0)
    state.position = min(max(state.position + 0.1 * state.speed, -2.0), 2.0)
    return -1.0, abs(state.position) < 0.1 and abs(state.speed) < 0.1


@kernel
def observe(state, theta, observation):
    observation[0], observation[1] = state.position, state.speed


DOMAIN = Domain(
    name="docking",
    version=1,
    doc=__doc__,
    parameters=(
        Parameter("mass", 1.0, "The boat's mass.", low=0, exclusive=True),
        Parameter("current", 0.0, "A steady force; the engine's is 1.", low=-1, high=1),
    ),
    state=np.dtype([("position", "f8"), ("speed", "f8")]),
    observation_space=box([-2, -1], [2, 1]),
    action_space=Discrete(3),
    max_episode_steps=300,
    reset=reset,
    step=step,
    observe=observe,
)
