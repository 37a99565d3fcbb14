"""A failure that may not be the agent's is published only after an organizer's ruling."""

import sys
from contextlib import closing

import pytest

from blindtrial_envs.errors import RefusedError
from tests.support.bundles import manifest_of, revealed_bundle, verified
from tests.support.jobs import ByHand, small, submit
from tests.support.ladder import BREAKS
from tests.support.organizing import (
    audit,
    brief_competition,
    cli,
    cli_json,
    csv_rows,
    names_on,
    play,
    reveal,
    to_team,
    view,
)
from tests.support.pages import Browser, text_of
from tests.support.server import JsonRun, ok, refused, serving

LANES = 24
TRUST = "--allow-module", "tests.support"


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("home"), allowed_modules=["tests.support"]) as host:
        yield host


def ladder(host, monkeypatch, rotten, stage="test"):
    """The climber would score 4 in each lane and the idler 0. Return the climber and its run."""
    task = {"domain": "gym:tests.support.ladder:Ladder", "max_episode_steps": 4}
    theta = {"theta": {"rotten": rotten}, "unchecked": ["rotten"]}
    stages = {"test": {"lanes": LANES}, "validation": {"lanes": LANES}}
    slug = host.create(brief_competition(task | theta, **stages))
    monkeypatch.syspath_prepend(BREAKS)
    host.team(slug, "idler").open(stage).play(lambda seen: 0)
    climber = host.team(slug, "climber")
    run = climber.open(stage)
    run.play(lambda seen: 1)
    return climber, run


def rule(host, run_id, ruling, **more):
    return host.admin.post(f"/runs/{run_id}/ruling", json={"ruling": ruling, **more})


def faults(host, slug):
    return cli_json("faults", slug, env=host.env())


def test_an_environments_bug_holds_the_seal_and_the_reveal(host, monkeypatch):
    climber, run = ladder(host, monkeypatch, True)
    slug = climber.slug
    assert "waits for a ruling on 1 open fault" in cli("close", slug, env=host.env()).stdout
    board = host.board(slug, "test")
    assert (board["sealed"], board["entries"]) == (True, [])
    assert "1 open fault" in board["summary"] and "climber" not in board["summary"]
    assert f"blindtrial faults {slug}" in refused(reveal(host, slug), 409, "sealed")["message"]
    [fault] = faults(host, slug)
    assert (fault["run"], fault["lanes"]) == (run.id, {"car": list(range(LANES))})
    assert "failed in 24 of 24 lanes" in cli("faults", slug, env=host.env()).stdout
    assert climber.http.get(f"/competitions/{slug}/faults").status_code == 403
    assert climber.http.post(f"/runs/{run.id}/ruling", json={"ruling": "void"}).status_code == 403
    refused(rule(host, run.id, "void"), 409, "no_lanes_left")
    assert faults(host, slug) == [fault]


def test_played_again_after_the_mending_the_best_team_is_first(host, monkeypatch, tmp_path):
    climber, run = ladder(host, monkeypatch, True)
    slug = climber.slug
    host.close_competition(slug)
    sys.path.remove(BREAKS)
    cli("faults", slug, run.id, "--rule", "Again", "--reason", "mended", env=host.env())
    assert faults(host, slug) == [] and host.board(slug, "test")["sealed"]
    climber.open("test").play(lambda seen: 1)
    rows = [(e["name"], e["mean"], e["own_lanes"]) for e in host.board(slug, "test")["entries"]]
    assert rows == [("climber", 4, True), ("idler", 0, False)]
    [entry] = [entry for entry in audit(host, slug) if entry["action"] == "rule"]
    assert (
        entry["details"].items() >= {"run": run.id, "ruling": "again", "reason": "mended"}.items()
    )
    bundle = revealed_bundle(host, slug, tmp_path)
    assert [(r["run"], r["ruling"]) for r in manifest_of(bundle)["rulings"]] == [(run.id, "again")]
    assert "An organizer ruled: again." in " ".join(verified(bundle, *TRUST)["notes"])


def test_void_lanes_count_for_nobody_anywhere(host, monkeypatch, tmp_path):
    climber, run = ladder(host, monkeypatch, {"choice": [True, False]})
    slug, void = climber.slug, sorted(map(int, run.view()["failures"]["car"]))
    host.close_competition(slug)
    for _ in range(2):
        ok(rule(host, run.id, "void"))
    refused(rule(host, run.id, "count"), 409, "no_open_fault")
    board, left = host.board(slug, "test"), LANES - len(void)
    assert board["void_lanes"] == {"car": void}
    rows = [(e["name"], e["mean"], e["lanes"], e["failed"]) for e in board["entries"]]
    assert rows == [("climber", 4, left, 0), ("idler", 0, left, 0)]
    assert board["pairs"][0]["p"] == pytest.approx(min(1, 2 * 0.5**left))
    exported = csv_rows(host.admin.get(f"/competitions/{slug}/exports/scores.csv").content)
    assert {int(row["lane"]) for row in exported} == set(range(LANES)) - set(void)
    with Browser(host) as browser:
        page = browser.page(f"/competitions/{slug}/versus", entry="climber", rival="idler")
    assert "failed" not in text_of(page)
    bundle = revealed_bundle(host, slug, tmp_path)
    verified(bundle, *TRUST)
    sys.path.remove(BREAKS)
    verified(bundle, *TRUST)


def test_counted_lanes_are_the_agents_failures(host, monkeypatch, tmp_path):
    climber, run = ladder(host, monkeypatch, True)
    slug = climber.slug
    host.close_competition(slug)
    with closing(Browser(host, host.admin_token)) as browser:
        assert "The environment failed" in browser.page(f"/competitions/{slug}/organize")
        confirm = f"/competitions/{slug}/organize/confirm"
        assert "climber" in browser.page(confirm, action="count", target=run.id)
        assert browser.submit(confirm, action="count", target=run.id).status_code == 303
    rows = [(e["name"], e["failed"]) for e in host.board(slug, "test")["entries"]]
    assert rows == [("idler", 0), ("climber", LANES)]
    bundle = revealed_bundle(host, slug, tmp_path)
    verified(bundle, *TRUST)
    sys.path.remove(BREAKS)
    assert "did not recur" in cli("verify", bundle, *TRUST, status=3).stdout


def test_a_validation_run_with_a_fault_waits_off_the_board_and_holds_nothing(host, monkeypatch):
    climber, run = ladder(host, monkeypatch, True, "validation")
    board = host.board(climber.slug, "validation")
    assert [entry["name"] for entry in board["entries"]] == ["idler"]
    assert "1 run with a fault" in board["notes"][-1]
    assert host.close_competition(climber.slug)["waiting_for"] == []
    ok(rule(host, run.id, "count"))
    assert names_on(host, climber.slug, "validation") == ["idler", "climber"]


def lose(host, run):
    host.context.live_tasks._services.leases.give_up(run.id)


def test_a_lost_test_run_holds_the_seal_unless_its_team_has_played_again(server):
    slug = server.create(brief_competition())
    teams = [server.team(slug, name) for name in ("prompt", "away")]
    runs = [team.open("test") for team in teams]
    for run in runs:
        run.step(0)
        lose(server, run)
    play(teams[0], "test")
    assert server.close_competition(slug)["sealed"]
    assert [(f["team"], f["fault"]) for f in faults(server, slug)] == [("away", "platform")]
    refused(rule(server, runs[0].id, "count"), 409, "no_open_fault")
    assert rule(server, runs[1].id, "again", closes="2020-01-01T00:00:00Z").status_code == 422
    cli("faults", slug, "--all", "--rule", "count", env=server.env())
    rows = [(e["name"], e["failed"]) for e in server.board(slug, "test")["entries"]]
    assert rows == [("prompt", 0), ("away", 8)]


def test_a_lost_upload_is_played_again_on_the_common_lanes(idle_server, hosting, tmp_path):
    host, worker = idle_server, ByHand(idle_server)
    team = host.team(host.create(small(lanes=1)))
    run_id = submit(team, stage="test")
    host.close_competition(team.slug)
    while order := worker.next():
        worker.give_back(order, "the disk is on fire")
    [fault] = faults(host, team.slug)
    assert (fault["run"], fault["detail"]) == (run_id, "the disk is on fire")
    assert host.board(team.slug, "test")["sealed"]
    ok(rule(host, run_id, "again"))
    worker.drain()
    [entry] = host.board(team.slug, "test")["entries"]
    assert (entry["play"], entry["own_lanes"], entry["failed"]) == ("hosted", False, 0)
    verified(revealed_bundle(host, team.slug, tmp_path))


@pytest.mark.parametrize("ruling", [None, "again", "void", "count"])
def test_an_unplayed_baseline_holds_the_seal(idle_server, ruling, tmp_path):
    host = idle_server
    slug = host.create(brief_competition(baselines=[{"name": "chance", "agent": "random"}]))
    play(host.team(slug), "test")
    assert host.close_competition(slug)["waiting_for"] == ["1 baseline to be played"]
    refused(reveal(host, slug), 409, "sealed")
    [fault] = faults(host, slug)
    if ruling:
        ok(rule(host, fault["run"], ruling))
    assert view(host, slug)["sealed"] == (ruling in (None, "again"))
    ByHand(host).drain()
    failed = [baseline["failed"] for baseline in host.board(slug, "test")["baselines"]]
    assert failed == {"void": [], "count": [8]}.get(ruling, [0])
    if ruling != "count":
        verified(revealed_bundle(host, slug, tmp_path))


def test_nothing_changes_a_board_after_the_reveal(idle_server):
    host = idle_server
    slug = host.create(brief_competition(baselines=[{"name": "chance", "agent": "random"}]))
    good, banned = host.team(slug, "good"), host.team(slug, "banned")
    for team in good, banned:
        play(team, "test")
    ok(to_team(banned, "disqualify"))
    cli("faults", slug, "--all", "--rule", "void", env=host.env())
    host.close_competition(slug)
    ok(reveal(host, slug))
    boards = [host.board(slug, stage) for stage in ("validation", "test")]
    refused(to_team(good, "disqualify"), 409, "revealed")
    refused(to_team(banned, "restore"), 409, "revealed")
    ByHand(host).drain()
    assert [host.board(slug, stage) for stage in ("validation", "test")] == boards


def test_a_run_without_a_fault_takes_no_ruling(server):
    team = server.team(server.create(brief_competition()))
    run = JsonRun(team.http, ok(team.ask("test")))
    with pytest.raises(RefusedError, match="no open fault"):
        cli("faults", team.slug, run.id, "--rule", "void", env=server.env())
    assert run.view()["status"] == "open"
