"""Pages, replies and commands use the same words for a state, and the words are true."""

import re
from contextlib import closing

import numpy as np
import pytest
from typer.testing import CliRunner

from blindtrial._cli import app
from tests.support.boards import enter
from tests.support.jobs import ByHand, jobs, small
from tests.support.organizing import to_team
from tests.support.pages import Browser, text_of
from tests.support.server import car_competition, ok, wait_until

CLOSING = {"closes": "2999-03-01T12:00Z", "grace_minutes": 30}


def tags(page):
    return re.findall(r'<span class="tag (\w+)">([^<]+)', page)


def words(page):
    return [text for _, text in tags(page)]


def printed(server, *arguments, token=None):
    return CliRunner().invoke(app, arguments, env=server.env(token), catch_exceptions=False).output


@pytest.mark.parametrize(
    ("day", "competition", "stages"),
    [
        (1, "not open yet", ["not open yet"] * 3),
        (2, "open for practice", ["open", "not open yet", "not open yet"]),
        (3, "open", ["closed", "open", "not open yet"]),
        (4, "between stages", ["closed", "closed", "not open yet"]),
        (5, "open", ["closed", "closed", "open"]),
        (6, "closed", ["closed"] * 3),
    ],
)
def test_a_competition_and_its_stages_follow_the_clock(
    server, browse, clock, day, competition, stages
):
    file = car_competition()
    for stage, opens in (("practice", 2), ("validation", 3), ("test", 5)):
        file[stage] |= {
            "opens": f"2999-01-0{opens}T00:00Z",
            "closes": f"2999-01-0{opens + 1}T00:00Z",
        }
    slug, visitor = server.create(file), browse()
    clock.set(f"2999-01-0{day}T12:00Z")
    page = visitor.page(f"/competitions/{slug}", stage="validation")
    assert words(page) == [competition, *stages] and words(visitor.page("/"))[0] == competition
    listed = text_of(page.partition('id="stages"')[2])
    assert listed.count("Closed 2999") == stages.count("closed")
    assert listed.count("Opens 2999") == stages.count("not open yet")
    said = printed(server, "amend", slug, "--title", "Another")
    assert re.findall(r"^  \w+: ([\w ]+);", said, re.M) == stages


def test_only_a_test_board_that_waits_for_nothing_is_final(idle_server):
    slug = idle_server.create(small())
    with idle_server.session() as session:
        for stage in ("validation", "test"):
            enter(session, slug, stage, {"a": [1, 2]})
    idle_server.close_competition(slug)
    with closing(Browser(idle_server)) as visitor:

        def board(stage):
            return words(visitor.page(f"/competitions/{slug}", stage=stage))[:2]

        assert board("test") == ["closed", "final"]
        assert board("validation") == ["closed", "unofficial"]
        baselines = {"baselines": [{"name": "chance", "agent": "random"}]}
        ok(idle_server.admin.patch(f"/competitions/{slug}", json=baselines))
        assert board("test") == ["closed", "not final"]
        ByHand(idle_server).drain()
        assert board("test") == ["closed", "final"]


def test_only_organizers_see_who_holds_a_sealed_board_and_until_when(server, browse, clock):
    slug = server.create(car_competition(test=CLOSING | {"lanes": 8}))
    clock.set("2999-03-01T11:59Z")
    slow, late = server.team(slug, "slowpoke"), server.team(slug, "latecomer")
    slow.open("test").step(0)
    ok(to_team(late, "extension", closes="2999-03-02T12:00Z"))
    with server.session() as session:
        enter(session, slug, "test", {"done": [-4321] * 8})
    clock.set("2999-03-01T12:01Z")
    holds = (
        "latecomer : it has an extension, until 2999-03-02 12:00 UTC . "
        "slowpoke : its run has not ended, until 2999-03-01 12:30 UTC ."
    )
    for token in (server.admin_token, slow.token, None):
        text = text_of(browse(token).page(f"/competitions/{slug}", stage="test"))
        assert "waits for 1 test run to end and 1 team with an extension" in text
        assert (holds in text) == ("latecomer" in text) == (token == server.admin_token)
        assert "4,321" not in text
    assert ok(slow.http.get(f"/competitions/{slug}"))["holds"] == []
    assert "slowpoke: its run has not ended, until 2999-03-01" in printed(server, "close", slug)


def test_a_run_with_failed_lanes_is_not_called_finished(server, browse):
    team = server.team(slug := server.create(), "fragile")
    with server.session() as session:
        scores = {"fragile": [np.nan] * 4 + [-7, -7], "clean": [-9] * 6}
        runs = enter(session, slug, "validation", scores)
        runs["fragile"].tasks[0].failures = dict.fromkeys("0123", "error")
        fragile, clean = (run.id for run in runs.values())
    organizer = browse(server.admin_token)
    assert ("good", "finished") in tags(organizer.page(f"/runs/{clean}"))
    for path in (f"/runs/{fragile}", f"/competitions/{slug}/team"):
        shown = tags(browse(team.token).page(path))
        assert ("warn", "4 of 6 lanes failed") in shown and ("good", "finished") not in shown
    assert not re.search("Mean[a-z ]* −7", text_of(organizer.page(f"/runs/{fragile}")))
    assert "4 of 6 lanes failed" in printed(server, "runs", slug, token=team.token)


@pytest.mark.usefixtures("hosting")
def test_a_nomination_that_failed_its_rehearsal_says_so(idle_server, tmp_path):
    team = idle_server.team(slug := idle_server.create(small()))
    broken = b"class Agent:\n    def __init__(self, task, seed):\n        raise ValueError\n"
    broken += b"    def start(self, seen): ...\n    def step(self, reward, seen): ...\n"
    (tmp_path / "agent.py").write_bytes(broken)
    printed(idle_server, "submit", slug, str(tmp_path / "agent.py"), "--nominate", token=team.token)

    def listed():
        return printed(idle_server, "submissions", slug, token=team.token)

    assert "at the close: nominated (it has never finished a run)" in listed()
    idle_server.close_competition(slug)
    wait_until(lambda: jobs(idle_server, slug, "queue"))
    assert "at the close: queued" in listed()
    ByHand(idle_server).drain()
    assert "at the close: failed its rehearsal (not charged)" in listed()
    with closing(Browser(idle_server, team.token)) as browser:
        shown = words(browser.page(f"/competitions/{slug}/team"))
    assert "failed its rehearsal" in shown and "played" not in shown


def test_a_shared_first_place_is_named_as_shared(server, browse):
    slug, visitor = server.create(car_competition(test={"lanes": 12})), browse()
    with server.session() as session:
        enter(session, slug, "test", {"a": [1, 2] * 6, "b": [2, 1] * 6, "c": [0] * 12})
    server.close_competition(slug)
    ok(server.admin.post(f"/competitions/{slug}/reveal"))
    root = f"/competitions/{slug}"
    for path in (root, f"{root}/revealed"):
        assert "a and b share first place" in text_of(visitor.page(path))
    assert re.findall("Where (.) fails", text_of(visitor.page(f"{root}/revealed"))) == ["a", "b"]
    assert "1 of 3 Shared with a" in text_of(visitor.page(f"{root}/entry", entry="b"))
    assert "a and b share first place" in printed(server, "board", slug)
