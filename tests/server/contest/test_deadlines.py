import pytest

from tests.support.agents import coast
from tests.support.organizing import (
    amend,
    brief_competition,
    cli,
    names_on,
    play,
    refund,
    reveal,
    to_team,
    view,
)
from tests.support.server import ok, refused, wait_until

NOON, NEXT_DAY = "2031-03-01T12:00:00Z", "2031-03-02T12:00:00Z"


@pytest.fixture(autouse=True)
def _before_noon(clock):
    clock.set("2031-03-01T11:50:00Z")


@pytest.fixture
def slug(server):
    return server.create(brief_competition(test={"lanes": 8, "closes": NOON, "grace_minutes": 10}))


@pytest.mark.parametrize("typed", [NOON, "2031-03-01T17:45:00+05:45", "2031-03-01 04:00-08:00"])
def test_a_deadline_reads_back_as_the_same_instant_however_often_it_is_saved(server, typed):
    slug = server.create(brief_competition(test={"closes": typed}))
    for title in "one", "two":
        whole = ok(server.admin.get(f"/competitions/{slug}"))["whole_file"] | {"title": title}
        assert ok(server.admin.put(f"/competitions/{slug}", json=whole))["changed"] == ["title"]
    assert view(server, slug)["stages"]["test"]["closes"] == NOON
    assert "2031-03-01 12:00 UTC" in cli("amend", slug, "--closes", typed, env=server.env()).stdout


@pytest.mark.parametrize("typed", ["2031-03-01", "2031-03-01T12:00:00", "1/3/2031", 20310301])
def test_a_time_without_a_zone_is_refused_wherever_it_is_given(server, typed):
    team = server.team(server.create(brief_competition()))
    for answer in (
        server.admin.post("/competitions", json=brief_competition(test={"closes": typed})),
        amend(server, team.slug, test={"closes": typed}),
        to_team(team, "extension", closes=typed),
    ):
        assert answer.status_code == 422 and "zone" in answer.json()["message"]


def test_a_stage_admits_runs_only_between_its_times(server, clock):
    clock.set("2031-03-01T00:00:00Z")
    times = {"lanes": 6, "opens": NOON, "closes": NEXT_DAY}
    team = server.team(server.create(brief_competition(validation=times)))
    assert "2031-03-01 12:00:00 UTC" in refused(team.ask(), 409, "stage_not_open")["message"]
    clock.set(NOON)
    play(team)
    clock.set(NEXT_DAY)
    refused(team.ask(), 409, "stage_closed")
    play(team, "test")


def test_a_run_under_way_gets_its_grace_and_the_board_waits_for_it(server, clock, slug):
    late, unbegun = server.team(slug, "late"), server.team(slug, "unbegun")
    run, waiting = late.open("test"), unbegun.open("test")
    first = run.step(0)
    clock.set("2031-03-01T12:05:00Z")
    assert waiting.post(0).status_code == 409
    assert view(server, slug)["sealed"] and names_on(server, slug, "test") == []
    refused(reveal(server, slug), 409, "sealed")
    run.play(coast, first)
    wait_until(lambda: not view(server, slug)["sealed"])
    assert names_on(server, slug, "test") == ["late"]
    assert unbegun.quota("test")["used"] == 0


def test_a_run_that_outlasts_its_grace_fails_and_the_board_is_unsealed(server, clock, slug):
    run = server.team(slug).open("test")
    run.step(0)
    clock.set("2031-03-01T12:10:00Z")
    wait_until(lambda: not view(server, slug)["sealed"])
    assert refused(run.post(1, 0), 409, "run_ended")["reason"] == "closed"
    assert server.board(slug, "test")["entries"][0]["failed"] == 8


def test_an_extension_is_one_teams_and_keeps_the_board_sealed_until_it_is_used(server, clock, slug):
    ill, other = server.team(slug, "ill"), server.team(slug)
    assert ok(to_team(ill, "extension", closes=NEXT_DAY))["extensions"] == {"test": NEXT_DAY}
    clock.set("2031-03-02T00:00:00Z")
    server.close_competition(slug)
    refused(other.ask("test"), 409, "stage_closed")
    refused(ill.ask("validation"), 409, "stage_closed")
    assert view(server, slug)["sealed"]
    play(ill, "test")
    assert names_on(server, slug, "test") == ["ill"]


def test_an_extension_can_be_withdrawn_and_must_extend_something(server, clock, slug):
    team = server.team(slug)
    refused(to_team(team, "extension", closes="2031-03-01T11:59:00Z"), 422, "invalid_input")
    ok(to_team(team, "extension", closes=NEXT_DAY))
    clock.set("2031-03-02T00:00:00Z")
    cli("teams", "extend", slug, team.name, "--closes", "none", env=server.env())
    refused(team.ask("test"), 409, "stage_closed")
    assert not view(server, slug)["sealed"]


def test_moving_the_deadline_later_reopens_the_stage_and_seals_the_board(server, clock, slug):
    play(server.team(slug, "early"), "test")
    clock.set("2031-03-01T13:00:00Z")
    assert names_on(server, slug, "test") == ["early"]
    ok(amend(server, slug, test={"closes": NEXT_DAY}))
    play(server.team(slug), "test")
    assert names_on(server, slug, "test") == []


def test_closing_by_hand_stands_until_the_test_stage_is_given_a_new_close(server, slug):
    team = server.team(slug)
    server.close_competition(slug)
    ok(amend(server, slug, title="Typo mended", validation={"closes": NEXT_DAY}))
    refused(team.ask("validation"), 409, "stage_closed")
    ok(amend(server, slug, test={"closes": NEXT_DAY}))
    play(team, "test")


def test_nothing_lets_a_scored_run_start_after_the_reveal(server, clock, slug):
    ok(amend(server, slug, validation={"closes": NEXT_DAY}, practice={"closes": NEXT_DAY}))
    played, banned, busy = (server.team(slug) for _ in range(3))
    run = play(played, "test")
    ok(to_team(banned, "extension", closes=NEXT_DAY)), ok(to_team(banned, "disqualify"))
    under_way = busy.open("validation")
    under_way.step(0)
    refused(server.visitor.get(f"/competitions/{slug}/reveal"), 409, "not_revealed")
    clock.set("2031-03-01T12:01:00Z")

    assert ok(reveal(server, slug))["secret"] == server.secret(slug)

    refused(under_way.post(1, 0), 409, "run_ended")
    refused(refund(server, run), 409, "revealed")
    refused(to_team(busy, "extension", closes=NEXT_DAY), 409, "revealed")
    refused(amend(server, slug, test={"closes": NEXT_DAY}), 409, "revealed")
    refused(to_team(banned, "restore"), 409, "revealed")
    ok(amend(server, slug, title="Final"))
    clock.set("2031-03-01T11:00:00Z")  # even a clock that is set back
    for team in played, busy:
        for stage in "validation", "test":
            refused(team.ask(stage), 409, "stage_closed")
    assert names_on(server, slug, "test") == [played.name]
    assert (
        "force"
        in ok(server.visitor.get(f"/competitions/{slug}/reveal"))["file"]["tasks"][0]["theta"]
    )
    play(busy, "practice")
