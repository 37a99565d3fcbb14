"""A two-link pendulum, driven only at its middle joint, must swing its tip above the bar.

Source: Gymnasium's `Acrobot-v1`, which follows Sutton and Barto's book. The default dynamics,
start, reward and time limit are its own. Unlike it, this one shows the angles themselves, as
RL-Library's does, and not their sines and cosines.

`dynamics = "nips"` drops the centrifugal term, as Sutton's 1996 paper prints it. `"rl-library"`
has that library's reversed Coriolis sign, its four Euler substeps, and joints that stop at ±π and
do not wrap; set `start_spread = 0.5` for its random starts. The 2009 competition's scrambled
actions and its other goal are not offered.

Observation: the two joint angles in [−π, π], 0 hanging down, then their rates in ±4π and ±9π.

Actions: 0, 1 and 2 apply `torque` backwards, not at all and forwards.

Reward: −1 for every step but the one that reaches the goal, which pays 0.

Start: `"random"` draws all four numbers uniformly within ±`start_spread`. `"fixed"` hangs at rest.

End: the tip is more than `goal_height` above the bar. Nothing else ends an episode early, so
failing never pays.

Versions: 1.
"""

import math

import numpy as np
from gymnasium.spaces import Discrete

from blindtrial_envs.compiling import Record, kernel
from blindtrial_envs.domain import FIXED_START, Domain
from blindtrial_envs.parameters import Parameter
from blindtrial_envs.spaces import box
from blindtrial_envs.streams import uniform

DYNAMICS = ("book", "nips", "rl-library")
BOOK, NIPS, RL_LIBRARY = range(3)
TOP_RATE_1, TOP_RATE_2 = 4 * math.pi, 9 * math.pi

# The two angles and their rates, or how fast those four change.
Motion = tuple[float, float, float, float]


@kernel
def _slope(theta: Record, torque: float, motion: Motion) -> Motion:
    angle_1, angle_2, rate_1, rate_2 = motion
    mass_1, mass_2, length = theta.mass_1, theta.mass_2, theta.length_1
    centre_1, centre_2 = length / 2, theta.length_2 / 2
    coriolis = -1.0 if theta.dynamics == RL_LIBRARY else 1.0
    centrifugal = 0.0 if theta.dynamics == NIPS else 1.0

    coupling = mass_2 * length * centre_2
    bend, h = coupling * math.cos(angle_2), coupling * math.sin(angle_2)
    outer = mass_2 * centre_2**2 + theta.inertia
    d2 = outer + bend
    d1 = mass_1 * centre_1**2 + mass_2 * length**2 + theta.inertia + outer + 2 * bend
    f2 = mass_2 * centre_2 * theta.gravity * math.sin(angle_1 + angle_2)
    f1 = (mass_1 * centre_1 + mass_2 * length) * theta.gravity * math.sin(angle_1) + f2
    f1 -= h * rate_2 * (rate_2 + 2 * coriolis * rate_1)
    swing_2 = (torque + d2 / d1 * f1 - centrifugal * h * rate_1**2 - f2) / (outer - d2**2 / d1)
    return rate_1, rate_2, -(d2 * swing_2 + f1) / d1, swing_2


@kernel
def _along(a: Motion, slope: Motion, time: float) -> Motion:
    return (
        a[0] + time * slope[0],
        a[1] + time * slope[1],
        a[2] + time * slope[2],
        a[3] + time * slope[3],
    )


@kernel
def _at_goal(theta: Record, angle_1: float, angle_2: float) -> bool:
    # Mostly the tip is far too low, which cos(x) ≥ 1 − x²/2 shows without the cosines' cost.
    if theta.length_2 - theta.length_1 * (1 - angle_1**2 / 2) < theta.goal_height - 1e-9:
        return False
    height = -theta.length_1 * math.cos(angle_1) - theta.length_2 * math.cos(angle_1 + angle_2)
    return bool(height > theta.goal_height)


@kernel
def _wrap(angle: float) -> float:
    return angle if abs(angle) <= math.pi else (angle + math.pi) % (2 * math.pi) - math.pi


@kernel
def _runge_kutta(theta: Record, torque: float, motion: Motion) -> Motion:
    time = theta.time_step
    k1 = _slope(theta, torque, motion)
    k2 = _slope(theta, torque, _along(motion, k1, time / 2))
    k3 = _slope(theta, torque, _along(motion, k2, time / 2))
    k4 = _slope(theta, torque, _along(motion, k3, time))
    slope = _along(_along(_along(k1, k2, 2.0), k3, 2.0), k4, 1.0)
    angle_1, angle_2, rate_1, rate_2 = _along(motion, slope, time / 6)
    return _wrap(angle_1), _wrap(angle_2), rate_1, rate_2


@kernel
def _euler(theta: Record, torque: float, motion: Motion) -> Motion:
    angle_1, angle_2, rate_1, rate_2 = motion
    time = theta.time_step / 4
    for _ in range(4):
        slope = _slope(theta, torque, (angle_1, angle_2, rate_1, rate_2))
        rate_1, rate_2 = rate_1 + time * slope[2], rate_2 + time * slope[3]
        angle_1, angle_2 = angle_1 + time * rate_1, angle_2 + time * rate_2
        if _at_goal(theta, angle_1, angle_2):
            break
    if abs(angle_1) > math.pi:
        angle_1, rate_1 = math.copysign(math.pi, angle_1), 0.0
    if abs(angle_2) > math.pi:
        angle_2, rate_2 = math.copysign(math.pi, angle_2), 0.0
    return angle_1, angle_2, rate_1, rate_2


@kernel
def reset(state: Record, theta: Record, stream: Record) -> None:
    spread = theta.start_spread
    for i in range(4):
        state.motion[i] = 0.0 if theta.start == FIXED_START else uniform(stream, -spread, spread)


@kernel
def step(state: Record, theta: Record, action: int, stream: Record) -> tuple[float, bool]:
    torque = (action - 1) * theta.torque
    if theta.torque_noise > 0.0:
        torque += uniform(stream, -theta.torque_noise, theta.torque_noise)
    motion = state.motion
    before = motion[0], motion[1], motion[2], motion[3]
    if theta.dynamics == RL_LIBRARY:
        after = _euler(theta, torque, before)
    else:
        after = _runge_kutta(theta, torque, before)
    motion[0], motion[1] = after[0], after[1]
    motion[2] = min(max(after[2], -TOP_RATE_1), TOP_RATE_1)
    motion[3] = min(max(after[3], -TOP_RATE_2), TOP_RATE_2)
    arrived = _at_goal(theta, after[0], after[1])
    return 0.0 if arrived else -1.0, arrived


@kernel
def observe(state: Record, theta: Record, observation: Record) -> None:
    for i in range(4):
        observation[i] = state.motion[i]


def _positive(name: str, default: float, doc: str, high: float = 100) -> Parameter:
    return Parameter(name, default, doc, low=0, high=high, exclusive=True)


_BOUNDS = [math.pi, math.pi, TOP_RATE_1, TOP_RATE_2]

DOMAIN = Domain(
    name="acrobot",
    version=1,
    doc=__doc__,
    parameters=(
        _positive("mass_1", 1.0, "Mass of the upper link, in kg."),
        _positive("mass_2", 1.0, "Mass of the lower link, in kg."),
        _positive("length_1", 1.0, "Length of the upper link, in m. Its mass is at its middle."),
        _positive("length_2", 1.0, "Length of the lower link, in m. Its mass is at its middle."),
        _positive("inertia", 1.0, "Each link's moment of inertia, in kg m²."),
        Parameter("gravity", 9.8, "In m/s².", low=0, high=100),
        Parameter("torque", 1.0, "Strength of the motor, in N m.", low=0, high=100),
        Parameter("torque_noise", 0.0, "Uniform noise on the torque, ± this.", low=0, high=100),
        Parameter("goal_height", 1.0, "How far above the bar the tip must get, in m."),
        _positive("time_step", 0.2, "Seconds in one step.", high=1),
        Parameter("start_spread", 0.1, "Half-width of a random start.", low=0, high=math.pi),
        Parameter("dynamics", "book", "Whose equations of motion.", words=DYNAMICS),
    ),
    state=np.dtype([("motion", "f8", 4)]),
    observation_space=box([-bound for bound in _BOUNDS], _BOUNDS),
    action_space=Discrete(3),
    max_episode_steps=500,
    reset=reset,
    step=step,
    observe=observe,
)
