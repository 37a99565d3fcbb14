"""One lane as the `gymnasium.Env` that `train(env, seed)` is given."""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

import gymnasium
from gymnasium.error import ResetNeeded

from blindtrial_envs import step as bits
from blindtrial_envs.errors import InputError
from blindtrial_envs.spaces import action_layout
from blindtrial_eval.play.keywords import Keywords
from blindtrial_eval.play.models import ModelPolicy, Predictor, flat_mask
from blindtrial_eval.protocol.task import Task

Policy = Callable[..., Any]


class BudgetSpent(BaseException):
    """Raised inside `train` when its lane is over. `except Exception` lets it pass."""


class LaneStep(NamedTuple):
    """One lane's part of a step."""

    observation: Any
    reward: float
    flags: int
    keywords: Keywords


def as_policy(thing: Any, task: Task) -> Policy | None:
    """A function from observation to action, or a model with Stable-Baselines3's `predict`."""
    if hasattr(thing, "predict"):
        return ModelPolicy(Predictor(thing, task.action_space))
    return thing if callable(thing) else None


class LaneEnv(gymnasium.Env[Any, Any]):
    """`exchange` gives the loop an action, and waits for the lane's next step.

    A lane cannot be rewound, so a seed changes nothing in it, and a reset in the middle of an
    episode carries on with that episode.
    """

    def __init__(
        self, task: Task, exchange: Callable[[Any], LaneStep], warn: Callable[[str], None]
    ) -> None:
        self.task = task
        self.observation_space = task.observation_space
        self.action_space = task.action_space
        self.probe_policy: Policy | None = None
        self._actions = action_layout(task.action_space)
        self._exchange = exchange
        self._warn = warn
        self._now: LaneStep | None = None

    def set_policy(self, policy: Any) -> None:
        """Name what plays probes from now on. They then stay out of `reset` and `step`."""
        self.probe_policy = as_policy(policy, self.task)
        if self.probe_policy is None:
            raise InputError(f"A policy is a function or has predict; {policy!r:.60} is neither.")

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        if self._now is None or self._now.flags & bits.RESTING:
            self._now = self._exchange(None)
        elif not self._now.flags & bits.FIRST:
            self._warn("reset in the middle of an episode; a lane cannot rewind, so it carried on.")
        return self._observe(self._now)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._now is None or (self._now.flags & bits.RESTING and self._now.flags < bits.DONE):
            raise ResetNeeded("Call env.reset() before the first step, and after an episode ends.")
        self._now = self._exchange(self._actions.check_action(action))
        _, reward, flags, _ = self._now
        observation, info = self._observe(self._now)
        return (
            observation,
            reward,
            bool(flags & bits.TERMINATED),
            bool(flags & bits.TRUNCATED),
            info,
        )

    def action_masks(self) -> Any:
        """What MaskablePPO asks for."""
        observation, info = self._observe(self._now) if self._now else (None, {})
        return flat_mask(self.action_space, observation, info)

    def __reduce__(self) -> NoReturn:
        raise TypeError("A lane cannot be copied or sent to another process.")

    @staticmethod
    def _observe(now: LaneStep) -> tuple[Any, dict[str, Any]]:
        keywords = dict(now.keywords)
        info = {
            **keywords.pop("info", {}),
            "new_trial": bool(now.flags & bits.NEW_TRIAL),
            "frozen": bool(now.flags & bits.FROZEN),
            **keywords,
        }
        # A second `reset` shows the same step again.
        return copy.deepcopy(now.observation), copy.deepcopy(
            info
        ) if "info" in now.keywords else info
