"""The state of a game. Its layout is the same for every team size, so they share machine code.

A *view* is a row of bodies: the ball, then the keepers, then the takers. `game.world` is the true
one, and `game.beliefs[i]` is what player `i` takes to be true.
"""

import numpy as np

from blindtrial_envs.compiling import Record
from blindtrial_envs.domains.keepaway.geometry import kernel, length

BALL, FIRST_KEEPER = 0, 1
NOBODY = -1
MOST_KEEPERS = 5
MOST_BODIES = 2 * MOST_KEEPERS
CYCLES_PER_SECOND = 10

# How an episode stands.
PLAYING, OUT, TAKEN, TIME_UP = range(4)

# `pace` scales a player's dash and top speed.
BODY = np.dtype([("position", "c16"), ("velocity", "c16"), ("facing", "c16"), ("pace", "f8")])

# What a player does in one cycle: a dash's power, a turn's moment, or a kick's power and direction.
Command = tuple[float, float, complex]
COMMAND = np.dtype([("dash", "f8"), ("turn", "f8"), ("kick", "c16")])

GAME = np.dtype(
    [
        ("first_taker", "i8"),
        ("bodies", "i8"),
        ("field_size", "f8"),
        ("sight_noise", "f8"),
        ("actuator_noise", "f8"),
        ("stale_sight", "i8"),
        ("last_cycle", "i8"),
        ("clock", "i8"),  # cycles since the episode began
        ("paid", "f8"),  # the seconds of it that have been given as reward
        ("ending", "i8"),
        ("taken_for", "i8"),  # the referee's count of cycles with a taker on the ball
        ("blind_phase", "i8"),  # which cycle in three brings no sight
        ("holder", "i8"),  # the keeper who is to play the ball, or NOBODY
        ("receiver", "i8"),  # whom the holder is passing to, or NOBODY
        ("decider", "i8"),  # the keeper whose variables are shown, counted from 0
        ("ranked", "i8", MOST_BODIES),  # each team in order of distance from that keeper
        ("variables", "f8", 6 * MOST_KEEPERS - 5),
        ("world", BODY, MOST_BODIES),
        ("beliefs", BODY, (MOST_BODIES, MOST_BODIES)),
        ("commands", COMMAND, MOST_BODIES),
    ]
)


@kernel
def nearest(view: Record, first: int, end: int, point: complex) -> tuple[int, float]:
    """Which of the bodies from `first` up to `end` is nearest the point, and how near."""
    best, least = first, length(view[first].position - point)
    for i in range(first + 1, end):
        distance = length(view[i].position - point)
        if distance < least:
            best, least = i, distance
    return best, least


@kernel
def opponents(game: Record, player: int) -> tuple[int, int]:
    """Where the other team begins and ends in a view."""
    if player < game.first_taker:
        return game.first_taker, game.bodies
    return FIRST_KEEPER, game.first_taker
