"""Competitions that share a class, and what happens as its people and teams change."""

import re
from contextlib import closing

import numpy as np
import pytest
from sqlalchemy import select

from blindtrial_eval.protocol.frames import Request, encode_request
from blindtrial_server.store.tables import Row
from tests.support.courses import CLASS, Course, add_staff
from tests.support.frames import exchange_after_release, open_stream
from tests.support.jobs import submit
from tests.support.organizing import (
    amend,
    audit,
    brief_competition,
    cli,
    cli_json,
    csv_rows,
    names_on,
    play,
    reveal,
    to_team,
)
from tests.support.pages import Browser, text_of
from tests.support.server import ok, refused

TEAMS = {"Owls": ["s101", "s102"], "Bats": ["s103"]}


@pytest.fixture
def course(server):
    return Course(server)


def team_of(player):
    return ok(player.http.get(f"/competitions/{player.slug}"))["team"]


def gradebook(server, slug, stage="test"):
    path = f"/competitions/{slug}/exports/gradebook.csv"
    rows = csv_rows(server.admin.get(path, params={"stage": stage}).content)
    return {row["student_id"]: row["team"] for row in rows}


def test_a_class_is_enrolled_once_for_earlier_and_later_assignments(server, course):
    later, other = course.assign(), Course(server)
    assert course.teams(later) == TEAMS
    cats = server.team(later, "Cats")
    cats.slug = course.slug
    assert team_of(cats) == "Cats"
    for holder in ("Owls", "s101"):
        assert team_of(course.player(holder, later)) == "Owls"
        refused(course.player(holder, other.slug).ask(), 403, "forbidden")
    clash = brief_competition(series=course.series, baselines=[{"name": "owls", "agent": "random"}])
    assert "a team is named" in server.admin.post("/competitions", json=clash).text


def test_quotas_extensions_nominations_and_disqualification_stay_with_each(idle_server, hosting):
    course = Course(idle_server, test={"lanes": 2, "closes": "2999-01-01T00:00Z"})
    first, second = course.player("Owls"), course.player("Owls", course.assign())
    play(first)
    submit(first, stage="practice", nominate=True)
    ok(to_team(first, "extension", closes="2999-02-01T00:00Z"))
    ok(to_team(course.player("Bats"), "disqualify"))
    assert (first.quota()["used"], second.quota()["used"]) == (1, 0)

    def standings(holder):
        shown = ok(course.player(holder).http.get(f"/series/{course.series.upper()}"))
        return [(own["standing"]["words"], own["extended"]) for own in shown["competitions"]]

    assert standings("s101") == [("nominated", True), ("no entry yet", False)]
    assert standings("s103") == [("disqualified", False), ("no entry yet", False)]
    printed = cli("series", course.series, env=idle_server.env(course.tokens["s101"])).stdout
    assert "2999-02-01" in printed and second.slug in printed


def test_runs_say_who_started_them(idle_server, hosting):
    by_address = {"student_id": "bo@example.edu", "team": "Owls"}
    course = Course(idle_server, [*CLASS, by_address])
    for holder in ("s101", "Owls", "bo@example.edu"):
        course.player(holder).open("practice")
    submit(course.player("s102"))
    runs = cli_json("runs", course.slug, env=idle_server.env(course.tokens["s101"]))
    assert [run["started_by"] for run in runs] == ["s102", "person 4", None, "s101"]
    assert "s102" in cli("runs", course.slug, env=idle_server.env()).stdout


@pytest.mark.parametrize(
    ("command", "stage", "code"),
    [
        (("move", "Bats"), "practice", "run_not_found"),
        (("move", "Bats"), "test", "run_not_found"),
        (("remove",), "practice", "token_unknown"),
        (("reset",), "test", "token_unknown"),
        (("erase",), "practice", "token_unknown"),
    ],
)
def test_access_ends_at_once_and_the_team_plays_on(server, course, stage, command, code):
    ada = course.player("s101", course.assign())
    run = ada.open(stage)
    actions = np.ones(run.lanes, "<i4")
    with (
        closing(Browser(server, ada.token)) as browser,
        open_stream(server, run, ada.token) as ws,
    ):
        for request in Request(0), Request(1, actions):
            ws.send(encode_request(request))
            assert isinstance(ws.recv(60), bytes)
        cli("people", command[0], course.slug, "S101", *command[1:], env=server.env())
        frame = encode_request(Request(2, actions))
        assert exchange_after_release(ws, frame, server, run, ada.token)["code"] == code
        assert browser.get(f"/runs/{run.id}").status_code in (303, 404)
        with closing(Browser(server, course.tokens["s102"])) as mate:
            mate.page(f"/runs/{run.id}")
    run.http = course.player("s102").http
    assert run.step(2, 0)["seq"] == 2


def test_a_team_mate_joins_a_run_without_losing_its_unsaved_steps(server):
    course = Course(server, task={"max_episode_steps": 9})
    run = course.player("s101").open("practice")
    run.step(0)
    for seq, holder in enumerate(["s101", "s102", "Owls", "s101"], 1):
        run.http = course.player(holder).http
        assert run.step(seq, 0)["seq"] == seq
    run.http = course.player("s103").http
    refused(run.post(5, 0), 404, "run_not_found")


def test_a_teams_reset_ends_its_peoples_tokens_too(server, course):
    new = cli_json("teams", "reset", course.slug, "Owls", env=server.env())
    for holder in ("Owls", "s101", "s102"):
        refused(course.player(holder).ask(), 401, "token_unknown")
    course.tokens |= {person["student_id"]: person["token"] for person in new["people"]}
    assert [team_of(course.player(own)) for own in ("s102", "s103")] == ["Owls", "Bats"]


def test_a_closed_assignment_keeps_the_teams_that_did_the_work(server, course):
    second = course.assign()
    server.close_competition(course.slug)
    course.enrol([{"student_id": "s101", "team": "Bats"}, {"student_id": "s104", "team": "Bats"}])
    ok(course.post("people/s102/remove"))
    assert gradebook(server, course.slug) == {"s101": "Owls", "s102": "Owls", "s103": "Bats"}
    now = {"Owls": [], "Bats": ["s101", "s103", "s104"]}
    assert course.teams(second) == course.teams(course.assign()) == now
    cli("people", "move", second, "s104", "Bats", "--also", course.slug, env=server.env())
    assert gradebook(server, course.slug)["s104"] == "Bats"
    refused(course.post("people/s104/move", team="Bats", also=["no"]), 404, "competition_not_found")
    course.tokens["s102"] = ok(course.post("people/s102/move", team="Owls"))["token"]
    assert team_of(course.player("s102")) == "Owls"


def test_two_exports_of_one_class_are_merged_and_loners_can_play_solo(server, tmp_path):
    slug, tokens = server.create(brief_competition()), tmp_path / "tokens.csv"

    def enrol(text, *flags):
        (roster := tmp_path / "roster.csv").write_text(text)
        return cli_json("teams", "import", slug, roster, "--out", tokens, *flags, env=server.env())

    roster = (
        "Student Name,Student ID,Student SIS ID,Email,Section Name\n"
        "Ada Lovelace,71,,ada@example.edu,A\nAlan Turing,72,,alan@example.edu,A\n"
    )
    assert enrol(roster)["without_team"] == ["71", "72"]
    groups = "name,canvas_user_id,login_id,sections,group_name,canvas_group_id\n"
    assert enrol(f'{groups}"Lovelace, Ada",71,ada,A,Owls,5\n')["new_students"] == 0
    assert enrol(roster, "--solo")["new_teams"] == 1
    ada, alan = csv_rows(tokens.read_bytes())
    assert (ada["student_id"], ada["team"], ada["email"]) == ("71", "Owls", "ada@example.edu")
    assert not any(own in alan["team"] for own in ("Alan", "Turing"))
    assert "alan@example.edu" in cli("people", "list", slug, env=server.env()).stdout


def test_renaming_removing_and_erasing_change_no_final_board_or_bundle(idle_server, tmp_path):
    host, course = idle_server, Course(idle_server)
    second, env = course.assign(), idle_server.env()
    for holder in ("s101", "s103"):
        run = play(course.player(holder), "test")
    receipt = tmp_path / "receipt.json"
    receipt.write_text(course.player("s103").http.get(f"/runs/{run.id}/receipt").text)
    play(course.player("s103", second))
    renamed = cli_json("teams", "rename", second, "Bats", "Moths", env=env)
    assert renamed == {"name": "Moths", "kept_in": [course.slug]}
    assert names_on(host, second, "validation") == ["Moths"]
    refused(course.post("teams/Owls/rename", name="bats"), 409, "name_taken")
    ok(course.post("teams/Moths/rename", name="Flies"))
    assert (
        course.enrol([CLASS[2] | {"team": "Moths"}])["moved"] == course.enrol(CLASS)["moved"] == []
    )
    ok(course.post("teams/Flies/rename", name="Moths"))

    reason = "ADA LOVELACE (s101, ada@example.edu) asked; s1010 did not"
    spent = play(course.player("s101", second))
    ok(host.admin.post(f"/runs/{spent.id}/refund", json={"reason": reason}))
    course.enrol([{"student_id": "s101", "team": "Moths"}])
    host.close_competition(course.slug)
    ok(reveal(host, course.slug))

    def published():
        bundle = host.admin.get(f"/competitions/{course.slug}/exports/bundle.zip")
        with host.session() as session:  # so that neither is taken from a cache next time
            session.execute(Row.metadata.tables["competitions"].update().values(revision=99))
        return host.board(course.slug, "test"), bundle.content

    before = published()
    cli("people", "erase", second, "s101", env=env)
    cli("teams", "rename", second, "Owls", "Larks", env=env)
    assert cli_json("teams", "remove", second, "Moths", env=env)["kept_in"] == sorted(
        [course.slug, second]
    )
    assert published() == before
    (tmp_path / "bundle.zip").write_bytes(before[1])
    assert (
        cli_json("verify", tmp_path / "bundle.zip", "--receipt", receipt)["verdict"] == "verified"
    )

    with host.session() as session:
        tables = Row.metadata.tables.values()
        stored = str([session.execute(select(table)).all() for table in tables]).lower()
    assert "grace@example.edu" in stored and "s1010 did not" in stored
    assert not [own for own in ("lovelace", "ada@", "s101'", "s101,") if own in stored]
    assert audit(host, second)[-3]["action"] == "erase_person"


def test_a_removed_team_holds_no_seal_gets_no_new_assignment_and_can_come_back(server, course):
    owls, unplayed = course.player("s101"), course.assign()
    play(owls)
    owls.open("test").step(0)
    server.close_competition(course.slug)
    ok(server.admin.delete(f"/competitions/{unplayed}/teams/Owls"))
    for holder in ("Owls", "s101"):
        refused(course.player(holder).ask(), 401, "token_unknown")
    assert not server.board(course.slug, "test")["sealed"]
    assert (names_on(server, course.slug, "test"), names_on(server, course.slug, "validation")) == (
        [],
        ["Owls"],
    )
    later = course.assign()
    assert list(course.teams(unplayed)) == list(course.teams(later)) == ["Bats"]
    code = ok(server.admin.post(f"/competitions/{later}/invites"))["code"]
    joining = server.visitor.post(
        f"/competitions/{later}/join", json={"name": "Owls", "code": code}
    )
    refused(joining, 409, "name_taken")
    back = server.team(later, "Owls")
    assert ok(back.http.get(f"/competitions/{course.slug}/runs"))["total"] == 2
    ok(server.admin.delete(f"/competitions/{later}/teams/Bats"))
    ok(server.visitor.post(f"/competitions/{later}/join", json={"name": "Bats", "code": code}))


def test_a_competition_begins_a_series_with_its_class_and_moves_only_while_unplayed(server, course):
    slug = server.create(brief_competition())
    play(cats := server.team(slug, "Cats"))
    refused(amend(server, slug, series=course.series), 409, "series_fixed")
    ok(amend(server, slug, series=f"of-{slug}"))
    cats.slug = moving = server.create(brief_competition(series=f"OF-{slug}"))
    assert team_of(cats) == "Cats"
    ok(amend(server, moving, series=course.series))
    assert (team_of(cats), course.teams(moving)) == (None, TEAMS)
    ok(amend(server, moving, series=None))
    assert course.teams(moving) == {}
    server.team(moving)
    refused(amend(server, moving, series=course.series), 409, "series_fixed")


def test_a_limited_organizer_creates_and_moves_competitions_only_within_their_series(
    server, course
):
    own, other = [course.series, f"{course.series}-b"], Course(server)
    limited = server.http(add_staff(server, own))
    slug = ok(limited.post("/competitions", json=brief_competition(series=own[0])))["slug"]
    for series in (other.series, None, 7):
        file = brief_competition(series=series)
        refused(limited.post("/competitions", json=file), 403, "forbidden")
        refused(limited.patch(f"/competitions/{slug}", json={"series": series}), 403, "forbidden")
        refused(limited.put(f"/competitions/{slug}", json=file | {"slug": slug}), 403, "forbidden")
    taking = limited.patch(f"/competitions/{other.assign()}", json={"series": own[0]})
    refused(taking, 403, "forbidden")
    assert ok(limited.patch(f"/competitions/{slug}", json={"series": own[1]}))["series"] == own[1]


def test_a_teams_pages_list_every_assignment(server, course):
    second = course.assign(title="Second task", test={"closes": "2999-03-04T12:00Z"})
    play(course.player("s101"), "test")
    with Browser(server) as browser:
        home = browser.post("/sign-in", data={"token": course.tokens["s102"]}).headers["location"]
        assert home == f"/series/{course.series}"
        for path in (home, f"/competitions/{course.slug}/team", f"/competitions/{second}/team"):
            text = text_of(browser.page(path)).lower()
            assert all(own in text for own in ("second task", "2999", "finished", "no entry yet"))


def test_people_and_teams_are_managed_in_a_browser(server, course):
    root = f"/competitions/{course.slug}/organize"
    with closing(Browser(server, server.admin_token)) as browser:

        def do(page, action, target, **typed):
            asking = f"{root}{page}/confirm?action={action}&target={target}"
            return browser.fill(browser.form(asking, f"Yes, {action}"), **typed)

        found = text_of(browser.page(f"{root}/people", search="GRACE"))
        assert "grace@example.edu" in found and "alan@" not in found
        assert "There is no team" in do("/people", "move", "s101", team="Cats").text
        do("/people", "move", "s101", team="bats")
        do("/people", "erase", "s103")
        do("", "rename", "Bats", team="Moths")
        course.tokens["s101"] = re.search(r"bt_\w+", do("/people", "reset", "s101").text)[0]
        do("/people", "remove", "s102")
        assert course.teams() == {"Owls": [], "Moths": ["s101"]}
        do("", "remove", "Owls")
    assert list(course.teams()) == ["Moths"] and team_of(course.player("s101")) == "Moths"
