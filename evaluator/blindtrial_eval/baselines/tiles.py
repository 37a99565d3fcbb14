"""Tile coding, and radial basis functions on the same grids.

Each tiling is a grid of `tiles` along every dimension. The range spans one tile fewer, which
leaves room to offset each tiling by part of a tile. When the grids have more tiles than the table
has slots, tiles are hashed into the slots and some share one.
"""

import math
from itertools import count, islice
from typing import Any, NamedTuple

import numpy as np

from blindtrial_eval.baselines.compiled import Rows, for_each_lane, lane_kernel, records
from blindtrial_eval.baselines.inputs import share_of_range
from blindtrial_eval.baselines.td_learning import sarsa

_WORD = 2**32 - 1


class Tiles(NamedTuple):
    grid: Rows
    low: Rows
    high: Rows
    offsets: Rows  # (tilings, dimensions), in tiles
    strides: Rows  # a tile's code is its coordinates, then its tiling, times these
    point: Rows  # the latest observation, in tiles from `low`
    slots: Rows  # for each tiling, the slot of the tile that holds the point
    strengths: Rows  # and that tile's feature: 1, unless it is a radial basis function


def count_slots(dimensions: int, tilings: int, tiles: int, most: int) -> int:
    return int(min(tilings * tiles**dimensions, most))


def tiles_bytes(dimensions: int, tilings: int) -> int:
    return 8 * (tilings + 4) * (dimensions + 2)


def make_tiles(
    lanes: int, dimensions: int, actions: int, *, tilings: int, tiles: int, slots: int, sigma: float
) -> Tiles:
    """`sigma` is 0 for plain tiles. The caller fills in `low` and `high`."""
    hashed = slots < tilings * tiles**dimensions
    if hashed:
        strides = scramble(np.arange(1, dimensions + 2))
    else:
        strides = tiles ** np.arange(dimensions + 1)
    # Odd multiples keep the tilings off the diagonal; without a factor in common with their
    # number, the tilings are evenly spaced along every dimension.
    multiples = islice((m for m in count(1, 2) if math.gcd(m, tilings) == 1), dimensions)
    offsets = np.outer(np.arange(tilings), list(multiples)) % tilings / tilings
    return Tiles(
        records(lanes, span=tiles - 1.0, actions=actions, slots=slots, hashed=hashed, sigma=sigma),
        np.zeros((lanes, dimensions)),
        np.zeros((lanes, dimensions)),
        for_each_lane(lanes, offsets),
        for_each_lane(lanes, strides),
        np.zeros((lanes, dimensions)),
        np.zeros((lanes, tilings), np.int64),
        np.ones((lanes, tilings)),
    )


@lane_kernel
def scramble(code: Any) -> Any:
    """Spread codes over 32 bits. It takes one code in a kernel, or an array of them in Python."""
    code = code & _WORD
    code = (code ^ code >> 16) * 0x45D9F3B & _WORD
    code = (code ^ code >> 16) * 0x45D9F3B & _WORD
    return code ^ code >> 16


@lane_kernel
def _encode(tiles: Tiles, observation: Any) -> None:
    grid, point, offsets, strides = tiles.grid, tiles.point, tiles.offsets, tiles.strides
    for d in range(len(point)):
        point[d] = grid.span * share_of_range(observation[d], tiles.low[d], tiles.high[d])
    for tiling in range(len(offsets)):
        code = tiling * strides[len(point)]
        for d in range(len(point)):
            code += int(point[d] + offsets[tiling, d]) * strides[d]
        tiles.slots[tiling] = scramble(code) * grid.slots >> 32 if grid.hashed else code
    if grid.sigma > 0.0:
        _weigh_by_distance(tiles)


@lane_kernel
def _weigh_by_distance(tiles: Tiles) -> None:
    """Make each feature a Gaussian around its tile's centre, scaled so that they add up to 1."""
    strengths, nearest, total = tiles.strengths, math.inf, 0.0
    for tiling in range(len(strengths)):
        square = 0.0
        for d in range(len(tiles.point)):
            place = tiles.point[d] + tiles.offsets[tiling, d]
            away = place - int(place) - 0.5
            square += away * away
        strengths[tiling], nearest = square, min(nearest, square)
    spread = 2.0 * tiles.grid.sigma * tiles.grid.sigma
    for tiling in range(len(strengths)):
        # Measured from the nearest, or in many dimensions they could all round to 0.
        strengths[tiling] = math.exp((nearest - strengths[tiling]) / spread)
        total += strengths[tiling]
    for tiling in range(len(strengths)):
        strengths[tiling] /= total


@lane_kernel
def _value(tiles: Tiles, weights: Any, action: int) -> float:
    total = 0.0
    for k in range(len(tiles.slots)):
        total += tiles.strengths[k] * weights[tiles.slots[k] * tiles.grid.actions + action]
    return total


@lane_kernel
def _gradient(tiles: Tiles, weights: Any, action: int, indexes: Any, slopes: Any) -> float:
    squares = 0.0
    for k in range(len(tiles.slots)):
        indexes[k], slopes[k] = tiles.slots[k] * tiles.grid.actions + action, tiles.strengths[k]
        squares += slopes[k] * slopes[k]
    return 1.0 / squares  # so that α is the share of the error that one update removes


@lane_kernel
def tile_turn(memory: Any, observation: Any, reward: float, flags: int, action: Any) -> bool:
    action[0] = sarsa(memory[0], memory[1], observation, reward, flags, _encode, _value, _gradient)
    return True
