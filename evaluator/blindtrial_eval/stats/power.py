"""How many lanes a test stage needs.

The figures are exact for Holm's first and strictest step, so they err on the safe side.

>>> lanes_needed(entries=10, win_chance=0.7)
107
"""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from blindtrial_envs.errors import InputError
from blindtrial_eval.stats.result import ALPHA
from blindtrial_eval.stats.scores import Floats, check_field_size
from blindtrial_eval.stats.sequential import e_value
from blindtrial_eval.stats.signs import chance_of_at_least

MAX_LANES = 1_000_000


def fewest_lanes(entries: int, sequential: bool = False) -> int:
    """With fewer lanes than this, even winning every one of them is not significant."""
    if sequential:
        return int(np.argmax(e_value(np.arange(100), 0) >= 1 / level_for(entries)))
    return math.ceil(-math.log2(level_for(entries)))


def chance_to_separate(lanes: int, entries: int, win_chance: float, ties: float = 0.0) -> float:
    """The chance of separating a pair whose better entry wins `win_chance` of untied lanes."""
    _check(win_chance, ties)
    if not 1 <= lanes <= MAX_LANES:
        raise InputError(f"The number of lanes must be from 1 to {MAX_LANES:,}, not {lanes}.")
    # The small addition undoes rounding in 1 - ties.
    return float(_power(int(lanes * (1 - ties) + 1e-9), level_for(entries), win_chance))


def chance_to_beat_baseline(untied: int, entries: int, baselines: int, win_chance: float) -> float:
    """The chance that a board says so of one entry. Every pair with a baseline is corrected for."""
    pairs = entries * baselines + math.comb(baselines, 2)
    return float(_power(untied, ALPHA / (2 * pairs), win_chance))


def lanes_needed(entries: int, win_chance: float, power: float = 0.8, ties: float = 0.0) -> int:
    """The number of lanes from which on the chance to separate stays at `power` or above."""
    _check(win_chance, ties)
    check_power(power)
    level = level_for(entries)
    spread = math.sqrt(win_chance * (1 - win_chance))
    rough = ((-ndtri(level) / 2 + max(ndtri(power), 0) * spread) / (win_chance - 0.5)) ** 2
    if rough / (1 - ties) > MAX_LANES:
        raise InputError(f"So small a lead would take more than {MAX_LANES:,} lanes to show.")
    # Power is saw-toothed in the lanes, so look well past the estimate for its last dip.
    lanes = np.arange(int(rough * 1.2) + 200)
    untied = int(lanes[_power(lanes, level, win_chance) < power].max()) + 1
    return math.ceil(untied / (1 - ties) - 1e-9)


def _power(untied: ArrayLike, level: float, win_chance: float) -> Floats:
    lanes = np.asarray(untied)
    # The fewest wins that are significant: start just below the normal estimate and step up.
    wins = np.floor(lanes / 2 - ndtri(level) * np.sqrt(lanes) / 2).clip(max=lanes) - 2
    while True:
        tail = chance_of_at_least(wins, np.maximum(lanes - wins, 0))
        short = (wins <= lanes) & (tail > level)
        if not short.any():
            break
        wins = wins + short
    reached = chance_of_at_least(wins, np.maximum(lanes - wins, 0), win_chance)
    return np.where(wins <= lanes, reached, 0.0)


def level_for(entries: int) -> float:
    if entries < 2:
        raise InputError(f"A comparison takes at least 2 entries, not {entries}.")
    check_field_size(entries)
    return ALPHA / (entries * (entries - 1))


def check_power(power: float) -> None:
    if not 0 < power < 1:
        raise InputError(f"The power must be between 0 and 1, such as 0.8, not {power}.")


def _check(win_chance: float, ties: float) -> None:
    if not 0.5 < win_chance <= 1:
        raise InputError(
            f"The win chance must be above 0.5 and at most 1, such as 0.7, not {win_chance}."
        )
    if not 0 <= ties < 1:
        raise InputError(f"The share of ties must be from 0 to below 1, such as 0.1, not {ties}.")
