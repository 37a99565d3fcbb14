"""A helicopter must hover in an unknown wind; a crash costs more than any bad flight.

Source: the hovering task of the 2008 and 2009 Reinforcement Learning Competitions. As there, a
positive `wind_north` pushes the craft south, and altitude is not limited unless
`altitude_limit = true`. Unlike there, turbulence does not carry over from one episode to the next,
and step 6000 is a truncation, not a terminal state.

With a frequency above 0, the wind on an axis is
wind + (peak − wind) · sin(2π · (frequency · t + phase)), and t restarts with each episode. The 2009
competition's (s, f, φ, c) are peak = 5s, frequency = 10f, phase = φ and wind = 5c.

Observation: in the craft's own frame (forward, right, down), velocity within ±5 m/s, position
within ±20 m and angular rates within ±12.566 rad/s; then the attitude quaternion's x, y and z.

Actions: aileron, elevator, rudder and collective, each in [−1, 1], held for 0.1 s.

Reward: minus the sum of the squares of those twelve numbers, before clipping. A crash at step k
pays −1748.78 · (6000 − k) instead, whatever `max_episode_steps` is, and step 6000 pays 0. With no
altitude limit a step more than 42 m too high or low costs more than that, so a craft that has
drifted so far gains by crashing. With the limit a crash never pays.

Start: `"fixed"`, the default, is at rest at the origin. `"random"` is at rest within
±`start_spread` of it on each axis.

End: a crash, which is a speed, rate or horizontal position past the bounds above, or a rotation of
more than 30°. An episode cannot be longer than 6000 steps.

Versions: 1.
"""

import math

import numpy as np

from blindtrial_envs.compiling import Record, kernel
from blindtrial_envs.domain import RANDOM_START, Domain
from blindtrial_envs.domains.rotations import (
    Quaternion,
    Vector,
    add_scaled,
    conjugate,
    product,
    rotate,
    squared_length,
    turn,
)
from blindtrial_envs.parameters import Parameter
from blindtrial_envs.spaces import box
from blindtrial_envs.streams import normal, uniform

STEPS, SUBSTEPS, SUBSTEP = 6000, 10, 0.01
TOP_SPEED, FARTHEST, TOP_RATE = 5.0, 20.0, 4 * 3.1415
LEAST_UPRIGHT = math.cos(math.radians(15))
CRASH_COST = 3 * (FARTHEST**2 + TOP_RATE**2 + TOP_SPEED**2) + 1 - LEAST_UPRIGHT**2
# Forward, right, down, roll, pitch and yaw.
GUST_DEVIATIONS = (0.1941, 0.2975, 0.6058, 0.1508, 0.2492, 0.0734)


@kernel
def _vector(numbers: Record) -> Vector:
    return numbers[0], numbers[1], numbers[2]


@kernel
def _attitude(state: Record) -> Quaternion:
    return state.attitude[0], state.attitude[1], state.attitude[2], state.attitude[3]


@kernel
def _wave(middle: float, peak: float, frequency: float, phase: float, time: float) -> float:
    if frequency == 0.0:
        return middle
    return middle + (peak - middle) * math.sin(2 * math.pi * (frequency * time + phase))


@kernel
def _wind(theta: Record, step: int, substep: int) -> Vector:
    # Rounding leaves this clock a tick early now and then, as it did in the competition.
    time = np.floor((step * 0.1 + substep * SUBSTEP) * 100) / 100
    north = theta.wind_north_peak, theta.wind_north_frequency, theta.wind_north_phase
    east = theta.wind_east_peak, theta.wind_east_frequency, theta.wind_east_phase
    return _wave(theta.wind_north, *north, time), _wave(theta.wind_east, *east, time), 0.0


@kernel
def _beyond(v: Vector, bound: float, third: bool) -> bool:
    return abs(v[0]) > bound or abs(v[1]) > bound or (third and abs(v[2]) > bound)


@kernel
def reset(state: Record, theta: Record, stream: Record) -> None:
    spread = theta.start_spread
    for i in range(3):
        state.position[i] = uniform(stream, -spread, spread) if theta.start == RANDOM_START else 0.0
        state.velocity[i] = state.rates[i] = state.attitude[i] = 0.0
        state.gust[i] = state.gust[3 + i] = 0.0
    state.attitude[3] = 1.0
    state.steps = 0


@kernel
def step(state: Record, theta: Record, action: Record, stream: Record) -> tuple[float, bool]:
    gust = state.gust
    if theta.turbulence > 0.0:
        for i in range(6):
            gust[i] = 0.8 * gust[i] + 0.4 * theta.turbulence * GUST_DEVIATIONS[i] * normal(stream)

    position, velocity = _vector(state.position), _vector(state.velocity)
    rates, attitude, crashed = _vector(state.rates), _attitude(state), False
    for substep in range(SUBSTEPS):
        position = add_scaled(position, SUBSTEP, velocity)
        air = rotate(
            conjugate(attitude), add_scaled(velocity, 1.0, _wind(theta, state.steps, substep))
        )
        sinking = rotate(conjugate(attitude), velocity)[2]  # the rotor feels no wind
        force = (
            -0.18 * air[0] + gust[0],
            -0.43 * air[1] - 0.54 + gust[1],
            -0.49 * sinking - 42.15 * action[3] + gust[2],
        )
        north, east, down = rotate(attitude, force)
        velocity = add_scaled(velocity, SUBSTEP, (north, east, down + 9.81))
        attitude = product(attitude, turn(rates, SUBSTEP))
        torque = (
            -12.78 * rates[0] + 33.04 * action[0] + gust[3],
            -10.12 * rates[1] - 33.32 * action[1] + gust[4],
            -8.16 * rates[2] + 70.54 * action[2] + gust[5],
        )
        rates = add_scaled(rates, SUBSTEP, torque)
        crashed |= (
            _beyond(position, FARTHEST, theta.altitude_limit != 0)
            or _beyond(velocity, TOP_SPEED, True)
            or _beyond(rates, TOP_RATE, True)
            or abs(attitude[3]) < LEAST_UPRIGHT
        )

    for i in range(3):
        state.position[i], state.velocity[i], state.rates[i] = position[i], velocity[i], rates[i]
    for i in range(4):
        state.attitude[i] = attitude[i]
    state.steps += 1
    if crashed or state.steps >= STEPS:
        return CRASH_COST * (state.steps - STEPS), crashed
    cost = squared_length(velocity) + squared_length(position) + squared_length(rates)
    return -cost - squared_length(attitude[:3]), False


@kernel
def observe(state: Record, theta: Record, observation: Record) -> None:
    to_body = conjugate(_attitude(state))
    velocity = rotate(to_body, _vector(state.velocity))
    position = rotate(to_body, _vector(state.position))
    for i in range(3):
        observation[i] = min(max(velocity[i], -TOP_SPEED), TOP_SPEED)
        observation[3 + i] = min(max(position[i], -FARTHEST), FARTHEST)
        observation[6 + i] = min(max(state.rates[i], -TOP_RATE), TOP_RATE)
        observation[9 + i] = min(max(state.attitude[i], -1.0), 1.0)


def _wind_parameters(axis: str) -> tuple[Parameter, ...]:
    name = f"wind_{axis}"
    return (
        Parameter(name, 0.0, f"Mean wind from the {axis}, in m/s.", low=-100, high=100),
        Parameter(f"{name}_peak", 0.0, "Its value at the sine's crest.", low=-100, high=100),
        Parameter(f"{name}_frequency", 0.0, "In Hz; 0 for a constant wind.", low=0, high=100),
        Parameter(f"{name}_phase", 0.0, "In whole turns.", low=-1, high=1),
    )


_BOUNDS = [bound for bound in (TOP_SPEED, FARTHEST, TOP_RATE, 1.0) for _ in range(3)]

DOMAIN = Domain(
    name="helicopter",
    version=1,
    doc=__doc__,
    parameters=(
        *_wind_parameters("north"),
        *_wind_parameters("east"),
        Parameter("turbulence", 1.0, "1 as in the competition, 0 for none.", low=0, high=100),
        Parameter("altitude_limit", False, "Whether 20 m too high or too low is a crash."),
        Parameter("start_spread", 1.0, "Half-width of a random start, in m.", low=0, high=FARTHEST),
    ),
    state=np.dtype(
        [
            ("position", "f8", 3),
            ("velocity", "f8", 3),
            ("rates", "f8", 3),
            ("attitude", "f8", 4),
            ("gust", "f8", 6),
            ("steps", "i8"),
        ]
    ),
    observation_space=box([-bound for bound in _BOUNDS], _BOUNDS),
    action_space=box([-1.0] * 4, [1.0] * 4),
    max_episode_steps=STEPS,
    longest_episode=STEPS,
    start="fixed",
    reset=reset,
    step=step,
    observe=observe,
)
