"""The contract in the docstring of `Lanes`, for every implementation of it.

A check takes `make(lanes)`, which opens those lanes of one task, the same at every call.
"""

import zlib
from functools import partial

import numpy as np
import pytest

from blindtrial._gym.restarting import RestartingGymLanes, RestartingLanes
from blindtrial_envs.engine.lanes import Lanes
from blindtrial_envs.errors import ActionError
from blindtrial_envs.gym.host import IN_PROCESS
from blindtrial_envs.step import DONE, FIRST, NEW_TRIAL, RESTING
from blindtrial_eval.spec.draws import Draw, local_secret
from blindtrial_eval.spec.reading import parse_competition
from blindtrial_eval.workers import hosts
from tests.support.lanes import open_lanes, structure

TASK = {"episodes": 2, "max_episode_steps": 4, "trials_per_lane": 2, "probes": {"episodes": 1}}
NOISE = {"action_noise": 0.3, "sensor_noise": 0.01}
# Between them, both kinds of action and of observation, and a clock.
THETAS = {
    "mountain-car": NOISE,
    "helicopter": NOISE,
    "keepaway": NOISE,
    "gym:tests.support.gym_zoo:ZooCounter-v0": {"sensor_noise": 0.01},
    "gym:tests.support.gym_zoo:Exact": NOISE,
    "gym:FrozenLake-v1": {"action_noise": 0.3},
}
ALL = [0, 1, 2]
CHECKS = []


def check(function):
    CHECKS.append(function)
    return function


def opener(domain, host=IN_PROCESS):
    made = parse_competition(structure(domain, theta=THETAS[domain], **TASK), host)
    return partial(Draw(made, local_secret(0), "local").open, made.tasks[0])


def script(lanes, steps=40):
    """Enough random actions for all lanes to finish."""
    generator = np.random.default_rng(0)
    return [lanes.domain.action_layout.sample(generator, len(ALL)) for _ in range(steps)]


def shown(step, lanes=slice(None)):
    parts = step.observations, step.rewards, step.flags, step.decider, step.elapsed
    return [part[lanes].tolist() for part in parts if part is not None]


def results(lanes):
    arrays = lanes.trial_scores, lanes.curves, lanes.probes
    return [x.tobytes() for x in arrays], lanes.failures, lanes.playing, lanes.progress


def play_through(lanes, chosen=ALL):
    return [lanes.start(), *(lanes.step(actions[chosen]) for actions in script(lanes))]


@check
def steps_have_their_promised_types(make):
    lanes = make(ALL)
    layout, steps = lanes.domain.observation_layout, play_through(lanes)
    assert steps[0].flags.tolist() == [FIRST | NEW_TRIAL] * 3 and not steps[0].rewards.any()
    for step in steps:
        assert step.observations.dtype == layout.dtype
        assert step.observations.shape == (3, *layout.shape)
        assert (step.rewards.dtype, step.rewards.shape) == (np.float64, (3,))
        assert (step.flags.dtype, step.flags.shape) == (np.uint8, (3,))
        assert (step.decider is None) == (step.elapsed is None) == (lanes.domain.clock is None)


@check
def lanes_play_alike_however_they_are_batched(make):
    together = play_through(make(ALL))
    for chosen in ([1], [2, 0]):
        apart = play_through(make(chosen), chosen)
        assert [shown(step) for step in apart] == [shown(step, chosen) for step in together]


@check
def the_action_after_an_episode_is_ignored(make):
    lanes, other = make(ALL), make(ALL)
    step, _ = lanes.start(), other.start()
    for actions in script(lanes):
        blanked = actions.copy()
        blanked[step.flags & RESTING != 0] = 0
        step = lanes.step(actions)
        assert shown(step) == shown(other.step(blanked))


@check
def finished_lanes_stay_as_they_are(make):
    lanes = make(ALL)
    last = play_through(lanes)[-1]
    before = results(lanes)
    assert (lanes.playing, lanes.progress, lanes.failures) == (0, 1, {})
    assert lanes.trial_scores.shape == (3, 2) and np.isfinite(lanes.trial_scores).all()
    step = lanes.step(script(lanes)[0], forfeits=[1])
    assert step.flags.tolist() == [DONE] * 3 and not step.rewards.any()
    assert shown(step) == shown(last) and results(lanes) == before


@check
def playing_counts_the_lanes_that_are_not_done(make):
    lanes = make(ALL)
    lanes.start()
    for number, actions in enumerate(script(lanes)):
        step = lanes.step(actions, [0] if number == 3 else [])
        assert lanes.playing == np.count_nonzero(~step.done)
        assert shown(lanes.latest()) == shown(step)


@check
def a_forfeit_fails_that_lane_alone(make):
    lanes, whole = make(ALL), make(ALL)
    first, *rest = script(lanes)
    steps = [lanes.start(), lanes.step(first, [1]), *map(lanes.step, rest)]
    assert steps[1].flags[1] == DONE and lanes.failures == {1: "forfeited"}
    assert [shown(x, [0, 2]) for x in steps] == [shown(x, [0, 2]) for x in play_through(whole)]
    assert np.isnan(lanes.trial_scores[1]).all()
    assert lanes.trial_scores[[0, 2]].tolist() == whole.trial_scores[[0, 2]].tolist()


@check
def a_refused_call_changes_nothing(make):
    lanes, other = make(ALL), make(ALL)
    lanes.start(), other.start()
    actions, foreign = script(lanes), open_lanes(lanes=5).snapshot()
    for forfeits in ([-1], [0, 3]):
        with pytest.raises(ActionError, match="lanes 0 to 2"):
            lanes.step(actions[0], forfeits)
    for wrong in (actions[0][:2], actions[0].astype(np.float16)):
        with pytest.raises(ActionError, match="shape and type"):
            lanes.step(wrong, [0])
    for snapshot in (foreign, zlib.compress(b"")):
        with pytest.raises(ValueError, match="other lanes"):
            lanes.restore(snapshot, ())
    with pytest.raises(ValueError, match="damaged"):
        lanes.restore(foreign[:-5], ())
    assert [shown(lanes.step(x)) for x in actions] == [shown(other.step(x)) for x in actions]


@check
def arrays_are_the_callers_own(make):
    lanes, expected = make(ALL), play_through(make(ALL))
    step = lanes.start()
    for actions, wanted in zip(script(lanes), expected[1:], strict=True):
        for old in (step, lanes.latest()):
            old.observations[:], old.rewards[:], old.flags[:] = 9, 9, 9
        spoiled, given = step, actions.copy()
        step = lanes.step(given)
        assert shown(step) == shown(wanted) and np.array_equal(given, actions)
        assert (spoiled.observations == 9).all()


@check
def strided_and_read_only_actions_are_played(make):
    lanes, expected = make(ALL), play_through(make(ALL))
    lanes.start()
    for number, actions in enumerate(script(lanes), 1):
        actions.flags.writeable = False
        given = np.repeat(actions, 2, axis=0)[::2] if number % 2 else actions
        assert shown(lanes.step(given)) == shown(expected[number])


@check
def restored_lanes_go_on_exactly(make):
    for count in (0, 1, 4, 5, 17, 40):
        original, resumed, played = make(ALL), make(ALL), []
        actions = script(original)
        original.start()
        while original.playing and len(played) < count:
            played.append((actions.pop(0), [2] if len(played) == 3 else []))
            original.step(*played[-1])
        resumed.restore(original.snapshot(), played)
        assert shown(resumed.latest()) == shown(original.latest())
        assert results(resumed) == results(original)
        assert all(shown(resumed.step(x)) == shown(original.step(x)) for x in actions)
        assert results(resumed) == results(original)


@check
def a_replay_shows_the_same_steps_and_refuses_a_wrong_record(make):
    lanes = make(ALL)
    expected = [shown(step) for step in play_through(lanes) if (step.flags != DONE).any()]
    played = [(actions, ()) for actions in script(lanes)]
    assert [shown(x) for x in make(ALL).replay(played[: len(expected) - 1])] == expected
    with pytest.raises(ActionError, match=f"Step {len(expected)} comes after every lane"):
        list(make(ALL).replay(played))
    with pytest.raises(ActionError, match=r"Step 2: Lane 0: .* NaN"):
        list(make(ALL).replay([played[0], (played[1][0] * np.nan, ())]))


@check
def closing_twice_is_harmless_and_keeps_the_scores(make):
    lanes = make(ALL)
    lanes.start()
    for actions in script(lanes, 16):
        lanes.step(actions)
    before = results(lanes)
    lanes.close(), lanes.close()
    assert results(lanes) == before


@pytest.mark.parametrize("domain", THETAS)
@pytest.mark.parametrize("clause", CHECKS, ids=lambda clause: clause.__name__)
def test_the_contract(domain, clause):
    clause(opener(domain))


@pytest.mark.parametrize("clause", CHECKS, ids=lambda clause: clause.__name__)
def test_the_contract_in_workers(clause, monkeypatch, tmp_path):
    monkeypatch.setattr(hosts, "_MOST_IN_A_WORKER", 2)
    host = hosts.server_host(tmp_path, ["tests.support"], hosts.WorkerLimits(), ())
    clause(opener("gym:tests.support.gym_zoo:Exact", host))


RESTARTING = {"mountain-car": RestartingLanes, "gym:FrozenLake-v1": RestartingGymLanes}


@pytest.mark.parametrize("domain", RESTARTING)
@pytest.mark.parametrize("clause", CHECKS, ids=lambda clause: clause.__name__)
def test_the_contract_for_lanes_that_can_restart(domain, clause):
    def make(chosen):
        lanes = opener(domain)(chosen)
        lanes.__class__, lanes._built = RESTARTING[domain], {}
        return lanes

    clause(make)


def test_every_implementation_is_checked():
    def descendants(kind):
        return {kind}.union(*map(descendants, kind.__subclasses__()))

    checked = {type(opener(domain)(ALL)) for domain in THETAS} | {*RESTARTING.values()}
    assert checked == {x for x in descendants(Lanes) if x.__module__.startswith("blindtrial")}


class RefusesSnapshots(Lanes):
    def snapshot(self):
        raise NotImplementedError


class RestoresNothing(Lanes):
    def restore(self, snapshot, played):
        self.start()


class IgnoresForfeits(Lanes):
    def forfeit(self, lanes):
        pass


class ForfeitsBeforeChecking(Lanes):
    def step(self, actions, forfeits=()):
        self.forfeit(forfeits)
        return super().step(actions)


class LeaksBetweenLanes(Lanes):
    def _play(self, actions):
        return super()._play(np.roll(actions, 1, axis=0))


class SharesItsObservations(Lanes):
    def _play(self, actions):
        step = super()._play(actions)
        step.observations = self.arrays.lanes["observation"]
        return step


class ForgetsOnClosing(Lanes):
    def close(self):
        self.arrays.scores[:] = np.nan


@pytest.mark.parametrize(
    ("broken", "clause"),
    [
        (RefusesSnapshots, restored_lanes_go_on_exactly),
        (RestoresNothing, restored_lanes_go_on_exactly),
        (IgnoresForfeits, a_forfeit_fails_that_lane_alone),
        (ForfeitsBeforeChecking, a_refused_call_changes_nothing),
        (LeaksBetweenLanes, lanes_play_alike_however_they_are_batched),
        (SharesItsObservations, arrays_are_the_callers_own),
        (ForgetsOnClosing, closing_twice_is_harmless_and_keeps_the_scores),
    ],
)
def test_the_contract_fails_broken_lanes(broken, clause):
    def make(chosen):
        lanes = opener("mountain-car")(chosen)
        lanes.__class__ = broken
        return lanes

    with pytest.raises((AssertionError, NotImplementedError)):
        clause(make)
