"""Version 1 of a `gym:` domain: the environment with flat spaces and no `info`."""

from typing import Any

import gymnasium
import numpy as np

from blindtrial_envs.spaces import (
    flat_action_space,
    flat_observation_space,
    flatten_observation,
    unflatten_action,
)


class Flat(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Its spaces say float32, but it rounds nothing: distortions and noise come first."""

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        super().__init__(env)
        self.observation_space = flat_observation_space(env.observation_space)
        self.action_space = flat_action_space(env.action_space)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        return self._flat(self.env.reset(seed=seed)[0]), {}

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        own = unflatten_action(self.env.action_space, np.array(action, float, ndmin=1))
        observation, reward, terminated, truncated, _ = self.env.step(own)
        return self._flat(observation), reward, terminated, truncated, {}

    def _flat(self, observation: Any) -> Any:
        numbers = flatten_observation(self.env.observation_space, observation)
        return numbers.reshape(self.observation_space.shape or ())
