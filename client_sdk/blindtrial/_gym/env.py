"""One theta as a `gymnasium.Env`."""

import copy
from typing import Any

import gymnasium
from gymnasium.error import ResetNeeded

from blindtrial._gym.endless_lanes import EndlessLanes
from blindtrial_envs.errors import RefusedError
from blindtrial_envs.step import RESTING, TERMINATED, TRUNCATED


class TaskEnv(gymnasium.Env[Any, Any]):
    """`task` is what an agent would be told on a scored stage."""

    def __init__(self, lanes: EndlessLanes) -> None:
        self._lanes = lanes
        self.task = lanes.source.task
        self.observation_space = copy.deepcopy(lanes.source.observation_space)
        self.action_space = copy.deepcopy(self.task.action_space)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        lanes = self._lanes
        if seed is not None or not lanes.started:
            lanes.seed(0, int(self.np_random.integers(2**31)) if seed is None else seed)
            lanes.restart([0])
        elif self._ended or lanes.source.fixed_noise:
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
        return {name: values.item() for name, values in self._lanes.timing.items()}

    def _observation(self) -> Any:
        return self._lanes.observation_layout.for_lanes(self._lanes.observations.copy())[0]
