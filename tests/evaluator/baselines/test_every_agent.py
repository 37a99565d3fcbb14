"""What every reference agent must do. Adding one to REFERENCE earns it these tests."""

import subprocess
import sys

import cloudpickle
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import blindtrial
from blindtrial import agents
from blindtrial_eval.baselines import REFERENCE
from blindtrial_eval.baselines.lookup import find_agent
from blindtrial_eval.play import local
from blindtrial_eval.play.agents import lane_seeds
from blindtrial_eval.play.informed import local_task
from blindtrial_eval.play.local import play_locally
from blindtrial_eval.spec.draws import Draw, local_secret
from blindtrial_eval.spec.reading import read_competition
from tests.support.reference import competition, scores, stepped

SMALL = {"population": 8, "episodes_per_evaluation": 1, "mutation_power": 1.0}
GROWING = SMALL | {"structural": True, "add_node": 0.3, "add_link": 0.5}
# Each is a name, its parameters and a domain. An agent that is not listed plays the car as it is.
LISTED = [
    ("sarsa", {}, "mountain-car"),
    ("sarsa", {"lambda_": 0.9, "max_tiles": 500, "remember": True}, "mountain-car"),
    ("sarsa", {"approximator": "rbf", "lambda_": 0.5}, "mountain-car"),
    ("sarsa", {"approximator": "slp", "bins": 10}, "mountain-car"),
    ("sarsa", {"approximator": "mlp", "lambda_": 0.5}, "mountain-car"),
    ("adaptive-sarsa", {}, "mountain-car"),
    ("adaptive-sarsa", {"lambda_": 0.9, "max_tiles": 500}, "mountain-car"),
    ("neat", GROWING | {"remember": True}, "mountain-car"),
    ("neat", GROWING | {"bins": 0, "episodes_per_evaluation": 4}, "helicopter"),
    ("helicopter-controller", {}, "helicopter"),
    ("keepaway-hold", {}, "keepaway"),
    ("keepaway-hand-coded", {}, "keepaway"),
    ("keepaway-sarsa", {}, "keepaway"),
    ("keepaway-neat", GROWING | {"most_episodes": 3, "evaluations": 12}, "keepaway"),
    ("random", {}, "mountain-car"),
    ("random", {}, "helicopter"),
]
UNLISTED = sorted(set(REFERENCE) - {name for name, _, _ in LISTED})
CASES = LISTED + [(name, {}, "mountain-car") for name in UNLISTED]
every_agent = pytest.mark.parametrize(("name", "params", "domain"), CASES)


def varied(domain, **changes):
    """Two noisy, distorted trials with probes; the last episode of each is cut short."""
    steps = 240 if domain == "keepaway" else 600  # its episodes are short, and its steps slow
    task = {
        "steps": steps,
        "max_episode_steps": 70,
        "trials_per_lane": 2,
        "score": "per_episode",
        "probes": {"every": steps * 5 // 12, "episodes": 4},
        "theta": {"action_noise": 0.05, "observation_scale": {"uniform": [0.8, 1.2]}},
    }
    return competition(domain, "meta", **task | changes)


def draw_of(source):
    return Draw(read_competition(source), local_secret(0), "local")


def everything(outcome):
    return np.hstack([outcome.trial_scores, outcome.curve.y, outcome.probes.y])


def play(source, name, params, lanes=range(4), seed=0):
    return play_locally(draw_of(source), find_agent(name, params), {"task": lanes}, seed)["task"]


@every_agent
def test_stepping_with_checkpoints_gives_valid_actions_and_the_local_scores(name, params, domain):
    draw, found, lanes = draw_of(varied(domain)), find_agent(name, params), range(4)
    task = draw.competition.task("task")
    agent = found.make(local_task(draw, found, task, lanes), lane_seeds(0, lanes))
    engine = draw.open(task, lanes)
    step, seq = engine.start(), 0
    while engine.playing:
        if seq % 137 == 0:
            agent = cloudpickle.loads(cloudpickle.dumps(agent))
        actions = agent.act(step)
        assert task.dynamics.action_space.contains(actions[seq % 4])
        step, seq = engine.step(task.dynamics.action_layout.check_actions(actions, 4)), seq + 1

    outcome = play(varied(domain), name, params)
    assert np.isfinite(outcome.trial_scores).all()
    assert_array_equal(everything(outcome), everything(type(outcome).of(engine)))


@every_agent
def test_a_lane_scores_the_same_in_any_batch(name, params, domain):
    together = everything(play(varied(domain), stepped(name), params, [0, 1, 2]))
    apart = everything(play(varied(domain), stepped(name), params, [2]))
    assert_array_equal(together[2:], apart)


@every_agent
def test_the_seed_alone_decides_the_scores(name, params, domain):
    first, again, other = (
        everything(play(varied(domain), name, params, seed=seed)) for seed in (1, 1, 2)
    )
    assert_array_equal(first, again)
    fixed = ("helicopter-controller", "keepaway-hold", "keepaway-hand-coded")
    assert np.array_equal(first, other, equal_nan=True) == (name in fixed)


@every_agent
def test_probes_change_neither_training_nor_the_last_probe(name, params, domain):
    many, last, none = (
        play(varied(domain, probes=probes), name, params)
        for probes in (
            {"every": 200 if domain != "keepaway" else 80, "episodes": 4},
            {"episodes": 4},
            None,
        )
    )
    assert_array_equal(many.trial_scores, none.trial_scores)
    assert_array_equal(many.curve.y, none.curve.y)
    assert_array_equal(many.probes.y[:, -1], last.probes.y[:, -1])


@pytest.mark.parametrize("name", ["sarsa", "adaptive-sarsa", "cheater-sarsa", "neat"])
def test_compiled_agents_are_fused_unless_act_is_overridden(name, monkeypatch):
    fused, play_fused = [], local.play_fused
    monkeypatch.setattr(local, "play_fused", lambda *given: fused.append(play_fused(*given)))
    source = competition(episodes=3, max_episode_steps=50)
    scores(source, stepped(name))
    assert not fused
    scores(source, name)
    assert fused


def test_an_overriding_act_is_obeyed():
    class Coasting(agents.Sarsa):
        def act(self, step):
            return np.ones_like(super().act(step))

    source = competition(episodes=300, max_episode_steps=200, theta={"start": "fixed"})
    assert scores(source, Coasting, lanes=1) == -300 * 200 < scores(source, "sarsa", lanes=1)


def test_ctrl_c_stops_a_fused_lane_midway():
    def interrupt(shares):
        if shares[0] > 0:
            raise KeyboardInterrupt(shares[0])

    draw = draw_of(competition(steps=10**9))
    with pytest.raises(KeyboardInterrupt) as stop:
        play_locally(draw, find_agent("sarsa"), {"task": [0]}, 0, interrupt)
    assert stop.value.args[0] < 0.1


def test_a_gymnasium_domain_is_stepped():
    source = competition("gym:CartPole-v1", episodes=3)
    bounds = {"low": [-2.4, -3, -0.21, -3.5], "high": [2.4, 3, 0.21, 3.5]}
    fusable, plain = (scores(source, agent, **bounds) for agent in ("sarsa", stepped("sarsa")))
    assert (fusable > 0).all()
    assert_array_equal(fusable, plain)


def test_each_name_leads_to_its_public_class():
    for place in REFERENCE.values():
        assert getattr(agents, place.split(":")[1]).__module__ == place.split(":")[0]


def test_numba_is_imported_only_for_agents_that_need_it():
    code = (
        "import sys, blindtrial.agents as agents; assert 'numpy' not in sys.modules;"
        "agents.Random, agents.HelicopterController; assert 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("name", "domain", "params", "complaint"),
    [
        ("sarsa", "helicopter", {}, "needs Discrete actions"),
        ("sarsa", "gym:CartPole-v1", {}, "unbounded in dimension 1, 3: give low and high"),
        ("sarsa", "gym:FrozenLake-v1", {}, "needs Box observations"),
        ("cheater-sarsa", "gym:CartPole-v1", {}, "1, 3: use adaptive-sarsa"),
        ("neat", "gym:CartPole-v1", {}, "set bins to 0"),
        ("helicopter-controller", "mountain-car", {}, "flies the helicopter"),
        ("keepaway-hand-coded", "mountain-car", {}, "plays keepaway, not mountain-car"),
        ("keepaway-sarsa", "helicopter", {}, "plays keepaway, not helicopter"),
        ("keepaway-sarsa", "keepaway", {"high": 1e9}, "narrow low and high"),
        ("sarsa", "mountain-car", {"alpha": -1}, "alpha must be a number at least 0"),
        ("sarsa", "mountain-car", {"alpha": float("nan")}, "alpha must be"),
        ("sarsa", "mountain-car", {"alpha": "fast"}, "alpha must be"),
        ("sarsa", "mountain-car", {"alpha": [0.1]}, "alpha must be"),
        ("sarsa", "mountain-car", {"tiles": 2.5}, "tiles must be a whole number"),
        ("sarsa", "mountain-car", {"tilings": True}, "tilings must be a whole number"),
        ("sarsa", "mountain-car", {"approximator": "tile"}, "did you mean 'tiles'"),
        ("sarsa", "mountain-car", {"approximator": 3}, "approximator"),
        ("sarsa", "mountain-car", {"lambda": 0.9}, "did you mean 'lambda_'"),
        ("sarsa", "mountain-car", {"low": [0]}, "a list of 2"),
        ("sarsa", "mountain-car", {"low": [0, [1]]}, "a list of 2"),
        ("sarsa", "mountain-car", {"low": "0,0"}, "a list of 2"),
        ("sarsa", "mountain-car", {"low": [0, 1]}, "dimension 1, low .1. is above high"),
        ("sarsa", "mountain-car", {"high": float("inf")}, "high must be finite"),
        ("sarsa", "mountain-car", {"low": {"car": 0}}, "not for 'task'"),
        ("sarsa", "acrobot", {"tiles": 99, "max_tiles": 2**28}, "2 GiB.*lower max_tiles"),
        ("neat", "mountain-car", {"population": 10**4, "bins": 10**4}, "lower population"),
        ("neat", "mountain-car", {"structural": "no"}, "true or false"),
    ],
)
def test_what_cannot_be_played_is_refused_with_a_remedy(name, domain, params, complaint):
    draw = draw_of(competition(domain, episodes=1))
    with pytest.raises(blindtrial.InputError, match=complaint):
        found = find_agent(name, params)
        found.make(local_task(draw, found, draw.competition.task("task"), [0]), [0])
