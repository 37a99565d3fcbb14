"""Which lanes choose the winner, and which are held out to score it."""

import hashlib
import math
import random
from typing import NamedTuple

from blindtrial._local.held_out import TunedRows, row_digests
from blindtrial_envs.errors import InputError
from blindtrial_eval.batch.batches import LaneSet
from blindtrial_eval.spec.arguments import whole_number
from blindtrial_eval.spec.competition import Competition
from blindtrial_eval.spec.limits import check_size
from blindtrial_eval.spec.stages import MAX_LANES

HELD_OUT_SHARE = 0.3


class Split(NamedTuple):
    choosing: LaneSet
    held_out: LaneSet


def tuning_secret(seed: int) -> bytes:
    """No other command draws from it, so no other command meets the lanes that chose a winner."""
    return hashlib.sha256(f"blindtrial tuning {seed}".encode()).digest()


def split_lanes(
    competition: Competition, lanes: int | None, holdout: int | None, seed: int
) -> Split:
    if lanes is not None:
        lanes = whole_number("lanes", lanes, 1, MAX_LANES)
    if holdout is not None:
        holdout = whole_number("holdout", holdout, 0, MAX_LANES)
    split = Split({}, {})
    for task in competition.tasks:
        if task.table:
            choosing, held_out = _split_table(task.name, len(task.table), lanes, holdout, seed)
        else:
            count = lanes or competition.validation.lanes
            choosing = list(range(count))
            held_out = list(range(count, count + (count if holdout is None else holdout)))
        check_size(competition, max(len(choosing), len(held_out)), scored=False)
        split.choosing[task.name] = choosing
        if held_out:
            split.held_out[task.name] = held_out
    return split


def tuned_rows(competition: Competition, split: Split) -> TunedRows:
    """The rows of each table that are not held out."""
    tuned = {}
    for task in competition.tasks:
        if digests := row_digests(task):
            held = set(split.held_out.get(task.name, ()))
            tuned[task.name] = sorted({own for row, own in enumerate(digests) if row not in held})
    return tuned


def _split_table(
    task: str, size: int, lanes: int | None, holdout: int | None, seed: int
) -> tuple[list[int], list[int]]:
    """New noise in the same thetas would hide the overfitting, so whole rows are held out."""
    if holdout is None:
        holdout = round(HELD_OUT_SHARE * size)
    if holdout >= size:
        raise InputError(
            f"Task {task} has {size} thetas; holding out {holdout} leaves none to choose on."
        )
    rows = list(range(size))
    random.Random(seed).shuffle(rows)  # a table may be sorted
    kept, held = rows[holdout:], rows[:holdout]
    lanes = lanes or len(kept)
    repeats = math.ceil(lanes / len(kept))

    def repeated(rows: list[int]) -> list[int]:
        return [row + repeat * size for repeat in range(repeats) for row in rows]

    return sorted(repeated(kept)[:lanes]), sorted(repeated(held))
