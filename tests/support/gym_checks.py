"""What `make` and `make_vec` promise, on a file and on a server alike."""

from contextlib import closing
from functools import partial

import numpy as np
from gymnasium.vector import SyncVectorEnv

import blindtrial
from tests.support.cars import car

# The shift of the velocity, which is itself at most 0.07, tells thetas apart.
SHIFTED = car(
    "secret",
    episodes=2,
    max_episode_steps=8,
    probes={"episodes": 1000},
    theta={"observation_shift": [0.0, {"uniform": [0, 1000]}]},
)
# Its car starts at rest, so the first velocity that is seen is the shift itself.
AT_REST = SHIFTED | {"tasks": [dict(SHIFTED["tasks"][0])]}
AT_REST["tasks"][0]["theta"] = SHIFTED["tasks"][0]["theta"] | {"start": "fixed"}


def play_episode(env):
    rewards, ended = [], False
    while not ended:
        _, reward, terminated, truncated, _ = env.step(2)
        rewards.append(reward)
        ended = terminated or truncated
    return rewards


def check_endless(env, fresh_noise):
    def starts(seed):
        seen = [env.reset(seed=seed)[0], env.reset()[0]]
        env.step(0)
        for _ in range(5):
            seen.append(env.reset()[0])
            assert set(play_episode(env)) == {-1.0}, "a probe would pay nothing"
        return np.array(seen)

    with closing(env):
        first, again, other = starts(1), starts(1), starts(2)
    np.testing.assert_array_equal(first, again)
    assert np.ptp(np.concatenate([first, other])[:, 1]) < 0.15, "the theta has changed"
    assert np.diff(first[:, 0]).all()
    if fresh_noise:
        assert len({*first[:, 0], *other[:, 0]}) == 14


def check_vector_against_singles(competition, **where):
    singles = [partial(blindtrial.make, competition, lane=lane, **where) for lane in range(1, 6)]
    ours = blindtrial.make_vec(competition, num_envs=5, lane=1, **where)
    with closing(ours), closing(SyncVectorEnv(singles)) as theirs:
        assert ours.observation_space == theirs.observation_space
        np.testing.assert_array_equal(ours.reset(seed=3)[0], theirs.reset(seed=[3] * 5)[0])
        uneven = False
        for actions in np.random.default_rng(0).integers(3, size=(60, 5)):
            got, expected = ours.step(actions), theirs.step(actions)
            for own, other in zip(got[:4], expected[:4], strict=True):
                np.testing.assert_array_equal(own, other, strict=True)
            uneven |= 0 < got[2].sum() < 5
    assert uneven, "some episodes must end before others"
