"""Plays a few steps of a Gymnasium environment at the edges of G, before anyone depends on it.

Nothing declares which thetas such an environment accepts, so trying them is the only check.
"""

import copy
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from typing import Any

import numpy as np

from blindtrial_envs.errors import InputError
from blindtrial_envs.gym.domain import Env, GymDomain
from blindtrial_envs.gym.lanes import begin_episode
from blindtrial_envs.parameters import Theta
from blindtrial_envs.spaces import flatten_observation
from blindtrial_envs.thetas.generalized import Generalized

MAX_THETAS = 1000
_STEPS = 5
_STEPS_TO_REPEAT = 50

# Attributes that an environment reads only as it is built, to work out these others.
_DERIVED = {
    "CartPole": {
        "masscart": ("total_mass",),
        "masspole": ("total_mass", "polemass_length"),
        "length": ("polemass_length",),
    }
}


def try_out(domain: GymDomain, generalized: Generalized) -> None:
    """Raise `InputError` at a theta that fails, or if the same seed does not give the same play."""
    for i, theta in enumerate(islice(_edges(domain, generalized), MAX_THETAS)):
        try:
            with ExitStack() as stack, np.errstate(all="ignore"):
                envs = [stack.enter_context(domain.make(theta)) for _ in range(1 if i else 2)]
                _play(envs, theta, _STEPS if i else _STEPS_TO_REPEAT)
        except (Exception, SystemExit) as error:
            chosen = ", ".join(f"{n} = {theta[n]!r:.60}" for n in domain.settings if n in theta)
            cause = str(error) if isinstance(error, InputError) else f"{error!r:.300}"
            raise InputError(
                f"{domain.name} cannot be played with {chosen or 'its defaults'}: {cause}"
            ) from error


def stale_attributes(domain: GymDomain, generalized: Generalized) -> list[str]:
    """Warnings about attributes that G sets without those that are worked out from them."""
    named = {name for g in generalized.gs for name in g}
    return [
        f"{domain.name} works out {' and '.join(stale)} from {name} only as it is built, "
        f"so setting {name} alone leaves the physics partly unchanged."
        for name, derived in _DERIVED.get(domain.spec.name, {}).items()
        if name in named and (stale := [other for other in derived if other not in named])
    ]


def _edges(domain: GymDomain, generalized: Generalized) -> Iterator[Theta]:
    """For each G a draw, and that draw with each setting at each of its ends and options."""
    seen = set()
    for row, g in enumerate(generalized.gs):
        [drawn] = generalized.draw(b"tryout", 1, row)
        changes = [
            {name: setting.cast(value)}
            for name, setting in domain.settings.items()
            if name in g
            for value in g[name][0].support.values
        ]
        for theta in (drawn, *({**drawn, **change} for change in changes)):
            if (identity := repr([theta.get(name) for name in domain.settings])) not in seen:
                seen.add(identity)
                yield theta


def _play(envs: list[Env], theta: Theta, steps: int) -> None:
    """Copies take turns, as lanes do, which exposes any that draws from a global generator."""
    space, ended = copy.deepcopy(envs[0].action_space), True
    space.seed(0)
    for step in range(steps):
        action = space.sample()
        outcomes: list[Any] = [
            (begin_episode(env, theta, [step, 1, 2]), 0.0, False, False, {})
            if ended
            else env.step(copy.deepcopy(action))
            for env in envs
        ]
        numbers = [
            np.hstack([flatten_observation(env.observation_space, observation), reward, ends, cut])
            for env, (observation, reward, ends, cut, _) in zip(envs, outcomes, strict=True)
        ]
        if not np.isfinite(numbers[0]).all():
            raise InputError("an observation or a reward is NaN or infinite")
        if not np.array_equal(numbers[0], numbers[-1]):
            raise InputError(
                "two copies with one seed play differently, so agents would not meet the same "
                "episodes; call super().reset(seed=seed) and draw only from self.np_random"
            )
        ended = bool(numbers[0][-2:].any())
