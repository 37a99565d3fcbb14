import numpy as np
import pytest

import blindtrial
from blindtrial_envs.engine import lanes as engine
from blindtrial_envs.errors import SpecError
from blindtrial_envs.step import DONE, TRUNCATED
from blindtrial_eval.baselines.lookup import find_agent
from blindtrial_eval.play import local
from blindtrial_eval.play.result import Outcome
from tests.support.errands import DOMAIN, metric
from tests.support.lanes import act, competition, open_lanes, play, rock, structure


def measured(metrics, action=2, domain=DOMAIN, **task):
    lanes = open_lanes(domain, metrics=metrics, **task)
    play(lanes, action)
    return {name: own[0].tolist() for name, own in lanes.trial_metrics.items()}, lanes


def test_each_reduction_and_built_in():
    metrics = [metric(kind, "step", kind) for kind in ("last", "sum", "mean", "max", "min")]
    metrics += [metric("fuel", "cost.fuel", "sum"), metric("moved", episode="any")]
    metrics += [metric("bump", episode="mean", default=0), metric("receipt", episode="mean")]
    found, _ = measured([*metrics, {"name": "steps"}], rank_by=["terminated"], theta={"price": 1.5})
    assert found == {
        **{"last": [3], "sum": [6], "mean": [2], "max": [3], "min": [1], "fuel": [9]},
        **{"moved": [1], "bump": [1 / 3], "receipt": [15], "steps": [3], "terminated": [1]},
    }


@pytest.mark.parametrize(
    ("task", "rounds"),
    [
        # Two rounds of training, then two of the probe.
        ({"probes": {"episodes": 2}}, [1.5]),
        ({"probes": {"episodes": 2}, "score": "final"}, [3.5]),
        # Training and probes take turns, and only the last probe is scored.
        ({"probes": {"episodes": 1, "every": 1}}, [2]),
        ({"probes": {"episodes": 1, "every": 1}, "score": "final"}, [4]),
        ({"trials_per_lane": 2, "episodes": 3}, [2, 2]),
    ],
)
def test_a_metric_is_averaged_over_the_episodes_that_the_score_counts(task, rounds):
    assert measured([metric("round")], **task)[0] == {"round": rounds}


def test_an_episode_that_the_budget_cuts_counts_wherever_it_has_a_value():
    found, lanes = measured([metric("receipt"), {"name": "steps"}], steps=7, score="per_episode")
    assert found == {"receipt": [15], "steps": [7 / 3]}
    assert lanes.trial_scores.tolist() == [[14 / 3]]
    assert measured([metric("receipt")], steps=2)[1].failures == {0: "environment_error"}


def test_a_weighted_score_maps_each_metric_by_its_scale():
    metrics = [metric("fuel", "cost.fuel", "sum", scale=[2, 10]), metric("round")]
    weights = {"score": 0.5, "fuel": -2, "round": 10}
    assert measured(metrics, score=weights)[1].trial_scores.tolist() == [[3 - 1 + 15]]
    _, probed = measured(metrics, score=weights, score_on="final", probes={"episodes": 1})
    assert probed.trial_scores.tolist() == [[3 - 1 + 30]]


def test_a_key_that_goes_missing_fails_its_own_lane_as_a_fault_and_agents_never_see_it(caplog):
    table = [{"fading": 2}, {"fading": 0}]
    lanes = open_lanes(DOMAIN, 2, metrics=[metric("fades")], table=table, episodes=3)
    assert lanes.start().info is None
    steps = play(lanes, 1, lanes.latest())
    assert (lanes.failures, lanes.losses) == ({0: "environment_error"}, 1)
    assert steps.flags[7:9, 0].tolist() == [DONE | TRUNCATED, DONE]
    np.testing.assert_array_equal(lanes.trial_metrics["fades"], [[np.nan], [1]])
    assert "'fades'" in caplog.text


def test_a_compiled_domains_state_is_its_info():
    metrics = [metric("far", "position", "max"), metric("speed", "velocity")]
    task = {"episodes": 1, "theta": {"start": "fixed"}, "rank_by": ["terminated", "steps"]}
    lanes = open_lanes(metrics=metrics, **task)
    seen = play(lanes, rock).observations[1:, 0]
    expected = {"far": seen[:, 0].max(), "speed": seen[-1, 1], "terminated": 1, "steps": len(seen)}
    assert {k: x.item() for k, x in lanes.trial_metrics.items()} == pytest.approx(expected)


def test_metrics_survive_a_snapshot_and_being_stored():
    task = {"metrics": [metric("way", "velocity", "sum")], "max_episode_steps": 20, "lanes": 2}
    whole, first, second = (open_lanes(**task, trials_per_lane=2) for _ in range(3))
    play(whole, rock)
    play(first, rock, limit=30)
    second.restore(first.snapshot(), ())
    play(second, rock, second.latest())
    stored = Outcome.of(second).encode().decode(second.rules)
    assert np.isfinite(whole.trial_metrics["way"]).all()
    np.testing.assert_array_equal(stored.trial_metrics["way"], whole.trial_metrics["way"])
    np.testing.assert_array_equal(stored.trial_scores, whole.trial_scores)


def test_a_compiled_agent_is_measured_inside_the_loop_as_it_is_step_by_step(monkeypatch):
    metrics = [metric("way", "velocity", "sum")]
    file = structure(metrics=metrics, steps=90, max_episode_steps=40, probes={"episodes": 1})
    assert hasattr(find_agent("sarsa").code, "_fusable")
    fused = blindtrial.evaluate(file, "sarsa", lanes=3).metrics["task"]["way"]
    monkeypatch.setattr(local, "_fusable", lambda player: None)
    stepped = blindtrial.evaluate(file, "sarsa", lanes=3).metrics["task"]["way"]
    assert len(set(fused)) == 3
    assert fused.tolist() == stepped.tolist()


def test_a_task_without_metrics_steps_the_bare_loop_and_stores_nothing_new():
    lanes = open_lanes()
    lanes.start(), act(lanes, 1)
    assert lanes._loop.func is engine._compiled_step(lanes.domain)
    assert not {"metrics", "rank_by", "score_on"} & competition().stored()["tasks"][0].keys()


@pytest.mark.parametrize(
    ("task", "words"),
    [
        ({"metrics": [metric("a", "cost.fule")]}, "never had 'cost.fule'.*mean 'cost.fuel'"),
        ({"metrics": [metric("word")]}, "'hello' at 'word', which is not one number"),
        ({"metrics": [metric("bump")]}, "not up to the end of every episode.*default = 0"),
        ({"metrics": [metric("a", "positon")], "domain": "mountain-car"}, "mean 'position'"),
        ({"metrics": [metric("motion")], "domain": "acrobot"}, '"motion.0"'),
        ({"metrics": [{"name": "fuel"}]}, r"metrics\[0\].info: is missing"),
        ({"metrics": [metric("Lane")]}, "another name"),
        ({"metrics": [metric("a-b"), metric("a_b")]}, "2 times"),
        ({"metrics": [{"name": "steps", "at_least": 2, "at_most": 1}]}, "keep both"),
        ({"rank_by": ["step"]}, "no metric 'step'; did you mean 'steps'"),
        ({"score": {"fuel": 1}}, "no metric 'fuel'"),
        ({"score": {"steps": "1"}}, "score.steps: expected a weight"),
        ({"score": {"steps": 1}, "metrics": [{"name": "steps", "better": "lower"}]}, "write -1"),
        ({"score": {"steps": 1}, "score_on": "final"}, "needs one"),
        ({"score_on": "final"}, "only for a weighted score"),
    ],
)
def test_what_could_not_be_measured_is_refused(task, words):
    with pytest.raises(SpecError, match=words):
        competition(**{"domain": DOMAIN, **task})


def test_a_key_too_rare_for_random_play_can_be_vouched_for():
    rare = [metric("jackpot", default=0.5)]
    assert measured(rare, unchecked=["jackpot"])[0] == {"jackpot": [0.5]}
