"""Gymnasium's interfaces to the lanes: an `Env` for one, a `VectorEnv` for several."""

import copy
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from blindtrial._gym.endless_lanes import EndlessLanes
from blindtrial_envs.errors import InputError, RefusedError
from blindtrial_envs.step import RESTING, TERMINATED, TRUNCATED
from blindtrial_eval.spec.arguments import whole_number


def render_mode_of(lanes: EndlessLanes) -> str | None:
    return "rgb_array" if lanes.frames_per_second else None


def check_started(lanes: EndlessLanes) -> None:
    if not lanes.started:
        raise ResetNeeded("Call reset() first.")


def _metadata(lanes: EndlessLanes) -> dict[str, Any]:
    if not lanes.frames_per_second:
        return {"render_modes": []}
    return {"render_modes": ["rgb_array"], "render_fps": lanes.frames_per_second}


class TaskEnv(gymnasium.Env[Any, Any]):
    """`task` is what an agent would be told on a scored stage."""

    def __init__(self, lanes: EndlessLanes) -> None:
        self._lanes = lanes
        self.task = lanes.task
        self.metadata, self.render_mode = _metadata(lanes), render_mode_of(lanes)
        self.observation_space = copy.deepcopy(lanes.observation_space)
        self.action_space = copy.deepcopy(lanes.action_space)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        lanes = self._lanes
        if seed is not None or not lanes.started:
            lanes.seed(0, int(self.np_random.integers(2**62)) if seed is None else seed)
            lanes.restart([0])
        elif lanes.first is not None and (self._ended or lanes.fixed_noise):
            # Where a new lap would repeat the first episode, the only way on is through this one.
            self._play_to_next_episode()
        else:
            lanes.restart([0])
        return self._observation(), self._info()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        lanes = self._lanes
        if not lanes.started or self._ended:
            raise ResetNeeded("Call env.reset() before the first step, and after an episode ends.")
        lanes.step(lanes.action_layout.check_action(action))
        flags = int(lanes.flags[0])
        terminated, truncated = bool(flags & TERMINATED), bool(flags & TRUNCATED)
        return self._observation(), float(lanes.rewards[0]), terminated, truncated, self._info()

    def render(self) -> Any:
        if not self.render_mode:
            return None
        check_started(self._lanes)
        return self._lanes.render(0)

    def action_masks(self) -> Any:
        """What MaskablePPO asks for."""
        return self._lanes.action_masks()[0]

    def close(self) -> None:
        self._lanes.close()

    def _play_to_next_episode(self) -> None:
        blank = self._lanes.action_layout.blank(1)
        try:
            while not self._ended:
                self._lanes.step(blank)
            self._lanes.step(blank)
        except RefusedError as error:
            if error.code != "run_ended":  # as it does when left idle
                raise
            self._lanes.restart([0])

    @property
    def _ended(self) -> bool:
        return bool(int(self._lanes.flags[0]) & RESTING)

    def _info(self) -> dict[str, Any]:
        return self._lanes.infos()[0]

    def _observation(self) -> Any:
        return self._lanes.observation_layout.read(self._lanes.observations, 0)


class _NamesTheRightCall(type):
    """Stable-Baselines3 refuses a `VectorEnv` before it uses it, but its error quotes the type."""

    def __repr__(cls) -> str:
        return "<blindtrial.make_vec's VectorEnv; Stable-Baselines3 needs blindtrial.make_sb3_vec>"


class TaskVectorEnv(VectorEnv[Any, Any, Any], metaclass=_NamesTheRightCall):
    """One call steps all lanes."""

    def __init__(self, lanes: EndlessLanes) -> None:
        self._lanes = lanes
        self.task = lanes.task
        self.num_envs = lanes.count
        self.metadata = _metadata(lanes) | {"autoreset_mode": AutoresetMode.NEXT_STEP}
        self.render_mode = render_mode_of(lanes)
        self.single_observation_space = copy.deepcopy(lanes.observation_space)
        self.single_action_space = copy.deepcopy(lanes.action_space)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Any, dict[str, Any]]:
        lanes, count = self._lanes, self.num_envs
        listed = list(seed) if isinstance(seed, Sequence | np.ndarray) else [seed]
        seeds = [None if own is None else whole_number("A seed", own, 0, 2**128) for own in listed]
        if not isinstance(seed, Sequence | np.ndarray):
            seeds = self._spread(seeds[0])
        mask = np.asarray((options or {}).get("reset_mask", np.ones(count, bool)))
        if len(seeds) != count or mask.shape != (count,) or mask.dtype != bool:
            raise InputError(f"A list of seeds, or a boolean reset_mask, needs {count} items.")
        if not (lanes.started or mask.all()):
            raise ResetNeeded("The first reset must be of every environment.")
        super().reset(seed=seeds[0])
        unseeded = self._spread(None if lanes.started else int(self.np_random.integers(2**62)))
        positions = np.flatnonzero(mask).tolist()
        for position in positions:
            own = unseeded[position] if seeds[position] is None else seeds[position]
            if own is not None:
                lanes.seed(position, own)
        lanes.restart(positions)
        return self._observations(), self._info()

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        lanes = self._lanes
        check_started(lanes)
        lanes.step(lanes.action_layout.check_actions(actions, self.num_envs))
        terminated, truncated = lanes.flags & TERMINATED != 0, lanes.flags & TRUNCATED != 0
        return self._observations(), lanes.rewards.copy(), terminated, truncated, self._info()

    def render(self) -> Any:
        if not self.render_mode:
            return None
        check_started(self._lanes)
        return tuple(map(self._lanes.render, range(self.num_envs)))

    def _spread(self, seed: int | None) -> list[int | None]:
        """Numbered lanes have their own streams, so one seed serves them all."""
        if seed is None or self._lanes.first is not None:
            return [seed] * self.num_envs
        return [seed + position for position in range(self.num_envs)]

    def _observations(self) -> Any:
        return self._lanes.observation_layout.for_batch(self._lanes.observations.copy())

    def _info(self) -> dict[str, Any]:
        """Gymnasium pairs each key with a mask of the environments that have it."""
        lanes, timing = self._lanes, self._lanes.timing
        shown = lanes.info_layout.for_batch(lanes.info) if lanes.info_layout else {}
        masks = {f"_{name}": np.ones(self.num_envs, bool) for name in timing}
        return shown | {name: values.copy() for name, values in timing.items()} | masks

    def close_extras(self, **kwargs: Any) -> None:
        self._lanes.close()
