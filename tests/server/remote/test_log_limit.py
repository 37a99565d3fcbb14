"""An action log's size is limited when its competition is created, and never while it is played."""

import random
import re

import pytest

from blindtrial_eval.protocol.action_log import largest_log, pack_frames
from tests.support.agents import push
from tests.support.cars import save
from tests.support.organizing import amend, cli, cli_json, reveal
from tests.support.server import car_competition, ok, refused, serving

SETTING = "BLINDTRIAL_MAX_ACTION_LOG_BYTES"
GYM = {"domain": "gym:MountainCar-v0", "theta": {}}


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """A test run of 122 steps of 8 lanes fits, and one of 100 lanes does not."""
    with serving(tmp_path_factory.mktemp("home"), workers=0, max_action_log_bytes=20_000) as host:
        yield host


def fault_of(response):
    fault = refused(response, 422, "invalid_competition")["problems"]["tasks[0]"]
    assert SETTING in fault
    return fault


@pytest.mark.parametrize(("lanes", "width"), [(1, 1), (100, 4), (50_000, 4)])
@pytest.mark.parametrize("together", [1, 20])
def test_no_log_is_larger_than_the_bound(lanes, width, together):
    dice = random.Random(0)
    frames = [dice.randbytes(16 + 4 * lanes * width) for _ in range(20)]
    frames[-1] += dice.randbytes(4 * lanes)  # every lane forfeits
    size = sum(len(pack_frames(frames[i : i + together])) for i in range(0, 20, together))
    assert size <= largest_log(20, lanes, 4 * width) < 2 * size + 500


def test_a_test_stage_that_could_reach_the_cap_is_refused_with_the_cap_it_needs(small, tmp_path):
    large = car_competition(test={"lanes": 100})
    needed = re.search(rf"{SETTING}=(\d+)", fault_of(small.admin.post("/competitions", json=large)))
    with serving(tmp_path, workers=0, max_action_log_bytes=int(needed[1])) as roomy:
        roomy.create(large)


def test_an_amendment_is_held_to_the_cap(small):
    slug = small.create()
    fault_of(amend(small, slug, test={"lanes": 100}))
    fault_of(
        small.admin.put(f"/competitions/{slug}", json=car_competition({"episodes": 99}, slug=slug))
    )


@pytest.mark.parametrize("stage", [{"validation": {"lanes": 100}}, {"practice": {"thetas": 100}}])
def test_other_stages_count_only_where_a_run_is_rebuilt_from_its_log(small, stage):
    small.create(car_competition(**stage))
    fault = fault_of(small.admin.post("/competitions", json=car_competition(GYM, **stage)))
    assert f"a {next(iter(stage))} run" in fault


def test_check_says_that_a_default_server_would_refuse(tmp_path):
    huge = car_competition({"episodes": 10**6}, test={"lanes": 100})
    assert SETTING in cli("check", save(huge, tmp_path / "huge.toml")).output
    assert SETTING not in cli("check", save(car_competition(), tmp_path / "small.toml")).output


@pytest.mark.parametrize("task", [{}, GYM], ids=["compiled", "gym"])
def test_a_cap_that_is_lowered_later_cuts_no_log_short(tmp_path, task):
    with serving(tmp_path / "home", workers=0) as host:
        team = host.team(slug := host.create(car_competition(task)))
    with serving(tmp_path / "home", workers=0, max_action_log_bytes=1) as host:
        team.http = host.http(team.token)
        run = team.open("test")
        reply = run.play(push, until=30)
    with serving(tmp_path / "home", workers=0, max_action_log_bytes=1) as host:
        run.http = host.http(team.token)
        run.play(push, reply)
        ok(amend(host, slug, title="Still amendable"))
        host.close_competition(slug), ok(reveal(host, slug))
        cli("export", slug, "--bundle", "--out", tmp_path / "b.zip", env=host.env())
    assert cli_json("verify", tmp_path / "b.zip")["verdict"] == "verified"
