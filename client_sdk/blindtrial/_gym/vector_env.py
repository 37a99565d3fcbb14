"""Several thetas as a `gymnasium.vector.VectorEnv`, stepped by one call or one message."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from blindtrial._gym.endless_lanes import EndlessLanes
from blindtrial_envs.errors import InputError
from blindtrial_envs.step import TERMINATED, TRUNCATED
from blindtrial_eval.spec.arguments import whole_number


class TaskVectorEnv(VectorEnv[Any, Any, Any]):
    """Each lane has its own random streams, so one seed serves them all."""

    def __init__(self, lanes: EndlessLanes) -> None:
        self._lanes = lanes
        self.task = lanes.source.task
        self.num_envs = len(lanes.flags)
        self.metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP, "render_modes": []}
        self.single_observation_space = copy.deepcopy(lanes.source.observation_space)
        self.single_action_space = copy.deepcopy(self.task.action_space)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Any, dict[str, Any]]:
        lanes, count = self._lanes, self.num_envs
        listed = list(seed) if isinstance(seed, Sequence | np.ndarray) else [seed] * count
        seeds = [None if own is None else whole_number("A seed", own, 0, 2**128) for own in listed]
        mask = np.asarray((options or {}).get("reset_mask", np.ones(count, bool)))
        if len(seeds) != count or mask.shape != (count,) or mask.dtype != bool:
            raise InputError(f"A list of seeds, or a boolean reset_mask, needs {count} items.")
        if not (lanes.started or mask.all()):
            raise ResetNeeded("The first reset must be of every environment.")
        super().reset(seed=seeds[0])
        unseeded = None if lanes.started else int(self.np_random.integers(2**31))
        positions = np.flatnonzero(mask).tolist()
        for position in positions:
            if (own := unseeded if seeds[position] is None else seeds[position]) is not None:
                lanes.seed(position, own)
        lanes.restart(positions)
        return self._observations(), self._info()

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        lanes = self._lanes
        if not lanes.started:
            raise ResetNeeded("Call reset() before the first step.")
        lanes.step(lanes.action_layout.check_actions(actions, self.num_envs))
        terminated, truncated = lanes.flags & TERMINATED != 0, lanes.flags & TRUNCATED != 0
        return self._observations(), lanes.rewards.copy(), terminated, truncated, self._info()

    def _observations(self) -> Any:
        return self._lanes.observation_layout.for_batch(self._lanes.observations.copy())

    def _info(self) -> dict[str, Any]:
        """Gymnasium pairs each key with a mask of the environments that have it."""
        timing = self._lanes.timing
        masks = {f"_{name}": np.ones(self.num_envs, bool) for name in timing}
        return {name: values.copy() for name, values in timing.items()} | masks

    def close_extras(self, **kwargs: Any) -> None:
        self._lanes.close()
