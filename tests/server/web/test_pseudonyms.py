"""Under `pseudonyms`, whatever a visitor or a rival can fetch is searched for the real names."""

import io
import re
import zipfile
from contextlib import closing
from urllib.parse import unquote_plus

import pytest

from tests.support.boards import crowd, enter
from tests.support.courses import Course, add_staff
from tests.support.organizing import amend, cli_json, csv_rows, play, play_for, reveal, to_team
from tests.support.pages import Browser
from tests.support.server import ok, refused

# In the order of the roster and of the alphabet. Their pseudonyms come in the opposite one.
WINNER, RIVAL, CHEAT, SECOND_CHEAT = NAMES = 'Aardvarks "é"', "Bobcats", "Coyotes", "Dingoes"
PSEUDONYMS = "Teal Wren 10", "Ruby Newt 20", "Jade Lynx 30", "Amber Ibex 40"
WORDS = re.compile("aardvarks|bobcats|coyotes|dingoes|student-|@example", re.IGNORECASE)


@pytest.fixture
def course(server, monkeypatch):
    drawn = iter(PSEUDONYMS)
    monkeypatch.setattr("blindtrial_server.contest.teams.new_pseudonym", lambda _: next(drawn))
    students = [
        {"student_id": f"student-{i}", "team": name, "email": f"{i}@example.edu"}
        for i, name in enumerate(NAMES)
    ]
    lanes = {"validation": {"lanes": 2}, "test": {"lanes": 2}}
    return Course(server, students, pseudonyms=True, **lanes)


def text_in(response):
    if not response.content.startswith(b"PK"):
        return f"{response.headers.raw} {unquote_plus(response.text)}"
    with zipfile.ZipFile(io.BytesIO(response.content)) as archive:
        return " ".join(f"{name} {archive.read(name)}" for name in archive.namelist())


def words_seen(course, token, run):
    """The real names in every route that reads, and in every page that links lead to."""
    host, slug = course.host, course.slug
    values = {"slug": slug, "id": run.id, "task": "car", "name": course.series}
    values |= {"table": "standings", "stage": "test"}
    http, paths = host.http(token), ok(host.visitor.get(f"{host.url}/openapi.json"))["paths"]
    replies = [
        http.get(host.url + re.sub(r"{(\w+)}", lambda x: values.get(x[1], "1"), path), params=query)
        for path, methods in paths.items()
        if "get" in methods
        for query in [{"stage": "validation", "team": "Aard"}, {"stage": "test"}][
            : 2 if "{slug}/" in path else 1
        ]
    ]
    with closing(Browser(host, token)) as browser:
        replies += browser.crawl(f"/competitions/{slug}").values()
        guesses = "/", f"/series/{course.series}", f"/competitions/{slug}/entry?entry=Aard"
        replies += map(browser.get, guesses)
    assert max(reply.status_code for reply in replies) < 500
    text = " ".join(map(text_in, replies))
    assert PSEUDONYMS[0] in text
    return {word.lower() for word in WORDS.findall(text)}


def test_no_page_route_export_or_bundle_names_another_team(server, course, tmp_path):
    slug, winner = course.slug, course.player("student-0")
    for holder in NAMES:
        play(course.player(holder))
    run, _ = play(winner, "test"), play(course.player(RIVAL), "test")
    for name in (CHEAT, SECOND_CHEAT):
        ok(to_team(course.player(name), "disqualify"))
    ok(to_team(course.player(RIVAL), "extension", stage="practice", closes="2999-01-01T00:00Z"))
    server.close_competition(slug)
    ok(reveal(server, slug))
    # Staff look first, so that their view is the one that a cache would keep.
    with closing(Browser(server, add_staff(server, [course.series], "assistant"))) as assistant:
        for stage in ("validation", "test"):
            assert "Aardvarks" in assistant.page(f"/competitions/{slug}", stage=stage)
            assert "Aardvarks" in assistant.page(
                f"/competitions/{slug}/entry", stage=stage, entry=WINNER
            )
    assert words_seen(course, course.tokens[RIVAL], run) == {"bobcats"}
    assert words_seen(course, None, run) == set()
    outsider = server.http(add_staff(server, ["another"]))
    assert not WORDS.search(outsider.get(f"/competitions/{slug}/leaderboard").text)

    site, bundle = (
        server.admin.get(f"/competitions/{slug}/exports/{name}.zip") for name in ("site", "bundle")
    )
    for export in (site, bundle):
        assert PSEUDONYMS[0] in text_in(export) and not WORDS.search(text_in(export))
    manifest = zipfile.ZipFile(io.BytesIO(bundle.content)).read("bundle.json").decode()
    in_order = re.findall("|".join(PSEUDONYMS), manifest)
    assert in_order == ["Amber Ibex 40", "Jade Lynx 30", "Ruby Newt 20", "Teal Wren 10"]
    # The two tie in every lane, so only their names can order them.
    for route, key in (("leaderboard", "entries"), ("scores", "items"), ("curves", "items")):
        listed = ok(server.visitor.get(f"/competitions/{slug}/{route}", params={"stage": "test"}))
        assert [own["name"] for own in listed[key]] == ["Ruby Newt 20", "Teal Wren 10"]

    (tmp_path / "bundle.zip").write_bytes(bundle.content)
    (tmp_path / "receipt.json").write_text(winner.http.get(f"/runs/{run.id}/receipt").text)
    report = cli_json("verify", tmp_path / "bundle.zip", "--receipt", tmp_path / "receipt.json")
    assert report["verdict"] == "verified" and "matches its entry" in str(report)


def test_staff_and_the_team_itself_see_real_names_with_the_same_numbers(server, course):
    play_for(course.player(WINNER), "test", 5)
    play_for(course.player(RIVAL), "test", 1)
    server.close_competition(course.slug)
    root, winner = f"/competitions/{course.slug}", course.player("student-0").http

    def board(http):
        return ok(http.get(f"{root}/leaderboard"))

    for http, names in (
        (server.admin, [WINNER, RIVAL]),
        (winner, [WINNER, PSEUDONYMS[1]]),
        (server.visitor, list(PSEUDONYMS[:2])),
    ):
        shown = [(own["name"], own["place"], own["mean"]) for own in board(http)["entries"]]
        assert shown == [(names[0], 1, 5), (names[1], 2, 1)]
        assert names[0] in board(http)["summary"]
    assert ok(winner.get(root))["pseudonym"] == PSEUDONYMS[0]
    grades = csv_rows(server.admin.get(f"{root}/exports/gradebook.csv").content)
    assert [(row["team"], row["place"]) for row in grades[:2]] == [(WINNER, "1"), (RIVAL, "2")]
    before = board(server.visitor)
    assert ok(course.post(f"teams/{RIVAL}/rename", name="Bison"))["kept_in"] == []
    assert board(server.visitor) == before
    refused(course.post("teams", name=PSEUDONYMS[0].lower()), 409, "name_taken")
    refused(amend(server, course.slug, pseudonyms=False), 409, "scores_exist")


def test_a_large_board_that_lags_does_not_keep_its_real_names(server):
    course = Course(server, validation={"lanes": 2})
    with server.session() as session:
        enter(session, course.slug, "validation", crowd(100, 2))
    assert "team 1" in str(server.board(course.slug, "validation")["entries"])
    ok(amend(server, course.slug, pseudonyms=True))
    names = {own["name"] for own in server.board(course.slug, "validation")["entries"]}
    assert len(names) == 100 and not any(name.startswith("team") for name in names)
