"""Range-adaptive tile coding: fixed memory, spread over the observations seen so far.

Source: Whiteson, Tanner, Taylor and Stone (2011), slides on evaluation overfitting, algorithm 1.
Two things that the slides leave open are our choice: weights that land in one tile are averaged,
and a range grows by a margin, so that transplants are rare.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from blindtrial_envs.step import FROZEN
from blindtrial_eval.baselines.compiled import Rows, lane_kernel, one_lane
from blindtrial_eval.baselines.parameters import Floats, real_observations, setting
from blindtrial_eval.baselines.sarsa import SarsaBase
from blindtrial_eval.baselines.td_learning import Learner
from blindtrial_eval.baselines.tiles import Tiles, scramble, tile_turn


class RangeWatch(NamedTuple):
    outlier: Rows  # the observation that left the range
    # For each slot of a hashed table, the tile that used it last: coordinates, then tiling, or −1.
    last_tiles: Rows


@lane_kernel
def adaptive_turn(memory: Any, observation: Any, reward: float, flags: int, action: Any) -> bool:
    _, tiles, watch = memory
    training, inside = not flags & FROZEN, True
    for d in range(len(observation)):
        watch.outlier[d] = observation[d]
        inside &= not (observation[d] < tiles.low[d] or observation[d] > tiles.high[d])
    if training and not inside:
        return False
    tile_turn(memory, observation, reward, flags, action)
    if training and tiles.grid.hashed:
        for tiling in range(len(tiles.slots)):
            last_tile = watch.last_tiles[tiles.slots[tiling]]
            for d in range(len(observation)):
                last_tile[d] = int(tiles.point[d] + tiles.offsets[tiling, d])
            last_tile[len(observation)] = tiling
    return True


def transplant(learner: Learner, tiles: Tiles, last_tiles: Rows, low: Floats, high: Floats) -> None:
    """Move one lane to a wider range: each tile's weights go to the tile that holds its centre."""
    grid = tiles.grid
    table = learner.weights.reshape(grid["slots"], grid["actions"])
    if grid["hashed"]:
        old = np.flatnonzero(last_tiles[:, -1] >= 0)
        places = last_tiles[old].astype(np.int64)
    else:
        old = np.arange(len(table))
        places = old[:, None] // tiles.strides
        places[:, :-1] %= int(grid["span"]) + 1
    places[:, :-1] = _new_coordinates(tiles, places, low, high)
    new = places @ tiles.strides
    if grid["hashed"]:
        new = scramble(new) * len(table) >> 32
        last_tiles[:] = -1
        last_tiles[new] = places

    arrivals = np.bincount(new, minlength=len(table)).clip(min=1)
    for column in table.T:
        column[:] = np.bincount(new, column[old], len(table)) / arrivals
    tiles.low[:], tiles.high[:] = low, high

    # The action that awaits its update moves with its tiles. Older traces are dropped.
    moved = np.zeros(len(table), np.int64)
    moved[old] = new
    slots, action = np.divmod(learner.indexes, grid["actions"])
    learner.indexes[:] = moved[slots] * grid["actions"] + action
    learner.state["expected"] = learner.weights[learner.indexes].sum()
    learner.traces[:], learner.state["traced"] = 0.0, 0


def _new_coordinates(tiles: Tiles, places: NDArray[Any], low: Floats, high: Floats) -> Any:
    span, offsets = tiles.grid["span"], tiles.offsets[places[:, -1]]
    centres = tiles.low + (places[:, :-1] + 0.5 - offsets) / span * (tiles.high - tiles.low)
    shares = np.divide(centres - low, high - low, np.full(centres.shape, 0.5), where=high > low)
    coordinates = np.floor(shares * span + offsets).clip(0, span)
    return np.where((low == tiles.low) & (high == tiles.high), places[:, :-1], coordinates)


@dataclass(eq=False, repr=False)
class AdaptiveSarsa(SarsaBase):
    """Tile-coded Sarsa that ignores the published bounds and finds its own.

    The range starts as the first observation alone. When one falls outside, that end moves past
    it by `margin` times the width now needed. Under `meta` each trial starts afresh, range and
    all, unless `remember` is set.
    """

    margin: float = setting(0.1, high=100)

    def _build(self) -> tuple[tuple[Any, ...], Callable[..., bool]]:
        dimensions = real_observations(self.task).width
        learner, tiles = self._make_tile_coder(slot_bytes=2 * (dimensions + 1))
        slots = learner.weights.shape[1] // learner.values.shape[1] * tiles.grid["hashed"].any()
        watch = RangeWatch(
            np.zeros((self._lanes, dimensions)),
            np.zeros((self._lanes, slots, dimensions + 1), np.int16),
        )
        return (learner, tiles, watch), adaptive_turn

    def _forget(self, lane: int, random: np.random.Generator) -> None:
        super()._forget(lane, random)
        _, tiles, watch = self._memory
        tiles.low[lane], tiles.high[lane], watch.last_tiles[lane] = np.inf, -np.inf, -1

    def _think(self, lane: int) -> None:
        learner, tiles, watch = (one_lane(part, lane) for part in self._memory)
        low, high = np.fmin(tiles.low, watch.outlier), np.fmax(tiles.high, watch.outlier)
        if (tiles.low > tiles.high).any():  # the first observation
            tiles.low[:], tiles.high[:] = low, high
            return
        spare = self.margin * (high - low)
        low, high = low - spare * (low < tiles.low), high + spare * (high > tiles.high)
        with np.errstate(all="ignore"):  # the weights may have diverged
            transplant(learner, tiles, watch.last_tiles, low, high)
