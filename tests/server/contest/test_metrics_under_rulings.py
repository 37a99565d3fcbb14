"""Metrics survive a restart, own lanes and void lanes, and a lost lane helps nobody's mean."""

import numpy as np
import pytest

import blindtrial
from tests.support.bundles import revealed_bundle, verified
from tests.support.lanes import structure
from tests.support.organizing import cli, refund
from tests.support.puppet import DOMAIN, always, says
from tests.support.rankings import column, counts
from tests.support.server import JsonRun, car_competition, ok, serving

MODULE = "tests.support.puppet"
FUEL = {"name": "fuel", "info": "a", "episode": "sum", "better": "lower"}


def competition(theta, lanes, **task):
    own = {"domain": DOMAIN, "max_episode_steps": None, "theta": theta, "metrics": [FUEL]}
    return car_competition(
        own | {"rank_by": ["fuel"]} | task, ranking="mean", test={"lanes": lanes}
    )


def fuel_by_lane(host, slug):
    with blindtrial.Client(host.url) as client:
        return {own["name"]: own["metrics"]["car"]["fuel"] for own in client.scores(slug, "test")}


def check_exports(host, slug, folder):
    bundle = revealed_bundle(host, slug, folder)
    verified(bundle, "--allow-module", MODULE)
    cli("export", slug, "--out", folder / "export", env=host.env())
    for source in (bundle, folder / "export"):
        compared = blindtrial.compare(source)
        for key in ("place", "metrics", "placed_by"):
            assert column(compared, key) == column(host.board(slug, "test"), key)


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("home"), workers=0, allowed_modules=[MODULE]) as host:
        yield host


@pytest.mark.parametrize("compiled", [True, False])
def test_a_restart_in_mid_episode_loses_no_step_of_a_metric(compiled, tmp_path):
    if compiled:
        # From rest on the valley's floor, each of the first pushes adds the force to the speed.
        metrics = [FUEL | {"info": "velocity"}]
        task = {"domain": "mountain-car", "max_episode_steps": 2, "metrics": metrics}
        file = competition({"start": "fixed", "gravity": 0, "force": 0.01}, 1, **task)
        first, later, expected = [2], [2], 0.01 + 0.02
    else:
        file = competition({"weather": 1}, 1)
        first, later, expected = [[0, 8, 0, 0, 0]], [[0, 1, 0, 0, 0]], (8 + 8 + 8 + 1) / 2
    settings = {"workers": 0, "allowed_modules": [MODULE]}
    with serving(tmp_path / "home", **settings) as host:
        team = host.team(host.create(file), "lab")
        run = team.open("test")
        view = run.view()
        run.step(0)
        for seq in range(1, 5):  # an episode, the step that begins the next, and half of that
            run.step(seq, first)
    with serving(tmp_path / "home", **settings) as host:
        assert all(JsonRun(host.http(team.token), view).step(5, later)["done"])
        host.close_competition(team.slug)
        assert fuel_by_lane(host, team.slug) == {"lab": [pytest.approx(expected)]}
        check_exports(host, team.slug, tmp_path)


def test_an_entry_with_its_own_lanes_is_measured_on_them(host, tmp_path):
    slug = host.create(competition({"weather": {"uniform": [1, 2]}}, 3))
    team = host.team(slug, "late")
    glimpse = team.open("test")
    glimpse.step(0)
    ok(refund(host, glimpse))
    team.run(says(lambda weather, *_: (0, weather)), "test")
    host.team(slug, "common").run(says(lambda weather, *_: (0, weather + 10)), "test")
    host.close_competition(slug)
    board, fuel = host.board(slug, "test"), fuel_by_lane(host, slug)
    assert column(board, "own_lanes") == {"late": True, "common": False}
    assert counts(board, "late", "common") == (3, 0, 0)
    common, late = np.array(fuel["common"]) / 2 - 10, np.array(fuel["late"]) / 2
    assert np.all((late >= 1) & (late <= 2)) and not np.isclose(common[:, None], late).any()
    assert column(board, "metrics")["late"] == {"fuel": pytest.approx(2 * late.mean())}
    check_exports(host, slug, tmp_path)


def test_a_void_lane_counts_in_nobodys_metric_or_constraint(host, tmp_path):
    # Half the lanes are stormy. There one agent meets a fault, and the other breaks the limit.
    theta = {"weather": {"choice": [1, 2]}, "storm": 2}
    task = {"episodes": 1, "metrics": [FUEL | {"at_most": 50}], "unchecked": ["storm"]}
    slug = host.create(competition(theta, 30, **task))
    faulted = host.team(slug, "unlucky").run(always(7, 3), "test")
    host.team(slug, "thrifty").run(says(lambda weather, *_: (0, 99 * (weather - 1) + 1)), "test")
    host.close_competition(slug)
    cli("faults", slug, faulted.run_id, "--rule", "void", env=host.env())
    board = host.board(slug, "test")
    left = 30 - len(board["void_lanes"]["car"])
    assert 0 < left < 30 and counts(board, "thrifty", "unlucky") == (left, 0, 0)
    assert column(board, "placed_by") == {"thrifty": {"fuel": 2}, "unlucky": {"fuel": 6}}
    assert column(board, "broken") == column(board, "failed") == {"thrifty": 0, "unlucky": 0}
    check_exports(host, slug, tmp_path)


@pytest.mark.parametrize(
    ("rules", "place"),
    [
        ({"failure_score": -1000}, 2),
        ({"rank_by": ["fuel"]}, 2),
        # These failure scores are too generous, so the lane counts as the rival's does.
        ({"rank_by": ["fuel"], "metrics": [FUEL | {"failure_score": 0}]}, 2),
        ({"failure_score": 0}, 1),
        ({"failure_score": 0, "score": {"fuel": -1}}, 1),
    ],
)
def test_giving_up_on_a_costly_lane_gains_nothing_on_an_equal_who_plays_it(rules, place):
    table = [{"weather": 1}, {"weather": 100}]
    file = structure(DOMAIN, {"ranking": "mean"}, table=table, **{"metrics": [FUEL], **rules})

    def give_up(weather, *_):
        if weather == 100:
            raise ValueError("too costly")
        return -weather, weather

    agents = {"quits": says(give_up), "stays": says(lambda weather, *_: (-weather, weather))}
    board = blindtrial.compare({name: blindtrial.evaluate(file, a) for name, a in agents.items()})
    assert column(board, "failed") == {"stays": 0, "quits": 1}
    assert column(board, "place") == {"stays": 1, "quits": place}
