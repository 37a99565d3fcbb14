"""Makes the domain for teams of a given size."""

import math
from collections.abc import Callable
from functools import partial

from gymnasium.spaces import Box, Discrete

from blindtrial_envs.compiling import Record, inlined
from blindtrial_envs.domain import RANDOM_START, Clock, Domain
from blindtrial_envs.domains.keepaway.game import kick_off, load, play_on
from blindtrial_envs.domains.keepaway.state import (
    CYCLES_PER_SECOND,
    FIRST_KEEPER,
    GAME,
    NOBODY,
    PLAYING,
    TIME_UP,
)
from blindtrial_envs.engine.stepping import CUT_SHORT
from blindtrial_envs.parameters import Parameter
from blindtrial_envs.spaces import box

_TIME_LIMIT = 300.0
# Bounds allow for a field this much wider than it is: players can leave it, and sight errs.
_SURROUND = 5.0


@inlined
def set_up(game: Record, theta: Record, keepers: int) -> None:
    """Copy the theta into the game. Its own layout differs with the size of the teams."""
    game.first_taker, game.bodies = FIRST_KEEPER + keepers, 2 * keepers
    game.field_size, game.actuator_noise = theta.field_size, theta.actuator_noise
    game.sight_noise, game.stale_sight = theta.sight_noise, theta.stale_sight
    game.last_cycle = round(theta.time_limit * CYCLES_PER_SECOND)
    for i in range(FIRST_KEEPER, game.bodies):
        game.world[i].pace = theta.keeper_speed if i < game.first_taker else theta.taker_speed


@inlined
def begin(game: Record, theta: Record, stream: Record, keepers: int) -> None:
    set_up(game, theta, keepers)
    kick_off(game, theta.start == RANDOM_START, stream)
    play_on(game, game.last_cycle, stream)


@inlined
def choose(game: Record, action: int) -> None:
    game.receiver = game.ranked[FIRST_KEEPER + action] if action else NOBODY


@inlined
def step(game: Record, theta: Record, action: int, stream: Record) -> tuple[float, int]:
    choose(game, action)
    play_on(game, game.last_cycle, stream)
    # Paying the difference makes equal hold times equal returns to the last bit, so that they tie.
    reward = game.clock / CYCLES_PER_SECOND - game.paid
    game.paid += reward
    return reward, CUT_SHORT if game.ending == TIME_UP else int(game.ending != PLAYING)


@inlined
def observe(game: Record, theta: Record, observation: Record) -> None:
    for i in range(len(observation)):
        observation[i] = game.variables[i]


def _parameters(field_size: float) -> tuple[Parameter, ...]:
    sight = "Multiplies the steps to which sight is rounded: 1 as in the server, 0 for exact."
    actuators = "Multiplies the noise on movement and turns: 1 as in the server, 0 for none."
    return (
        Parameter("field_size", field_size, "Side of the square field, in m.", low=10, high=50),
        Parameter("sight_noise", 1.0, sight, low=0, high=5),
        Parameter("stale_sight", True, "Whether one cycle in three brings no sight."),
        Parameter("actuator_noise", 1.0, actuators, low=0, high=5),
        Parameter("keeper_speed", 1.0, "Multiplies the keepers' running speed.", low=0.1, high=2),
        Parameter("taker_speed", 1.0, "Multiplies the takers' running speed.", low=0.1, high=2),
        Parameter("time_limit", _TIME_LIMIT, "An episode's cap, in seconds.", low=1, high=3600),
    )


def _observation_space(keepers: int, field_size: float) -> Box:
    across = math.sqrt(2.0) * (field_size + _SURROUND)
    teammates, others = keepers - 1, 2 * (keepers - 1)
    high = [across / 2, *[across] * others, *[across / 2] * others]
    high += [across] * teammates + [180.0] * teammates
    return box([0.0] * len(high), high)


def keepaway(
    name: str, doc: str, reset: Callable[..., None], *, keepers: int, field_size: float
) -> Domain:
    """There is one taker fewer than there are keepers."""
    return Domain(
        name=name,
        version=1,
        doc=doc,
        parameters=_parameters(field_size),
        state=GAME,
        observation_space=_observation_space(keepers, field_size),
        grows_with=("field_size", partial(_observation_space, keepers)),
        action_space=Discrete(keepers),
        max_episode_steps=round(_TIME_LIMIT * CYCLES_PER_SECOND),  # a step is at least a cycle
        clock=Clock(ticks_per_second=CYCLES_PER_SECOND, deciders=keepers, pays_time=True),
        load=load,
        reset=reset,
        step=step,
        observe=observe,
    )
