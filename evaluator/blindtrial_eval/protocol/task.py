"""What an agent is told about a task, and its form in JSON."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from blindtrial_envs.spaces import (
    Space,
    action_layout,
    info_layout,
    observation_layout,
    space_from_json,
)


@dataclass(frozen=True, kw_only=True)
class Task:
    """Each trial's budget is `episodes`, `steps` or simulated `seconds`; the others are None.

    A task is timed if it has `ticks_per_second`. Each of its steps then says which of the
    `deciders` is to act, and how much time has passed.

    A lane lives through `trials` trials, more than one only under `meta`. Observations can lie
    outside `observation_space`. `info_space` is a Dict of the keys of `info` that steps may show.

    A trial's first `warmup_episodes` are not scored. With `levels`, training reuses that many
    starts; the last probe meets new ones, and is then played again on those, for no score.
    A hosted agent has `step_ms` of CPU time for each action, and `bank_seconds` for an episode's
    overruns.
    """

    name: str
    domain: str
    methodology: str
    observation_space: Space
    action_space: Space
    episodes: int | None
    steps: int | None
    max_episode_steps: int
    score: str
    trials: int
    probe_episodes: int
    seconds: int | None = None
    ticks_per_second: int | None = None
    deciders: int = 1
    info_space: Space | None = None
    warmup_episodes: int = 0
    levels: int | None = None
    step_ms: float | None = None
    bank_seconds: float | None = None

    @property
    def budget(self) -> int:
        return self.episodes or self.steps or self.seconds or 0

    def _for_lanes(self, lanes: Sequence[int]) -> "Task":
        """What an agent is told that plays only these of the lanes."""
        return self


def own_copy(task: Task, seed: int) -> Task:
    """A copy for one agent, whose spaces sample from that agent's seed."""
    spaces = copy.deepcopy((task.observation_space, task.action_space))
    for space in spaces:
        space.seed(seed)
    return replace(task, observation_space=spaces[0], action_space=spaces[1])


def task_to_json(task: Task) -> dict[str, Any]:
    info = info_layout(task.info_space)
    spaces = {
        "observation_space": observation_layout(task.observation_space).to_json(),
        "action_space": action_layout(task.action_space).to_json(),
        "info_space": None if info is None else info.to_json(),
    }
    return vars(task) | spaces


def task_from_json(written: Mapping[str, Any]) -> Task:
    known = {field.name: written[field.name] for field in fields(Task) if field.name in written}
    for name in ("observation_space", "action_space", "info_space"):
        if known.get(name) is not None:
            known[name] = space_from_json(written[name])
    return Task(**known)
