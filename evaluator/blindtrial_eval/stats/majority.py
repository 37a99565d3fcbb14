"""What follows from who wins more lanes than whom: Copeland scores, places and cycles."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import Any

import numpy as np

from blindtrial_eval.stats.scores import Counts, Floats


def copeland(wins: Counts) -> Floats:
    """A point for each rival that an entry wins more lanes against, and a half for a draw."""
    drawn = (wins == wins.T).sum(axis=1) - 1
    return np.asarray((wins > wins.T).sum(axis=1) + drawn / 2)


def places(merits: Sequence[Any]) -> list[int]:
    """The greatest comes first, and equals share a place.

    >>> places([5, 9, 5, 1])
    [2, 1, 2, 4]
    """
    ascending = sorted(merits)
    return [1 + len(merits) - bisect_right(ascending, merit) for merit in merits]


def condorcet_winner(wins: Counts) -> int | None:
    """The entry with a majority against every rival, if it has any rivals."""
    winners = np.flatnonzero((wins > wins.T).sum(axis=1) == len(wins) - 1)
    return int(winners[0]) if len(wins) > 1 and len(winners) else None


def cycles(wins: Counts) -> list[list[int]]:
    """Groups in which a chain of majorities leads from any member to any other."""
    reaches = wins > wins.T
    for via in range(len(wins)):
        reaches[reaches[:, via]] |= reaches[via]
    mutual = reaches & reaches.T
    groups = {tuple(np.flatnonzero(row).tolist()) for row in mutual if row.any()}
    return [list(group) for group in sorted(groups)]
