"""Who gets the keyword `info`, and what the reference agents make of masks and other spaces."""

from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text, Tuple
from scipy.stats import chisquare

from blindtrial_envs.errors import AgentError
from blindtrial_envs.spaces import action_layout, info_layout, info_space, observation_layout
from blindtrial_envs.step import FIRST, Step
from blindtrial_eval.baselines.lookup import find_agent
from blindtrial_eval.play.players import make_player
from blindtrial_eval.protocol.task import Task

TASK = Task(
    name="t",
    domain="d",
    methodology="open",
    observation_space=Box(0, 1, (2,)),
    action_space=Discrete(4),
    episodes=9,
    steps=None,
    max_episode_steps=9,
    score="total",
    trials=1,
    probe_episodes=0,
)


def first_actions(agent, lanes=1, info=None, observation=None, **spaces):
    """The actions as an environment gets them, and the player's faults."""
    task = replace(TASK, info_space=info and info_space([info], list(info)), **spaces)
    seen, shown = observation_layout(task.observation_space), info_layout(task.info_space)
    step = Step(seen.blank(lanes), np.zeros(lanes), np.full(lanes, FIRST, "u1"))
    step.info = shown and shown.blank(lanes)
    for lane in range(lanes):
        if observation:
            seen.write(step.observations, lane, observation)
        if shown:
            shown.write(step.info, lane, info)
    player = make_player(find_agent(agent), task, range(lanes))
    actions, layout = player.act(step)[0], action_layout(task.action_space)
    return [layout.read(actions, lane) for lane in range(lanes)], player.faults


@pytest.mark.parametrize(
    ("agent", "info", "action"),
    [
        (lambda observation, info: info["best"], {"best": 3}, 3),
        (lambda observation, *, info: len(info) + 1, None, 1),
        (lambda info: len(info), {"best": 3}, 2),
        (partial(lambda observation, info: info, info=1), {"best": 3}, 1),
        (lambda observation, **others: len(others) + 1, {"best": 3}, 1),
    ],
    ids=["declared", "none shown", "its name for the observation", "a parameter", "undeclared"],
)
def test_info_goes_only_to_a_keyword_that_is_free_for_it(agent, info, action):
    assert first_actions(agent, info=info) == ([action], [])


MASK = np.int8([0, 1, 0, 1])
TWO = MultiDiscrete([2, 4], start=[0, 10])


@pytest.mark.parametrize(
    ("given", "allowed"),
    [
        ({"info": {"action_mask": MASK}}, [1, 3]),
        ({"info": {"action_mask": 0 * MASK}}, [0, 1, 2, 3]),
        ({"info": {"action_mask": MASK[:3]}}, [0, 1, 2, 3]),
        (
            {
                "observation_space": Dict(action_mask=MultiBinary(4)),
                "observation": {"action_mask": MASK},
                "action_space": Discrete(4, start=-1),
            },
            [0, 2],
        ),
        ({"info": {"action_mask": [1, 0, *MASK]}, "action_space": TWO}, ["[ 0 11]", "[ 0 13]"]),
        ({"info": {"action_mask": ([0, 1], MASK)}, "action_space": TWO}, ["[ 1 11]", "[ 1 13]"]),
        (
            {"info": {"action_mask": {"a": MASK}}, "action_space": Dict(a=Discrete(4))},
            [{"a": 1}, {"a": 3}],
        ),
    ],
)
def test_random_draws_evenly_among_what_a_mask_allows(given, allowed):
    counts = Counter(map(str, first_actions("random", 400, **given)[0]))
    assert sorted(counts) == list(map(str, allowed))
    assert chisquare(list(counts.values())).pvalue > 0.001


def test_a_batch_agent_loses_only_the_lane_whose_action_is_invalid():
    class Stammer:
        def __init__(self, task, seeds):
            pass

        def act(self, step):
            return [np.array([5, 6, 5]), ("a", "too long", "b")]

    space = Tuple([Discrete(2, start=5), Text(2, charset="ab")])
    actions, [fault] = first_actions(Stammer, 3, action_space=space)
    assert actions == [(5, "a"), (5, "a"), (5, "b")]
    assert fault.lanes == [1] and "action[1]: the text has 8 characters" in str(fault)


@pytest.mark.parametrize("agent", ["sarsa", "neat"])
@pytest.mark.parametrize(
    ("spaces", "named"),
    [
        ({"observation_space": Tuple([Box(0, 1, (2,))])}, r"Tuple\(Box\(2,\)\)"),
        ({"observation_space": Box(0, 255, (4, 4), np.uint8)}, "uint8"),
        ({"action_space": MultiBinary(2)}, "MultiBinary"),
    ],
)
def test_learners_refuse_spaces_that_they_cannot_play(agent, spaces, named):
    with pytest.raises(AgentError, match=f"these are .*{named}.* Try random"):
        first_actions(agent, **spaces)
