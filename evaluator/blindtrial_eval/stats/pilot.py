"""How many lanes a real experiment needs, going by a pilot, and how unsure that is."""

import math

from scipy.special import betaincinv, ndtri
from typing_extensions import TypedDict

from blindtrial_envs.errors import InputError
from blindtrial_eval.stats.power import MAX_LANES, check_power, lanes_needed, level_for
from blindtrial_eval.stats.result import ALPHA, Pair


class Need(TypedDict):
    """`win_chance` is `a`'s, for an untied lane. Its interval is 95%, and gives that of the lanes.

    A null number of lanes means that no number may be enough: the two could be equal.
    """

    a: str
    b: str
    wins: int
    ties: int
    losses: int
    win_chance: float
    win_interval: list[float]
    lanes_needed: int | None
    lanes_interval: list[int | None]


def need_of(pair: Pair, entries: int, power: float, runs: int | None = None) -> Need:
    """`runs` is given for unmatched runs: the number that the agent with fewer has."""
    level = level_for(entries)
    check_power(power)
    met = pair["wins"] + pair["ties"] + pair["losses"]
    won, lost, ties = float(pair["wins"]), float(pair["losses"]), pair["ties"] / (met + 1)
    if runs:
        # The share of meetings won varies no more than that of so many independent ones
        # (Birnbaum and Klose, 1957).
        won, lost = ((own + pair["ties"] / 2) / met * runs for own in (won, lost))

    def lanes(chance: float) -> int | None:
        chance = max(chance, 1 - chance)
        if chance == 0.5:
            return None
        if runs:
            return _runs_needed(chance, level, power)
        try:
            return lanes_needed(entries, chance, power, ties)
        except InputError:  # the arguments are sound, so it is over the limit
            return None

    # Laplace's rule, since a pilot's clean sweep does not show that no lane can be lost.
    chance = (won + 1) / (won + lost + 2)
    low = float(betaincinv(won, lost + 1, ALPHA / 2)) if won else 0.0
    high = 1 - float(betaincinv(lost, won + 1, ALPHA / 2)) if lost else 1.0
    near, far = sorted([low, high], key=lambda bound: abs(bound - 0.5))
    return {
        "a": pair["a"],
        "b": pair["b"],
        "wins": pair["wins"],
        "ties": pair["ties"],
        "losses": pair["losses"],
        "win_chance": chance,
        "win_interval": [low, high],
        "lanes_needed": lanes(chance),
        "lanes_interval": [lanes(far), None if low <= 0.5 <= high else lanes(near)],
    }


def _runs_needed(chance: float, level: float, power: float) -> int | None:
    """For each agent, by Noether's (1987) approximation for the Mann-Whitney test."""
    runs = math.ceil((max(ndtri(power), 0) - ndtri(level)) ** 2 / (6 * (chance - 0.5) ** 2))
    return runs if runs <= MAX_LANES else None
