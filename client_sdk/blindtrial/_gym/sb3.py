"""Stable-Baselines3's interface to the lanes. Importing this imports PyTorch."""

import copy
import warnings
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv, VecMonitor

from blindtrial._gym.endless_lanes import EndlessLanes
from blindtrial._gym.env import check_started, render_mode_of
from blindtrial_envs.spaces import action_layout
from blindtrial_envs.step import RESTING, TERMINATED, TRUNCATED
from blindtrial_eval.spec.arguments import whole_number

_NO_BOUNDS = (
    "This task's actions have no finite bounds, as under `secret` when a bound follows a theta "
    "and the environment is hidden. Stable-Baselines3 needs some, so choose them before you build "
    "the model: envs.action_space = gymnasium.spaces.Box(low, high, envs.action_space.shape). "
    "Each lane clips actions to its own bounds, so wide ones do no harm."
)


def monitored(lanes: EndlessLanes, seed: int | None) -> VecEnv:
    """With the episode statistics that a model logs."""
    envs, actions = TaskVecEnv(lanes), action_layout(lanes.action_space)
    if actions.is_real and not np.isfinite([actions.low, actions.high]).all():
        warnings.warn(_NO_BOUNDS, stacklevel=3)
    if seed is not None:
        envs.seed(seed)
        envs.action_space.seed(seed)
    return VecMonitor(envs)


class TaskVecEnv(VecEnv):
    """A lane begins its next episode in the step that ends one. All lanes share the attributes."""

    def __init__(self, lanes: EndlessLanes) -> None:
        self._lanes = lanes
        self.task = lanes.task
        self.render_mode = render_mode_of(lanes)
        spaces = copy.deepcopy((lanes.observation_space, lanes.action_space))
        super().__init__(lanes.count, *spaces)
        if lanes.frames_per_second:
            self.metadata["render_fps"] = lanes.frames_per_second  # type: ignore[assignment]

    def reset(self) -> Any:
        lanes = self._lanes
        unseeded = None if lanes.started else int(np.random.default_rng().integers(2**62))
        for position, seed in enumerate(self._seeds):
            if seed is not None:
                lanes.seed(position, whole_number("A seed", seed, 0, 2**128))
            elif unseeded is not None:
                lanes.seed(position, unseeded + position)
        self._reset_seeds()
        self._reset_options()
        lanes.restart(list(range(self.num_envs)))
        self.reset_infos = lanes.infos()
        return self._observations()

    def step_async(self, actions: Any) -> None:
        check_started(self._lanes)
        self._actions = self._lanes.action_layout.check_actions(actions, self.num_envs)

    def step_wait(self) -> Any:
        lanes = self._lanes
        lanes.step(self._actions)
        rewards, infos = lanes.rewards.astype(np.float32), lanes.infos()
        for info, flags in zip(infos, lanes.flags.tolist(), strict=True):
            info["TimeLimit.truncated"] = flags & (TERMINATED | TRUNCATED) == TRUNCATED
        dones = lanes.flags & RESTING != 0
        if ended := dones.nonzero()[0].tolist():
            for lane in ended:
                last = lanes.observation_layout.read(lanes.observations, lane)
                infos[lane]["terminal_observation"] = last
            lanes.restart(ended)
            firsts = lanes.infos()
            for lane in ended:
                self.reset_infos[lane] = firsts[lane]
        return self._observations(), rewards, dones, infos

    def action_masks(self) -> Any:
        return np.stack(self._lanes.action_masks())

    def get_images(self) -> list[Any]:
        check_started(self._lanes)
        draws = self.render_mode is not None
        return [self._lanes.render(lane) if draws else None for lane in range(self.num_envs)]

    def close(self) -> None:
        self._lanes.close()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        setattr(self, attr_name, value)

    def env_method(
        self, method_name: str, *arguments: Any, indices: Any = None, **keywords: Any
    ) -> list[Any]:
        methods = {"action_masks": self._lanes.action_masks, "render": self.get_images}
        if method_name not in methods:
            raise AttributeError(f"A lane has {' and '.join(methods)}, but no {method_name!r}.")
        answers = methods[method_name]()
        return [answers[lane] for lane in self._get_indices(indices)]

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def _observations(self) -> Any:
        return self._lanes.observation_layout.for_batch(self._lanes.observations.copy())
