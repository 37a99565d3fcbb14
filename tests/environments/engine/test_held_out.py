"""Levels, a probe's own theta, and episodes that are not scored."""

import numpy as np
import pytest

import blindtrial
from blindtrial_envs.errors import SpecError
from blindtrial_eval.play import local
from blindtrial_eval.protocol.duration import most_steps
from blindtrial_eval.spec.commitment import commitment
from blindtrial_eval.spec.limits import check_environments
from blindtrial_eval.spec.reading import load_competition
from tests.support.lanes import (
    assert_same_play,
    competition,
    draw_thetas,
    open_lanes,
    play,
    rock,
    structure,
)
from tests.support.seeds import DOMAIN

CAR = {"domain": "mountain-car", "max_episode_steps": 1}


def starts(played, lane=0):
    return played.observations[played.first[:, lane], lane]


@pytest.mark.parametrize("task", [CAR, {"domain": DOMAIN}])
def test_training_reuses_its_levels_and_probes_meet_new_ones(task):
    keys = {"episodes": 7, "levels": 3, "probes": {"episodes": 6}, **task}
    played = play(open_lanes(lanes=2, **keys), 1)
    training, new, again = np.split(starts(played)[:, 0], [7, 13])
    assert len(set(training)) == 3
    assert training.tolist() == training[[0, 1, 2, 0, 1, 2, 0]].tolist()
    assert len({*training, *new}) == 9
    assert again.tolist() == training[[0, 0, 1, 1, 2, 2]].tolist()
    assert not {*starts(played, 1)[:, 0]} & {*training, *new}
    assert played.frozen[played.first].reshape(-1, 2)[:, 0].tolist() == [False] * 7 + [True] * 12
    made = competition(**keys)
    if "max_episode_steps" in task:
        assert most_steps(made.public_task(made.tasks[0])) == len(played.flags)
        assert made.tasks[0].rules(scored=True).most_steps == len(played.flags)


def test_no_probe_meets_a_level_even_where_levels_take_half_of_all_seeds():
    levels = 10**9
    seeds = starts(play(open_lanes(DOMAIN, levels=levels, probes={"episodes": 60}), 1))[:, 0]
    assert seeds[1] == (seeds[0] + 1) % 2**31
    assert ((seeds[2:62] - seeds[0]) % 2**31 >= levels).all()
    assert set(seeds[62:]) == set(seeds[:2])  # only those that training reached


def test_a_level_fixes_the_start_but_not_the_noise():
    played = play(open_lanes(DOMAIN, levels=1), 1)
    assert played.observations[1, 0, 2] != played.observations[3, 0, 2]
    noisy = starts(play(open_lanes(**CAR, levels=1, theta={"sensor_noise": [0, 0.1]}), 1))
    assert noisy[0, 0] == noisy[1, 0]
    assert noisy[0, 1] != noisy[1, 1]


class Memorizer:
    """Explores in training, and in a probe takes the money on the levels that it knows."""

    def __init__(self, task, seed):
        self.known = set()

    def start(self, observation):
        self.known.add(observation[0])
        return 0

    step = start

    def policy(self, observation):
        return int(observation[0] in self.known)


def test_the_gap_compares_one_frozen_policy_on_seen_and_on_new_levels():
    keys = {"levels": 2, "probes": {"episodes": 3}, "score": "final", "theta": {"price": 5.0}}
    file = structure(DOMAIN, **keys, trials_per_lane=2)
    for agent, score, gap in ((Memorizer, 0, 5), (lambda observation: 1, 5, 0)):
        result = blindtrial.evaluate(file, agent, lanes=1, workers=1)
        assert result.scores["task"].tolist() == [score]
        assert {k: x.tolist() for k, x in result.metrics["task"].items()} == {
            "seen_levels": [5],
            "gap": [gap],
        }


def test_probes_are_played_in_their_own_theta_and_training_goes_back_to_its_own():
    probes = {"episodes": 1, "every": 1, "theta": {"price": 7.0, "observation_shift": [0, 100, 0]}}
    lanes = open_lanes(DOMAIN, theta={"price": 2.0}, probes=probes, score="final", levels=1)
    assert starts(play(lanes, 1))[:, 1].tolist() == [2, 107, 2, 107, 2]
    assert lanes.trial_scores.tolist() == [[7]]
    assert lanes.trial_metrics["gap"].tolist() == [[2 - 7]]


def test_a_compiled_probe_plays_as_a_task_that_trains_in_its_theta():
    keys = {"probes": {"episodes": 2}, "score": "final", "max_episode_steps": 300, "lanes": 3}
    robot, shared = {"force": 0.002, "observation_scale": 3.0}, {"action_noise": 0.2}
    plain = [open_lanes(theta=shared | own, **keys) for own in ({}, robot)]
    keys["probes"] |= {"theta": robot}
    moved = open_lanes(theta=shared, **keys)
    for lanes in (*plain, moved):
        play(lanes, rock)
    np.testing.assert_array_equal(moved.curves, plain[0].curves)
    np.testing.assert_array_equal(moved.trial_scores, plain[1].trial_scores)
    assert (moved.trial_scores != plain[0].trial_scores).all()


def test_the_probes_theta_is_another_draw_and_leaves_the_training_theta_alone():
    g = {"force": {"uniform": [0.001, 0.002]}}
    both = draw_thetas(5, theta=g, probes={"episodes": 1, "theta": g})
    for [theta], [alone] in zip(both, draw_thetas(5, theta=g), strict=True):
        assert theta.pop("probes.force") != theta["force"]
        assert theta == alone


HELD_OUT = {
    "episodes": 4,
    "max_episode_steps": 150,
    "levels": 2,
    "warmup_episodes": 1,
    "theta": {"force": 0.004},
    "probes": {"episodes": 2, "theta": {"force": 0.006}},
}


def test_a_snapshot_carries_on_at_any_point():
    whole = open_lanes(lanes=2, **HELD_OUT)
    steps = len(play(whole, rock).flags)
    for stop in (steps // 3, steps - 60, steps - 5):
        first, second = open_lanes(lanes=2, **HELD_OUT), open_lanes(lanes=2, **HELD_OUT)
        play(first, rock, limit=stop)
        second.restore(first.snapshot(), ())
        assert_same_play(play(first, rock, first.latest()), play(second, rock, second.latest()))
        np.testing.assert_array_equal(second.trial_metrics["gap"], whole.trial_metrics["gap"])


def test_a_compiled_agent_scores_the_same_inside_the_engine(monkeypatch):
    def result():
        found = blindtrial.evaluate(structure(**HELD_OUT), "sarsa", lanes=2, workers=1)
        return found.scores["task"].tolist(), found.metrics["task"]["gap"].tolist()

    fused = result()
    monkeypatch.setattr(local, "_fusable", lambda player: None)
    assert result() == fused


@pytest.mark.parametrize(("score", "expected"), [("total", 6), ("per_episode", 3)])
def test_warmup_episodes_show_their_rewards_and_are_not_scored(score, expected):
    metrics = [{"name": "number", "info": "number"}]
    keys = {"episodes": 5, "warmup_episodes": 3, "score": score, "metrics": metrics}
    lanes = open_lanes(DOMAIN, theta={"price": 3.0}, **keys)
    assert play(lanes, 1).rewards.sum() == 15
    assert lanes.trial_scores.tolist() == [[expected]]
    assert lanes.trial_metrics["number"].tolist() == [[4.5]]


def test_the_published_spaces_cover_the_probes_theta_unless_it_is_secret():
    def high(domain, theta, methodology):
        top, probes = {"methodology": methodology}, {"episodes": 1, "theta": theta}
        made = load_competition(competition(domain, top, probes=probes).stored())
        return made.public_task(made.tasks[0]).observation_space.high[1]

    assert high(DOMAIN, {"price": {"uniform": [2, 9]}}, "open") == 9
    assert high(DOMAIN, {"price": {"uniform": [2, 9]}}, "secret") == np.inf
    assert high("mountain-car", {"observation_scale": 10}, "open") == pytest.approx(0.7)
    assert high("mountain-car", {"observation_scale": 10}, "secret") == pytest.approx(0.07)


def test_the_commitment_covers_what_is_held_out():
    def bound(**keys):
        return commitment(competition(**HELD_OUT | keys), bytes(32))

    changes = (
        {},
        {"levels": 3},
        {"warmup_episodes": 2},
        {"probes": {"episodes": 2, "theta": {"force": 0.007}}},
    )
    assert len({bound(**keys) for keys in changes}) == 4


def probing(**theta):
    return {"probes": {"episodes": 1, "theta": theta}}


@pytest.mark.parametrize(
    ("task", "words"),
    [
        (probing(forse=1), r"probes.theta.forse: .*did you mean 'force'"),
        ({"domain": DOMAIN, **probing(price={"uniform": [-1, 1]})}, "price = -.*: .*no such price"),
        ({"domain": DOMAIN, **probing(idle=3.0)}, "idle: has no effect"),
        ({"table": [{"probes.force": 0.002}]}, "probes: is missing"),
        ({"table": [{"probes.force": 0.002}], **probing(force=0.003)}, "column probes.force too"),
        ({"theta": {"probes.force": 0.002}}, "no such parameter"),
        ({"levels": 5, **probing(start="fixed")}, 'levels: start = "fixed"'),
        ({"levels": 5, "rank_by": ["gap"], **probing()}, "no metric 'gap'"),
        ({"levels": 5, "metrics": [{"name": "Gap", "info": "position"}], **probing()}, "rename"),
        ({"warmup_episodes": 2}, "those must be more"),
        ({"warmup_episodes": 1, "steps": 100}, "those must be more"),
        ({"warmup_episodes": 1, "score": "final", **probing()}, "only the probe is scored"),
    ],
)
def test_what_cannot_be_held_out_is_refused(task, words):
    with pytest.raises(SpecError, match=words):
        check_environments(competition(**task))


def test_training_at_home_plays_the_training_theta():
    file = structure(
        DOMAIN, theta={"price": 2.0}, levels=2, warmup_episodes=1, **probing(price=7.0)
    )
    with blindtrial.make(file, lane=0) as env:
        assert env.reset()[0][1] == 2
