"""A released version of a domain must give the same scores for ever.

These figures are a record of what version 1 does, not a proof that it is right; other tests are
that. If one changes, stored competitions have changed: add a new version instead.
"""

import pytest

from tests.support.lanes import open_lanes, play

G = {
    "start": "random",
    "action_noise": {"uniform": [0.1, 0.3]},
    "sensor_noise": {"normal": [0.01, 0.01], "truncate": [0, 1]},
    "observation_scale": {"log_uniform": [0.5, 2]},
    "observation_invert": {"bernoulli": 0.5},
    "observation_warp": {"choice": [-0.5, 0.5]},
}


def fingerprint(domain):
    task = {"version": 1, "episodes": 2, "max_episode_steps": 10, "theta": G}
    played = play(open_lanes(domain, 4, "test", **task), 0)
    return played.observations.sum(dtype=float), played.rewards.sum()


@pytest.mark.parametrize(
    ("domain", "recorded"),
    [
        ("acrobot", (24.1685194, -80.0)),
        ("helicopter", (-182.422884, -83861413.5)),
        ("keepaway", (-4541.31372, 18.3)),
        ("keepaway-4v3", (-2798.39151, 16.9)),
        ("keepaway-5v4", (-502.288784, 18.7)),
        ("mountain-car", (-12.7518326, -77.0)),
        ("puddle-world", (-69.7754088, -207.655927)),
    ],
)
def test_version_one_plays_as_it_always_has(domain, recorded):
    assert fingerprint(domain) == pytest.approx(recorded, rel=1e-6)
