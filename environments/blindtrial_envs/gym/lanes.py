"""Lanes whose dynamics are Python environments.

Random streams are pure, so a step can peek at the seed or perturbed action that the engine's loop
is about to draw. It plays that in each environment, and the loop then scores the outcome.
"""

import logging
import math
from collections.abc import Callable, Sequence
from functools import cache
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blindtrial_envs.compiling import compile_loop
from blindtrial_envs.engine.lanes import Lanes
from blindtrial_envs.engine.records import ENVIRONMENT_ERROR, PLAY, RESET, REST, record_types
from blindtrial_envs.engine.rules import Rules
from blindtrial_envs.engine.stepping import (
    ACTION_NOISE,
    CUT_SHORT,
    DYNAMICS,
    kernels_of,
    seek_for,
)
from blindtrial_envs.gym.domain import Env, GymDomain
from blindtrial_envs.parameters import Theta
from blindtrial_envs.spaces import flatten_observation, unflatten_action
from blindtrial_envs.step import Step
from blindtrial_envs.streams import integer

# For the operator alone: an environment's exception can spell out a hidden theta.
log = logging.getLogger("blindtrial.environments")

_FAULTS_LOGGED = 3
_FIXED_SEED = 0


@cache
def _peek_loop(domain: GymDomain) -> Callable[..., None]:
    perturb = kernels_of(domain)[3]

    def peek(lanes: Any, thetas: Any, packed_rules: Any, actions: Any) -> None:
        for i in range(len(lanes)):
            lane = lanes[i]
            if lane.phase == RESET:
                lane.step = 0
                seek_for(lane, DYNAMICS)
                seeds = lane.state.seeds
                # Many environments hand the seed to a generator that takes 32 bits at most.
                seeds[0] = integer(lane.stream, 2**31)
                seeds[1], seeds[2] = integer(lane.stream, 2**53), integer(lane.stream, 2**53)
            elif lane.phase == PLAY:
                for j in range(len(lane.action)):
                    lane.action[j] = actions[i, j]
                lane.step += 1
                seek_for(lane, ACTION_NOISE)
                perturb(lane, thetas[i, lane.trial], packed_rules[0])
                lane.step -= 1

    return compile_loop(peek, layout=record_types(domain))


def begin_episode(env: Env, theta: Theta, seeds: Sequence[int]) -> Any:
    """Reset the environment and return its observation.

    The episode's noise then gets a seed of its own, so that it varies under a fixed start too, and
    cannot be worked out from the first observation.
    """
    observation, _ = env.reset(seed=_FIXED_SEED if theta.get("start") == "fixed" else seeds[0])
    env.unwrapped.np_random = np.random.default_rng(seeds[1:])
    return observation


class GymLanes(Lanes):
    """Each trial gets a new environment. One that raises fails its own lane and no other."""

    domain: GymDomain

    def __init__(
        self,
        domain: GymDomain,
        rules: Rules,
        keys: Sequence[bytes],
        thetas: Sequence[Sequence[Theta]],
        drawing: bool = False,
    ) -> None:
        super().__init__(domain, rules, keys, thetas)
        self._written_thetas = thetas
        self._peek = _peek_loop(domain)
        self._envs: dict[int, Env] = {}
        self._faults = 0

    def _play(self, actions: NDArray[Any]) -> Step:
        began, lanes = perf_counter(), self._lanes
        self._peek(lanes, self.arrays.thetas, self.arrays.rules, self._actions.to_rows(actions))
        state, played = lanes["state"], lanes["action"]
        rewards, endings, observations = state["reward"], state["ending"], state["observation"]
        broken = []
        for lane, phase in enumerate(lanes["phase"].tolist()):
            if phase == REST:
                continue
            try:
                if phase == RESET:
                    observation = self._reset(lane)
                    env = self._envs[lane]
                else:
                    env = self._envs[lane]
                    action = unflatten_action(env.action_space, played[lane])
                    observation, reward, terminated, truncated, _ = env.step(action)
                    rewards[lane] = np.asarray(reward, float).item()
                    endings[lane] = 1 if terminated else CUT_SHORT if truncated else 0
                numbers = flatten_observation(env.observation_space, observation)
                observations[lane] = numbers.reshape(observations.shape[1])
            except (Exception, SystemExit):
                self._log_fault(lane)
                observations[lane] = math.nan  # at which the loop fails the lane
                broken.append(lane)
        step = super()._play(actions)
        if broken:
            lanes["failure"][broken] = ENVIRONMENT_ERROR
        if len(self._envs) > self.playing:
            for lane in np.flatnonzero(lanes["phase"] == REST).tolist():
                self._release(lane)
        self.step_seconds = math.inf  # any reset, for one, may be slow
        self.restore_seconds += perf_counter() - began
        return step

    def _reset(self, lane: int) -> Any:
        record = self._lanes[lane]
        theta = self._written_thetas[lane][record["trial"]]
        if record["episode"] == 0:
            self._release(lane)
            self._envs[lane] = self.domain.make(theta)
        return begin_episode(self._envs[lane], theta, record["state"]["seeds"].tolist())

    def _release(self, lane: int) -> None:
        if (env := self._envs.pop(lane, None)) is not None:
            try:
                env.close()
            except Exception:
                self._log_fault(lane)

    def _log_fault(self, lane: int) -> None:
        self._faults += 1
        if self._faults <= _FAULTS_LOGGED:
            log.exception("%s raised an exception in lane %d.", self.domain.name, lane)

    def close(self) -> None:
        for lane in list(self._envs):
            self._release(lane)

    def snapshot(self) -> None:
        """Most simulators cannot be copied, and some copies lose their state in silence."""
