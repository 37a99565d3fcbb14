"""Plays a batch of bare environments at random. Places that behave alike get the same actions."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np

from blindtrial_envs.gym.domain import GymDomain
from blindtrial_envs.gym.environments import (
    CLOSE,
    RESET,
    STEP,
    Environments,
    Layouts,
    Orders,
    Outcomes,
)
from blindtrial_envs.parameters import Theta
from blindtrial_envs.spaces import find_mask

# A place's outcome as bytes, or in words why it has failed.
Seen = bytes | str

# Holding an action reaches states that jitter does not. Each of these lasts for so many steps.
_HOLDS, _STEPS_OF_A_HOLD = (1, 4, 16), 64


def play_at_random(
    domain: GymDomain,
    environments: Environments,
    thetas: Sequence[Theta | None],
    odd: int = -1,
    once: bool = False,
) -> Iterator[list[Seen]]:
    """Yield what each place shows, step after step. None leaves a place empty.

    The place `odd` gets other seeds than the rest. With `once`, each plays a single episode.
    """
    layouts, size = Layouts.of(domain.recipe, domain.description), len(thetas)
    layout, generator = layouts.actions, np.random.default_rng(0)
    kinds = np.array([CLOSE if theta is None else RESET for theta in thetas], np.uint8)
    building = {place: theta for place, theta in enumerate(thetas) if theta is not None}
    seeds, actions = np.tile(np.array([1, 2, 3]), (size, 1)), layout.blank(size)
    seeds[np.arange(size) == odd] += 10**6
    faults: dict[int, str] = {}
    for step in count():
        outcomes = environments.play(Orders(kinds, actions, seeds, building))
        faults |= {place: why.partition("\n")[0] for place, why in outcomes.faults.items()}
        reals = layouts.observations.read_reals(outcomes.observations)
        finite = np.isfinite(reals).all(axis=1) & np.isfinite(outcomes.rewards)
        for place in np.flatnonzero(~finite & (kinds != CLOSE)).tolist():
            faults.setdefault(place, "an observation or a reward is NaN or infinite")
        arrays = [array for array in (*outcomes[:4], outcomes.measures) if array is not None]
        yield [
            faults.get(place) or b"".join(array[place : place + 1].tobytes() for array in arrays)
            for place in range(size)
        ]

        building, ended = {}, outcomes.endings != 0
        kinds = np.where(kinds == CLOSE, CLOSE, np.where(ended, RESET, STEP)).astype(np.uint8)
        kinds[list(faults)] = CLOSE
        if once:
            kinds[ended] = CLOSE
            if (kinds == CLOSE).all():
                return
        seeds = seeds + ended[:, None]
        if step % _HOLDS[step // _STEPS_OF_A_HOLD % len(_HOLDS)] == 0:
            shares = np.tile(generator.random(layout.size), (size, 1))
        actions = layout.spread(shares, mask_in(layouts, outcomes))
        if layout.reals:
            low, high = outcomes.bounds[:, 0], outcomes.bounds[:, 1]
            # Within its own bounds, so that what follows a theta is used to its ends.
            layout.write_reals(actions, layout.read_reals(actions).clip(low, high))


def mask_in(layouts: Layouts, outcomes: Outcomes) -> Any:
    infos = outcomes.infos
    info = layouts.infos.for_batch(infos) if layouts.infos and infos is not None else {}
    return find_mask(layouts.observations.for_batch(outcomes.observations), info)
