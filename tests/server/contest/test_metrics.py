"""One contest with a tie-breaker and a constraint, by every route and in every export."""

import json
import shutil
from contextlib import closing

import numpy as np
import pytest

import blindtrial
from blindtrial_eval.reports.documents import markdown, ranking_report
from tests.support import jobs
from tests.support.agents import PushAll, coast
from tests.support.bundles import revealed_bundle, verified
from tests.support.errands import DOMAIN, Steady, metric
from tests.support.lanes import structure
from tests.support.organizing import cli, cli_json
from tests.support.pages import Browser, text_of
from tests.support.rankings import column, counts
from tests.support.server import car_competition, ok, wait_until

# From rest, pushing arrives, but too fast. The others never arrive, and all score the same.
TASK = {
    "episodes": 1,
    "max_episode_steps": 200,
    "theta": {"force": {"uniform": [0.0012, 0.0018]}, "start": "fixed"},
    "rank_by": ["terminated", "reach"],
    "metrics": [
        metric("reach", "position", "max"),
        metric("speed", "velocity", "max", at_most=0.03),
    ],
}
PLACES = {"leaner": 1, "coaster": 2, "racer": 3}


def lean(observation):
    return 2


def listed_scores(server, slug):
    with blindtrial.Client(server.url) as client:
        return client.scores(slug, "test")


@pytest.fixture(scope="module")
def contest(server, tmp_path_factory):
    baselines = [{"name": "chance", "agent": "random"}]
    file = car_competition(TASK, ranking="iqm", baselines=baselines, test={"lanes": 4})
    slug = server.create(file)
    teams = {name: server.team(slug, name) for name in PLACES}
    results = {"leaner": teams["leaner"].run(lean, "test")}
    results["coaster"] = teams["coaster"].run(coast, "test")
    jobs.ended(teams["racer"], jobs.submit(teams["racer"], "push", "test"))
    sealed = server.visitor.get(f"/competitions/{slug}/scores", params={"stage": "test"})
    assert sealed.status_code != 200
    server.close_competition(slug)
    wait_until(lambda: server.board(slug, "test")["baselines"])
    folder = tmp_path_factory.mktemp("export")
    revealed_bundle(server, slug, folder)
    cli("export", slug, "--out", folder, env=server.env())
    receipt = ok(teams["leaner"].http.get(f"/runs/{results['leaner'].run_id}/receipt"))
    (folder / "receipt.json").write_text(json.dumps(receipt))
    return file, slug, results, folder


def test_every_route_measures_the_same_and_the_board_ranks_by_it(server, contest):
    file, slug, results, _ = contest
    listed = listed_scores(server, slug)
    keys = {"stage": "test", "secret": server.secret(slug)}
    for name, agent in (("leaner", lean), ("racer", PushAll)):
        local = blindtrial.evaluate(file, agent, **keys).metrics["car"]
        [own] = (entry["metrics"]["car"] for entry in listed if entry["name"] == name)
        assert own == {key: values.tolist() for key, values in local.items()}
    assert results["coaster"].metrics["car"]["reach"] == pytest.approx([-np.pi / 6] * 4)
    board = server.board(slug, "test")
    assert column(board, "place") == PLACES
    assert column(board, "broken") == {"leaner": 0, "coaster": 0, "racer": 4}
    assert column(board, "metrics")["racer"]["terminated"] == 1


def test_compare_gives_the_boards_result_from_every_export(server, contest):
    _, slug, results, folder = contest
    board = server.board(slug, "test")
    (folder / "all.json").write_text(json.dumps(listed_scores(server, slug)))
    for source in (folder, folder / "scores.csv", folder / "all.json", folder / "bundle.zip"):
        compared = blindtrial.compare(source)
        assert compared["pairs"] == board["pairs"]
        for key in ("place", "broken", "metrics", "placed_by"):
            assert column(compared, key) == column(board, key)
    assert counts(blindtrial.compare(results), "leaner", "coaster") == (4, 0, 0)
    by_reach = blindtrial.compare(folder / "scores.csv", score_column="reach")
    assert by_reach["entries"][0]["name"] == "racer"
    assert "| Entry | IQM reach | reach | speed | terminated |" in markdown(ranking_report(board))
    for table in ("standings", "gradebook"):
        assert "broken,mean reach,mean speed" in (folder / f"{table}.csv").read_text()


def test_verify_replays_the_metrics(contest, tmp_path):
    folder = contest[-1]
    verified(folder / "bundle.zip", "--receipt", folder / "receipt.json")
    shutil.unpack_archive(folder / "bundle.zip", tmp_path)
    path = tmp_path / "entries/2/car.metrics.json"
    written = json.loads(path.read_text())
    written["speed"][1] = [0.0]
    path.write_text(json.dumps(written))
    report = cli_json("verify", tmp_path, "--receipt", folder / "receipt.json", status=1)
    assert {"scores", "board", "receipt"} <= {fault["check"] for fault in report["faults"]}
    assert any("lane 1's speed is recorded as 0.0" in own["message"] for own in report["faults"])


def test_pages_count_wins_as_the_board_does(server, contest):
    _, slug, results, _ = contest
    with closing(Browser(server, server.admin_token)) as browser:
        board = text_of(browser.page(f"/competitions/{slug}"))
        assert "IQM terminated IQM reach Mean reach speed terminated Broken" in board
        assert "keep speed at most 0.03" in board
        versus = browser.page(f"/competitions/{slug}/versus", entry="racer", rival="coaster")
        # It has the better score in every lane, and loses them all.
        assert versus.count("1 to 0, won by coaster</title></rect>") == 4
        assert text_of(versus).count("coaster on a constraint") == 4
        assert "Broken lanes 4" in text_of(
            browser.page(f"/competitions/{slug}/entry", entry="racer")
        )
        assert "Lane Score reach speed" in text_of(
            browser.page(f"/runs/{results['leaner'].run_id}")
        )


def test_tune_chooses_by_the_boards_rule_and_its_journal_keeps_the_metrics(tmp_path):
    metrics = [metric("moved", episode="any"), metric("fuel", "cost.fuel", "sum", better="lower")]
    file = structure(DOMAIN, metrics=metrics, rank_by=["moved", "fuel"])
    keys = {"lanes": 2, "workers": 1, "out": tmp_path / "best.toml"}
    for resumed in (0, 3):
        tuning = blindtrial.tune(file, Steady, {"push": [0, 2, 1]}, **keys)
        assert [own["params"]["push"] for own in tuning["candidates"]] == [1, 2, 0]
        assert tuning["candidates"][1]["metrics"] == {"moved": 1, "fuel": 6}
        assert tuning["resumed"] == resumed
