"""A Gymnasium environment as a domain.

Its kernels compute nothing. They hand on what `GymLanes` has left in the state record, so budgets,
distortions, probes and scores are the engine's own.
"""

import copy
from dataclasses import dataclass
from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from blindtrial_envs.compiling import Record, inlined
from blindtrial_envs.domain import COMMON_NAMES, Domain
from blindtrial_envs.errors import InputError
from blindtrial_envs.gym.finding import Allowed, find_spec
from blindtrial_envs.gym.settings import Setting, find_settings
from blindtrial_envs.parameters import Theta
from blindtrial_envs.spaces import (
    action_layout,
    flat_action_space,
    flat_observation_space,
    observation_layout,
)

DEFAULT_TIME_LIMIT = 1000
# The most that a competition file can state. Some register `sys.maxsize` to mean never.
_LONGEST_LIMIT = 10**9

Env = gymnasium.Env[Any, Any]


@inlined
def _reset(state: Record, theta: Record, stream: Record) -> None:
    pass


@inlined
def _step(state: Record, theta: Record, action: Any, stream: Record) -> tuple[float, Any]:
    return state.reward, state.ending


@inlined
def _observe(state: Record, theta: Record, observation: Record) -> None:
    for i in range(len(observation)):
        observation[i] = state.observation[i]


@dataclass(frozen=True, eq=False, kw_only=True)
class GymDomain(Domain):
    """Its spaces are those of the environment as it is built with no theta."""

    spec: EnvSpec
    settings: dict[str, Setting]
    compiled: ClassVar[bool] = False

    def make(self, theta: Theta) -> Env:
        """Build the environment for a theta. It has no time limit: the engine keeps that."""
        chosen = {name: copy.deepcopy(theta[name]) for name in self.settings if name in theta}
        env = _make(self.spec, {n: x for n, x in chosen.items() if self.settings[n].keyword})
        try:
            for name, value in chosen.items():
                if not self.settings[name].keyword:
                    setattr(env.unwrapped, name, value)
            self._check_spaces(env)
        except Exception:
            env.close()
            raise
        return env

    def _check_spaces(self, env: Env) -> None:
        observations = observation_layout(flat_observation_space(env.observation_space))
        actions = action_layout(flat_action_space(env.action_space))
        for kind, usual, found in (
            ("observation", self.observation_layout, observations),
            ("action", self.action_layout, actions),
        ):
            if (found.labels, found.leaves) != (usual.labels, usual.leaves):
                raise InputError(
                    f"it changes the {kind} space from {usual} to {found}, but all "
                    "lanes share one; name an id that is registered with this size"
                )


def _make(spec: EnvSpec, keywords: Theta) -> Env:
    return gymnasium.make(spec, max_episode_steps=-1, disable_env_checker=True, **keywords)


_described: dict[tuple[str, bool], GymDomain] = {}


def gym_domain(name: str, allowed: Allowed = None) -> GymDomain:
    """Describe the environment that `gym:Id` or `gym:module:Id` names, building it once."""
    spec, key = find_spec(name, allowed), (name, allowed is None)
    if key not in _described or _described[key].spec != spec:
        try:
            with _make(spec, {}) as env:
                _described[key] = _describe(name, spec, env, paths=allowed is None)
        except InputError as error:
            raise InputError(f"{name}: {error}") from error
        except (Exception, SystemExit) as error:
            raise InputError(f"{name} cannot be built with no arguments: {error!r}") from error
    return _described[key]


def _describe(name: str, spec: EnvSpec, env: Env, paths: bool) -> GymDomain:
    observation_space = flat_observation_space(env.observation_space)
    settings = {n: x for n, x in find_settings(spec, env, paths).items() if n not in COMMON_NAMES}
    size = observation_layout(observation_space).width
    outcome = [("reward", "f8"), ("ending", "i8"), ("observation", "f8", (size,))]
    return GymDomain(
        name=name,
        version=1,
        doc=f"The Gymnasium environment {spec.id}.",
        parameters=tuple(settings.values()),
        state=np.dtype([*outcome, ("seeds", "i8", 3)]),
        observation_space=observation_space,
        action_space=flat_action_space(env.action_space),
        max_episode_steps=int(min(spec.max_episode_steps or DEFAULT_TIME_LIMIT, _LONGEST_LIMIT)),
        reset=_reset,
        step=_step,
        observe=_observe,
        spec=spec,
        settings=settings,
    )
