"""Test lanes that a team may have seen are never scored for it."""

import json
import zipfile

import pytest

from tests.support.bundles import manifest_of, revealed_bundle, verified
from tests.support.jobs import ByHand, small, submit
from tests.support.jobs import view as run_view
from tests.support.organizing import (
    amend,
    brief_competition,
    cli,
    csv_rows,
    names_on,
    play,
    refund,
    reveal,
    to_team,
    view,
)
from tests.support.pages import Browser, text_of
from tests.support.server import ok, refused

LATER = "2099-01-01T00:00:00Z"


def first_sights(team):
    """Play a test run, and return it with what each lane showed first."""
    run = team.open("test")
    reply = run.step(0)
    run.play(lambda seen: 1, reply)
    return run, set(map(tuple, reply["observations"]))


def forces(bundle):
    """For each set of lanes, the forces that it played."""
    with zipfile.ZipFile(bundle) as archive:
        names = [name for name in archive.namelist() if name.startswith("thetas/")]
        return [[json.loads(line)[0]["force"] for line in archive.open(name)] for name in names]


def test_a_refunded_remote_run_plays_fresh_lanes_and_is_marked_everywhere(server, tmp_path):
    slug = server.create(brief_competition())
    other, team = server.team(slug, "other"), server.team(slug, "refunded")
    _, common = first_sights(other)
    run, seen = first_sights(team)
    assert seen == common
    for _ in range(2):
        ok(refund(server, run))
        earlier, (run, fresh) = run, first_sights(team)
        assert not fresh & seen and run.view()["lanes_id"] != earlier.view()["lanes_id"]
        seen |= fresh
    bundle = revealed_bundle(server, slug, tmp_path)
    marks = {e["name"]: e["own_lanes"] for e in server.board(slug, "test")["entries"]}
    assert marks == {"other": False, "refunded": True}
    assert "remote, own lanes" in cli("board", slug, env=server.env()).stdout
    for table, name in ("standings", "name"), ("scores", "agent"), ("gradebook", "team"):
        rows = csv_rows(server.admin.get(f"/competitions/{slug}/exports/{table}.csv").content)
        assert {(row[name], row["play"], row["own_lanes"].lower()) for row in rows} == {
            ("other", "remote", "false"),
            ("refunded", "remote", "true"),
        }
    with Browser(server) as browser:
        assert text_of(browser.page(f"/competitions/{slug}")).count("remote, own lanes") == 1
    assert "refunded played lanes of its own" in " ".join(verified(bundle)["notes"])
    common, own = forces(bundle)
    assert not set(common) & set(own) and all(0.00081234 <= x <= 0.00185678 for x in own)


def test_a_late_entry_joins_an_open_board_on_its_own_lanes(server, tmp_path):
    slug = server.create(brief_competition())
    _, common = first_sights(server.team(slug, "punctual"))
    late = server.team(slug, "late")
    server.close_competition(slug)
    ok(to_team(late, "extension", closes=LATER))
    board = server.board(slug, "test")
    assert not board["sealed"] and "not final" in board["notes"][0]
    refused(reveal(server, slug), 409, "sealed")
    late.open("test").step(0)
    assert names_on(server, slug, "test") == ["punctual"]
    run, fresh = first_sights(late)
    assert not fresh & common and run.view()["own_lanes"]
    assert view(server, slug)["waiting_for"] == []
    verified(revealed_bundle(server, slug, tmp_path))


def test_an_extension_before_the_unsealing_keeps_the_common_lanes(server):
    slug = server.create(brief_competition())
    _, common = first_sights(server.team(slug))
    ok(to_team(late := server.team(slug), "extension", closes=LATER))
    assert server.close_competition(slug)["sealed"]
    assert first_sights(late)[1] == common


def test_reopening_an_unsealed_stage_gives_fresh_lanes(server):
    slug = server.create(brief_competition())
    _, common = first_sights(server.team(slug))
    server.close_competition(slug)
    ok(amend(server, slug, test={"closes": LATER}))
    assert not first_sights(server.team(slug))[1] & common


def test_a_hosted_run_keeps_the_common_lanes_until_its_output_was_seen(
    idle_server, hosting, tmp_path
):
    host, worker = idle_server, ByHand(idle_server)
    team = host.team(host.create(small(lanes=1)))

    def played():
        run_id = submit(team, stage="test")
        worker.drain()
        return run_view(team, run_id)

    first = played()
    ok(host.admin.post(f"/runs/{first['id']}/refund"))
    second = played()
    assert (second["own_lanes"], second["lanes_id"]) == (False, first["lanes_id"])
    host.close_competition(team.slug)
    ok(host.admin.post(f"/runs/{second['id']}/refund"))
    ok(to_team(team, "extension", closes=LATER))
    assert played()["own_lanes"]
    verified(revealed_bundle(host, team.slug, tmp_path))


@pytest.fixture
def table_team(server):
    """Three rows are for tuning, six for validation, eight for the test, and eight are spare."""
    table = [{"force": (1000 + 37 * i) / 1e6} for i in range(25)]
    return server.team(server.create(brief_competition({"theta": None, "table": table})))


def test_own_lanes_take_a_tables_spare_rows_for_as_long_as_there_are_some(
    server, table_team, tmp_path
):
    ok(refund(server, play(table_team, "test")))
    refused(refund(server, play(table_team, "test")), 409, "no_fresh_lanes")
    tuning = {row["force"] for row in view(server, table_team.slug)["file"]["tasks"][0]["table"]}
    bundle = revealed_bundle(server, table_team.slug, tmp_path)
    common, own = forces(bundle)
    assert len({*tuning, *common, *own}) == 3 + 8 + 8
    assert manifest_of(bundle)["entries"][0]["own_lanes"] == 1
    verified(bundle)
