"""The rule sets of docs/contests.md, on an environment that reports what its agent says.

An episode is two steps. Agents are listed in the order worked out by hand, and most are staged so
that plain rewards would give another.
"""

import re
import tomllib

import pytest

import blindtrial
from blindtrial_eval.spec.reading import read_structure
from tests.support.puppet import DOMAIN, always, says
from tests.support.rankings import column
from tests.support.shared import ROOT

FIVE_LANES = [{"weather": weather} for weather in range(5)]
RULES = {}


def rules(name, tasks, order, **top):
    """`order` has each agent with what should place it: its mean score, or its aggregates."""
    tasks = [tomllib.loads(task) if isinstance(task, str) else task for task in tasks]
    RULES[name] = tasks, order, {"ranking": "mean", **top}


def example(name, keys):
    """An example's rules, with the puppet's keys in place of its simulator's."""
    [task] = read_structure(ROOT / "examples" / "contests" / f"{name}.toml")["tasks"]
    metrics = [own | {"info": key} for own, key in zip(task["metrics"], keys, strict=True)]
    kept = task.keys() - {"domain", "kwargs", "runtime", "theta", "max_episode_steps"}
    return {key: task[key] for key in kept} | {"metrics": metrics}


def by_weather(*rewards):
    return says(lambda weather, *_: rewards[int(weather)])


class Memorizer:
    """Earns 50 a step on the levels that it has been paid on."""

    def __init__(self, task, seed):
        self.known = set()

    def start(self, observation):
        self.level = observation[3]
        return [50 * (self.level in self.known) or 0.5, 0, 0, 0, 0]

    def step(self, reward, observation):
        if reward:
            self.known.add(self.level)
        return self.start(observation)


GAME = 'steps = 12\nlevels = 2\nprobes = { episodes = 2 }\nscore = "final"\nfailure_score = 0\n'
rules(
    "Procgen",
    [
        GAME + "scale = [0, 10]\ntheta = { weather = 0 }",
        GAME + "scale = [0, 100]\ntheta = { weather = 1 }",
    ],
    [(by_weather(5, 10), 0.6), (by_weather(1, 30), 0.4), (Memorizer, 0.055)],
)
rules(
    "NetHack",
    [
        {
            "episodes": 1,
            "table": FIVE_LANES,
            "failure_score": 0,
            "rank_by": ["ascended", "points", "score"],
            "metrics": [
                {"name": "ascended", "info": "a", "episode": "any"},
                {"name": "points", "info": "b", "percentile": 50},
            ],
        }
    ],
    [
        (says(lambda weather, *_: (0, weather == 0, 0)), [0.2, 0, 0]),
        (always(3, 0, 6), [0, 6, 6]),
        (says(lambda weather, *_: (weather**2 / 2, 0, weather**2)), [0, 4, 6]),
        (always(2, 0, 4), [0, 4, 4]),
    ],
)
rules(
    "MineRL",
    ['steps = 8\nprobes = { episodes = 2 }\nscore = "final"\nfailure_score = 0'],
    [(says(lambda _, episode, step: 2 * (episode >= 4)), 4), (always(1.5), 3)],
)
rules(
    "MyoChallenge",
    [example("myochallenge", "ab")],
    [(always(0, 1, 0.25), [1, 0.25]), (always(1, 1, 0.5), [1, 0.5]), (always(2, 0, 0), [0, 0])],
)
rules(
    "L2RPN",
    [
        """
        episodes = 2
        score = { cost = 0.6, alerts = 0.25, renewables = 0.15 }
        failure_score = -100
        metrics = [
            { name = "cost", info = "a" },
            { name = "alerts", info = "b" },
            { name = "renewables", info = "c" },
        ]
        """
    ],
    [(always(0, 70, 0, 0), 42), (always(1, 0, 100, 100), 40), (always(2, -100, 100, 100), -20)],
)
rules(
    "CityLearn",
    [example("citylearn", "abcd")],
    [(always(0, 21, 0, 2, 0), -0.5), (always(1, 10.5, 0, 2, 3), -0.7), (always(2, 0, 1, 4), -0.9)],
)
REGION = 'episodes = 2\nscore = "final"\nfailure_score = 0\nscale = [0, 10]\ntheta.weather = 0\n'
rules(
    "CARL",
    [
        REGION + "probes = { episodes = 1 }",
        REGION + "probes = { episodes = 1, theta = { weather = 1 } }",
    ],
    [(by_weather(3, 3), 0.6), (by_weather(5, 0), 0.5)],
)
rules(
    "AI Olympics",
    [
        """
        episodes = 1
        probes = { episodes = 10, theta = { weather = 1 } }
        score = { upright = 1 }
        score_on = "final"
        failure_score = 0
        metrics = [{ name = "upright", info = "a", episode = "sum" }]
        """
    ],
    [
        (says(lambda weather, episode, _: (0, weather * (episode < 6))), 1.2),
        (says(lambda weather, _, step: (1, step or not weather)), 1),
    ],
)
rules(
    "Meta-World",
    [example("metaworld", "a")],
    [
        (says(lambda _, episode, step: (0, episode >= 10 and step == 0)), [1]),
        (says(lambda _, episode, step: (1, episode < 11)), [1 / 3]),
    ],
)
rules(
    "BabyAI",
    ['episodes = 2\nscore = "per_episode"\nrank_by = ["terminated", "score"]\nfailure_score = 0'],
    [
        (always(0.25), [1, 0.5]),
        (always(0.125), [1, 0.25]),
        (says(lambda _, episode, step: episode), [0.5, 1]),
    ],
)
rules(
    "highway-env",
    [
        """
        episodes = 2
        score = "per_episode"
        failure_score = 0
        metrics = [{ name = "crashed", info = "a", episode = "any", better = "lower" }]
        """
    ],
    [(always(1, 1), 2), (always(0.5, 0), 1)],
)
rules(
    "XLand",
    [
        {
            "episodes": 10,
            "table": FIVE_LANES,
            "metrics": [{"name": "score", "percentile": 20}],
        }
    ],
    # Of five lanes, the 20th percentile lies 0.8 of the way from the worst to the next.
    [(always(1), [20]), (by_weather(0, 1, 9, 9, 9), [16])],
)
LEVELS = """
episodes = 1
score = { first = 1, second = 2, third = 3 }
scale = [0, 6]
failure_score = 0
metrics = [
    { name = "first", info = "a" },
    { name = "second", info = "b" },
    { name = "third", info = "c" },
]
"""
rules(
    "ARC-AGI-3",
    [LEVELS + "theta.weather = 0", LEVELS + "theta.weather = 1"],
    [(always(0, 0.5, 0.5, 0.5), 0.5), (says(lambda weather, *_: (1, 1.15, weather * 1.1)), 0.375)],
)


@pytest.mark.parametrize("name", RULES)
def test_the_rules_give_the_order_worked_out_by_hand(name):
    tasks, order, top = RULES[name]
    tasks = [task | {"name": f"t{i}", "domain": DOMAIN} for i, task in enumerate(tasks)]
    file = {"slug": "rules", "methodology": "open", "tasks": tasks, **top}
    lanes = None if "table" in tasks[0] else 1
    # Neither the names nor the order of arrival favour the right answer.
    agents = {f"agent {9 - i}": agent for i, (agent, _) in reversed(list(enumerate(order)))}
    board = blindtrial.compare(
        {name: blindtrial.evaluate(file, agent, lanes=lanes) for name, agent in agents.items()}
    )
    assert column(board, "place") == {f"agent {9 - i}": i + 1 for i in range(len(order))}
    for entry, (_, expected) in zip(board["entries"], order, strict=True):
        placed = list(entry["placed_by"].values()) if entry["placed_by"] else entry["mean"]
        assert placed == pytest.approx(expected)


def test_the_manual_counts_only_what_is_played_here():
    page = (ROOT / "docs" / "contests.md").read_text()
    expressed, others = (
        re.findall(r"^\| \*\*(.+?)\*\*", part, re.MULTILINE) for part in page.split("## Not yet")
    )
    assert sorted(expressed) == sorted(RULES) and len(expressed + others) == 18
    assert f"{len(RULES)} of 18" in page
