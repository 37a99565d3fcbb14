"""Plays a Gymnasium environment at the edges of G, before anyone depends on it.

Nothing declares which thetas such an environment accepts, or which it heeds, so trying them is the
only check.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice

import numpy as np

from blindtrial_envs.errors import SpecError
from blindtrial_envs.gym.domain import GymDomain
from blindtrial_envs.gym.edges import distinct, edges, values_of, variants
from blindtrial_envs.gym.environments import Environments
from blindtrial_envs.gym.random_play import play_at_random
from blindtrial_envs.parameters import Theta
from blindtrial_envs.thetas.generalized import Generalized

_PLACES = 16
# Seconds are of the environments' own CPU time, so a busy machine gives the same verdict.
# Every theta gets the first number of steps, and up to the second while the seconds last.
_STEPS_TO_REPEAT, _SECONDS_TO_REPEAT = (5, 50), 2.0
# The search for a parameter's effect ends as soon as one is seen, so only a refusal takes this.
_STEPS_TO_DIFFER, _SECONDS_TO_DIFFER = (10, 2000), 15.0
_BASES = 8


def check_repeatable(domain: GymDomain, generalized: Generalized) -> None:
    """Raise `InputError` at a theta that fails, or where one seed does not give one play."""
    thetas, deadline = edges(generalized), None
    size = min(len(thetas), _PLACES)
    apart = not domain.description.gymnasiums_own  # those are known to keep nothing in a process
    with (
        _open(domain, size) as here,
        _open(domain, size + 1, apart) as there,
        np.errstate(all="ignore"),
    ):
        for start in range(0, len(thetas), size):
            some = thetas[start : start + size]
            filled = [*some, *[None] * (size - len(some))]
            # One more, which goes first, upsets any that draw from a global generator.
            plays = zip(
                play_at_random(domain, here, filled),
                play_at_random(domain, there, [some[0], *filled], odd=0),
                strict=False,
            )
            for step, (first, (_, *second)) in enumerate(islice(plays, _STEPS_TO_REPEAT[1])):
                for theta, one, other in zip(some, first, second, strict=False):
                    _compare(domain, theta, one, other)
                spent = here.cpu_seconds() + there.cpu_seconds()
                deadline = deadline or spent + _SECONDS_TO_REPEAT
                if step >= _STEPS_TO_REPEAT[0] and spent > deadline:
                    break


def _open(domain: GymDomain, count: int, apart: bool = False) -> closing[Environments]:
    return closing(domain.host.open(domain.recipe, domain.description, count, apart=apart))


def _compare(domain: GymDomain, theta: Theta, one: bytes | str, other: bytes | str) -> None:
    for seen in (one, other):
        if isinstance(seen, str):
            raise domain.recipe.cannot_play(theta, seen)
    if one != other:
        raise domain.recipe.cannot_play(
            theta,
            "two copies with one seed play differently, so agents would not meet the same "
            "episodes; call super().reset(seed=seed) and draw only from self.np_random",
        )


def outlasts(domain: GymDomain, generalized: Generalized, limit: int) -> bool:
    """Whether this time limit cuts an episode of random play short.

    It counts the steps inside all wrappers, so only a twin without it shows when it strikes.
    """
    thetas = edges(generalized)[:_PLACES]
    timed, free = (
        replace(domain, recipe=replace(domain.recipe, time_limit=own)) for own in (limit, None)
    )
    with (
        _open(timed, len(thetas)) as here,
        _open(free, len(thetas)) as there,
        np.errstate(all="ignore"),
    ):
        plays = zip(
            play_at_random(timed, here, thetas, once=True),
            play_at_random(free, there, thetas, once=True),
            strict=False,
        )
        for step, (first, second) in enumerate(plays):
            for theta, seen in zip(thetas, first, strict=True):
                if isinstance(seen, str):
                    raise domain.recipe.cannot_play(theta, seen)
            if first != second or step > limit:
                return True
    return False


def check_effects(domain: GymDomain, generalized: Generalized, unchecked: Collection[str]) -> None:
    """Raise `SpecError` for each parameter that changes nothing that an agent sees."""
    settings, thetas = domain.description.settings, edges(generalized)
    doubted = {
        name: values
        for name, values in values_of(generalized, thetas).items()
        if name not in unchecked
        and settings[name].effect != "sure"
        and values != [settings[name].default]
    }
    # One may matter only while another is switched on, so try it in other company too.
    for first, bases in ((True, thetas[:1]), (False, thetas[:_BASES])):
        groups = [
            (name, group)
            for name, values in doubted.items()
            for group in distinct(variants(base, name, values) for base in bases)
        ]
        for name in _differing(domain, groups, briefly=first):
            doubted.pop(name)
    if doubted:
        fault = (
            f"has no effect on {domain.name}: its values all gave the same observations and "
            "rewards. Perhaps reset sets it again, only the constructor reads it, or it needs "
            "another parameter. If its effect is too rare for random play, write unchecked = [{}]"
        )
        raise SpecError({name: fault.replace("{}", f'"{name}"') for name in doubted})


def _differing(
    domain: GymDomain, groups: Sequence[tuple[str, list[Theta]]], briefly: bool
) -> Iterator[str]:
    """Yield, once each, the names whose group of thetas does not play alike."""
    thetas = distinct(theta for _, group in groups for theta in group)
    if not thetas:
        return
    places = {repr(theta): place for place, theta in enumerate(thetas)}
    alike = [(name, [places[repr(theta)] for theta in group]) for name, group in groups]
    least, most = _STEPS_TO_DIFFER
    with (
        _open(domain, len(thetas)) as batch,
        np.errstate(all="ignore"),
    ):
        deadline = None
        plays = play_at_random(domain, batch, thetas)
        for step, seen in enumerate(islice(plays, 2 * least if briefly else most)):
            names = {name for name, group in alike if len({seen[place] for place in group}) > 1}
            yield from names
            alike = [(name, group) for name, group in alike if name not in names]
            spent = batch.cpu_seconds()
            deadline = deadline or spent + _SECONDS_TO_DIFFER
            if not alike or (step >= least and spent > deadline):
                return
