"""`evaluate` with workers and a journal."""

import json
import threading

import numpy as np
import pytest

import blindtrial
from blindtrial import AgentError, InputError
from tests.support.cars import save
from tests.support.commands import blindtrial as command
from tests.support.reference import competition

NOISY = competition(
    episodes=4,
    max_episode_steps=150,
    probes={"every": 2, "episodes": 2},
    theta={"action_noise": {"uniform": [0, 0.3]}},
)
AGENT = """
import os

def train(env, seed, push=2):
    with open("played", "a") as file:
        file.write(".")
    if os.path.exists("stop") and os.path.getsize("played") > 3:
        raise KeyboardInterrupt
    observation, _ = env.reset()
    while True:
        observation, _, *ended, _ = env.step(push if observation[1] >= 0 else 2 - push)
        if any(ended):
            observation, _ = env.reset()
"""


class Fickle:
    """Gives up in some lanes."""

    def __init__(self, task, seed):
        self.quits = seed % 3 == 0

    def start(self, observation):
        return 7 if self.quits else 1

    def step(self, reward, observation):
        return 2 if observation[1] >= 0 else 0


def assert_same(a, b):
    assert (a.failures, a.lanes_id, a.agent) == (b.failures, b.lanes_id, b.agent)
    for field in ("scores", "trial_scores", "curves", "probes"):
        np.testing.assert_equal(getattr(a, field), getattr(b, field))


def test_workers_and_a_journal_change_no_result(tmp_path):
    options = {"lanes": 7, "seed": 3, "params": {"alpha": 0.5}}
    plain = blindtrial.evaluate(NOISY, "sarsa", **options)
    assert len(set(plain.scores["task"])) > 1
    for _ in ("played", "recalled"):
        shared = blindtrial.evaluate(NOISY, "sarsa", workers=2, journal=tmp_path, **options)
        assert_same(shared, plain)


def test_failures_keep_their_lanes_on_a_scored_stage(tmp_path):
    options = {"lanes": 12, "stage": "test", "secret": "ab" * 32}
    plain = blindtrial.evaluate(NOISY, Fickle, **options)
    assert 0 < len(plain.failures["task"]) < 12 and max(plain.failures["task"]) >= 6
    for _ in ("played", "recalled"):
        assert_same(
            blindtrial.evaluate(NOISY, Fickle, workers=2, journal=tmp_path, **options), plain
        )


def test_a_journal_never_gives_one_evaluation_the_lanes_of_another(tmp_path):
    longer = NOISY | {"tasks": [NOISY["tasks"][0] | {"episodes": 5}]}
    for source, agent, options in [
        (NOISY, "sarsa", {}),
        (NOISY, "sarsa", {"seed": 1}),
        (NOISY, "sarsa", {"params": {"epsilon": 1.0}}),
        (NOISY, "sarsa", {"stage": "test", "secret": "ab" * 32}),
        (NOISY, "sarsa", {"stage": "validation", "secret": "ab" * 32}),
        (NOISY, "sarsa", {"stage": "test", "secret": "cd" * 32}),
        (NOISY, "random", {}),
        (longer, "sarsa", {}),
    ]:
        kept = blindtrial.evaluate(source, agent, lanes=5, journal=tmp_path, **options)
        assert_same(kept, blindtrial.evaluate(source, agent, lanes=5, **options))


def test_a_damaged_batch_is_played_again(tmp_path, caplog):
    whole = blindtrial.evaluate(NOISY, "sarsa", lanes=4, journal=tmp_path)
    [file] = tmp_path.iterdir()
    sound, short, altered, last = file.read_bytes().splitlines()
    altered = altered.replace(b"[2]", b"[3]")
    file.write_bytes(b"\n".join([sound, short[:1], altered, last[:-20]]))
    for _ in ("played", "recalled"):
        assert_same(blindtrial.evaluate(NOISY, "sarsa", lanes=4, journal=tmp_path), whole)
        assert len(file.read_bytes().splitlines()) == 4 + 3
    assert caplog.text.count("is damaged") == 1


def test_the_command_resumes_until_the_agent_is_edited(tmp_path):
    save(competition(episodes=2, max_episode_steps=150), tmp_path / "car.toml")
    (tmp_path / "agent.py").write_text(AGENT)
    (tmp_path / "stop").touch()

    def evaluate(*flags, **options):
        """Return what was printed, and how many lanes played."""
        (tmp_path / "played").write_text("")
        arguments = "car.toml", "agent.py:train", "--journal", "kept", "--json", *flags
        printed = command("evaluate", *arguments, cwd=tmp_path, **options).stdout
        return printed, len((tmp_path / "played").read_text())

    evaluate("--lanes", 5, status=130)
    (tmp_path / "stop").unlink()
    resumed, played = evaluate("--lanes", 5)
    assert played == 2
    (tmp_path / "agent.py").write_text(AGENT + "# edited\n")
    afresh, played = evaluate("--lanes", 5)
    assert played == 5 and json.loads(afresh) == json.loads(resumed)


def crashes(observation):
    import os

    os._exit(7)


@pytest.mark.parametrize(
    ("agent", "options", "error", "message"),
    [
        (crashes, {"workers": 2}, AgentError, "crashes crashed: its process ended with status 7"),
        ("random", {"workers": 0}, InputError, "workers must be a whole number from 1"),
        ("random", {"journal": __file__}, InputError, "Cannot keep a journal in the folder"),
        ("sarsa", {"workers": 2, "params": {"alpha": -1}}, AgentError, "alpha"),
        ("sarsa", {"workers": 2, "params": {"low": threading.Lock()}}, InputError, "be sent"),
    ],
)
def test_trouble_is_named(agent, options, error, message):
    with pytest.raises(error, match=message):
        blindtrial.evaluate(NOISY, agent, lanes=2, **options)
