import pytest

from tests.support.cars import save
from tests.support.organizing import amend, audit, brief_competition, cli, play, refund, view
from tests.support.server import car_competition, ok, refused, wait_until


def test_words_and_quotas_change_at_any_time_and_leave_the_commitment_alone(server):
    team = server.team(slug := server.create(brief_competition()))
    play(team)
    before = view(server, slug)["commitment"]
    ok(amend(server, slug, title="New", description="More", validation={"runs_per_week": 1}))
    after = view(server, slug)
    assert (after["title"], after["description"], after["commitment"]) == ("New", "More", before)
    refused(team.ask(), 429, "quota_spent")
    assert audit(server, slug)[-1]["details"]["changes"]["title"] == {"from": slug, "to": "New"}


@pytest.mark.parametrize(
    ("change", "key"),
    [
        ({"test": {"lanes": 9}}, "test.lanes"),
        ({"validation": {"lanes": 7}}, "validation.lanes"),
        ({"practice": {"thetas": 4}}, "practice.thetas"),
        ({"methodology": "open"}, "methodology"),
        ({"tasks": brief_competition({"episodes": 2})["tasks"]}, "tasks"),
    ],
)
def test_what_decides_a_score_is_fixed_by_a_scored_run_even_a_refunded_one(server, change, key):
    slug = server.create(brief_competition())
    ok(refund(server, play(server.team(slug))))
    before = view(server, slug)
    assert refused(amend(server, slug, title="Too", **change), 409, "scores_exist")["keys"] == [key]
    assert view(server, slug) == before


def test_new_rules_end_open_runs_and_publish_a_new_commitment_beside_the_old(server, tmp_path):
    written = brief_competition()
    team = server.team(slug := server.create(written))
    old = view(server, slug)["commitment"]
    ended, stepping, unbegun = play(team, "practice"), team.open("practice"), team.open("test")
    stepping.step(0)
    before = ended.view(), ok(team.http.get(ended.path))

    written["tasks"] = [{"name": "swing", "domain": "acrobot", "episodes": 7}]
    printed = cli("amend", slug, save(written, tmp_path / "new.toml"), env=server.env()).stdout

    after = view(server, slug)
    assert after["commitment"] != old and after["commitment"] in printed
    assert [earlier["commitment"] for earlier in after["earlier_commitments"]] == [old]
    assert (ended.view(), ok(team.http.get(ended.path))) == before
    assert stepping.view()["reason"] == unbegun.view()["reason"] == "amended"
    refused(unbegun.post(0), 409, "run_ended")
    assert team.open("test").path.endswith("/swing")


def test_baselines_do_not_fix_the_rules_and_are_played_again(server):
    slug = server.create(brief_competition(baselines=[{"name": "chance", "agent": "random"}]))

    def lanes():
        return [own["lanes"] for own in server.board(slug, "validation")["baselines"]]

    wait_until(lambda: lanes() == [6])
    ok(amend(server, slug, validation={"lanes": 4}))
    wait_until(lambda: lanes() == [4])


@pytest.mark.parametrize(
    ("change", "place"),
    [
        ({"slug": "other"}, "slug"),
        ({"titel": "x"}, "titel"),
        ({"test": 3}, "test"),
        ({"tasks": None}, "tasks"),
        ({"tuning_set": True}, "tuning_set"),
        ({"baselines": [{"name": "OWLS", "agent": "random"}]}, "baselines[0].name"),
    ],
)
def test_a_bad_amendment_is_refused_at_its_place(server, change, place):
    server.team(slug := server.create(car_competition()), "Owls")
    assert place in refused(amend(server, slug, **change), 422, "invalid_competition")["problems"]
    assert [entry["action"] for entry in audit(server, slug)] == ["create", "add_team"]


def test_a_published_tuning_row_never_becomes_a_scored_one(server):
    rows = [{"force": 0.001 + i / 10**5} for i in range(30)]
    competition = car_competition({"theta": None, "table": rows}, practice={"thetas": 10})
    slug = server.create(competition)

    def tuning():
        return {row["force"] for row in view(server, slug)["file"]["tasks"][0]["table"]}

    published = tuning()
    unseen = next(row for row in rows if row["force"] not in published)
    tasks = [{**competition["tasks"][0], "table": [row for row in rows if row is not unseen]}]
    ok(amend(server, slug, tasks=tasks))
    assert tuning() == published

    ok(amend(server, slug, practice={"thetas": 1}))
    refusal = refused(amend(server, slug, test={"lanes": 22}), 422, "invalid_competition")
    assert "published" in refusal["problems"]["tasks[0].table"]


def test_a_stage_cannot_be_made_to_open_after_its_close(server):
    slug = server.create(brief_competition(test={"closes": "2999-01-01T00:00:00Z"}))
    late = amend(server, slug, validation={"opens": "2999-02-01T00:00:00Z"})
    assert "never open" in refused(late, 422, "invalid_competition")["problems"]["validation.opens"]
