"""What an agent is told about a task survives the wire."""

import json

import numpy as np
import pytest
from gymnasium.spaces import Box

from blindtrial_envs.registry import domain_names
from blindtrial_eval.protocol.task import task_from_json, task_to_json
from blindtrial_eval.spec.reading import parse_competition


@pytest.mark.parametrize("methodology", ["open", "secret"])
@pytest.mark.parametrize("domain", [*domain_names(), "gym:CartPole-v1", "gym:FrozenLake-v1"])
def test_every_domains_spaces_pass_strict_json_and_rebuild_equal(domain, methodology):
    task = {"name": "a", "domain": domain, "episodes": 1}
    competition = parse_competition({"slug": "a", "methodology": methodology, "tasks": [task]})
    told = competition.public_task(competition.tasks[0])
    rebuilt = task_from_json(json.loads(json.dumps(task_to_json(told), allow_nan=False)))
    assert rebuilt == told
    for name in ("observation_space", "action_space"):
        before, after = getattr(told, name), getattr(rebuilt, name)
        if isinstance(before, Box):  # whose == allows for rounding
            np.testing.assert_array_equal(after.low, before.low, strict=True)
            np.testing.assert_array_equal(after.high, before.high, strict=True)
