"""Which thetas and streams each stage's lanes get."""

import pytest

from blindtrial_eval.spec.draws import Draw
from tests.support.lanes import competition

G = {"force": {"uniform": [0, 1]}}


def forces(methodology, stage, lanes=range(30), secret=b"one", seed=0):
    made = competition(top={"methodology": methodology}, theta=G)
    return [x["force"] for [x] in Draw(made, secret, stage, seed).thetas(made.tasks[0], lanes)]


def starts(stage, seed):
    made = competition(top={"methodology": "secret"})
    return Draw(made, b"one", stage, seed).open(made.tasks[0], [0, 1]).start().observations.tolist()


@pytest.mark.parametrize("methodology", ["open", "secret"])
def test_stages_and_secrets_share_no_theta(methodology):
    drawn = [
        force
        for stage in ("practice", "validation", "test")
        for secret in (b"one", b"two")
        for force in forces(methodology, stage, range(10), secret)
    ]
    assert len(set(drawn)) == 60


@pytest.mark.parametrize("stage", ["validation", "test"])
def test_a_teams_seed_cannot_pick_its_scored_lanes(stage):
    assert forces("open", stage, seed=1) == forces("open", stage, seed=2)
    assert starts(stage, 1) == starts(stage, 2)


def test_secret_practice_never_draws_a_new_theta_but_varies_its_episodes():
    assert len({x for seed in range(5) for x in forces("secret", "practice", seed=seed)}) == 10
    assert starts("practice", 1) != starts("practice", 2)


def test_open_practice_draws_freely():
    assert len({x for seed in range(5) for x in forces("open", "practice", seed=seed)}) == 150


def test_a_lanes_theta_does_not_depend_on_its_batch():
    every = forces("open", "test")
    assert forces("open", "test", [17, 3]) == [every[17], every[3]]
