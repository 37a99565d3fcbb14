"""`Client`'s methods against a real server: together they reach every route."""

import inspect
import json
import re
import tomllib
import zipfile
from datetime import UTC, datetime
from typing import get_args, get_origin, get_type_hints, is_typeddict

import httpx
import numpy as np
import pytest
import tomli_w
from numpy.typing import ArrayLike

import blindtrial
from blindtrial import Client, InputError, RefusedError, UnreachableError
from tests.support.jobs import ByHand, small
from tests.support.organizing import brief_competition, csv_rows
from tests.support.runtimes import lab_competition
from tests.support.shared import ROOT

METHODS = {
    name: method
    for name, method in inspect.getmembers(Client, inspect.isfunction)
    if not name.startswith("_")
}
MANUAL = (ROOT / "docs" / "client.md").read_text()
AGENT = "def coast(observation):\n    print('hello')\n    return 1\n"
# From this start nobody reaches the goal in two steps, so every lane scores -2.
BRIEF = {"episodes": 1, "max_episode_steps": 2, "theta": {"start": "fixed"}}


def hints(name):
    late = {"Result": blindtrial.Result, "ArrayLike": ArrayLike}
    return get_type_hints(METHODS[name], localns=late)


def check_fields(reply, kind):
    """A reply has just the fields that its type names."""
    if get_origin(kind) is list:
        for item in reply:
            check_fields(item, *get_args(kind))
    elif is_typeddict(kind):
        fields = get_type_hints(kind)
        assert reply.keys() == fields.keys(), kind
        for name, field in fields.items():
            check_fields(reply[name], field)


@pytest.fixture
def called(monkeypatch):
    """The names of the methods that have returned, each reply having been held to its type."""
    names = set()

    def watch(name):
        def method(*arguments, **options):
            reply = METHODS[name](*arguments, **options)
            check_fields(reply, hints(name)["return"])
            names.add(name)
            return reply

        return method

    for name in METHODS:
        monkeypatch.setattr(Client, name, watch(name))
    return names


@pytest.fixture
def answered(monkeypatch):
    """The requests that have succeeded, such as `GET /api/v1/health`."""
    requests, send = set(), httpx.Client.send

    def record(self, request, **options):
        if (response := send(self, request, **options)).is_success:
            requests.add(f"{request.method} {request.url.path}")
        return response

    monkeypatch.setattr(httpx.Client, "send", record)
    return requests


@pytest.fixture
def admin(server):
    with Client(server.url, server.admin_token) as client:
        yield client


def set_up(admin):
    """Return a new competition's slug, and its team's token."""
    assert admin.health() == {"status": "ok"} and "blindtrial_" in admin.metrics()
    assert admin.add_organizer("Ada")["token"]
    assert "Ada" in [own["name"] for own in admin.organizers()]
    assert admin.remove_organizer("Ada")["name"] == "Ada"

    file = small(BRIEF, lanes=1, series="term", baselines=[{"name": "dice", "agent": "random"}])
    slug = admin.create(file)["slug"]
    assert [own["slug"] for own in admin.competitions()] == [slug]
    assert admin.amend_from_file(slug, file | {"title": "Cars"})["changed"] == ["title"]
    closes = datetime(2900, 1, 1, tzinfo=UTC)
    assert admin.amend(slug, {"test": {"closes": closes}})["stages"]["test"]["closes"]

    admin.import_roster(slug, [{"student_id": "007", "team": "Owls"}])
    admin.import_roster(slug, [{"student_id": "008", "team": "Cats"}])
    assert admin.rename_team(slug, "Cats", "Lions")["kept_in"] == []
    assert admin.move_person(slug, "007", "Lions")["teams"] == {slug: "Lions"}
    assert admin.reset_person_token(slug, "007")["token"]
    assert admin.remove_person(slug, "007")["team"] is None
    admin.erase_person(slug, "008")
    assert [person["student_id"] for person in admin.people(slug)] == ["007"]
    assert admin.remove_team(slug, "Lions")["name"] == "Lions"
    assert [own["slug"] for own in admin.series("term")["competitions"]] == [slug]
    admin.add_team(slug, "a/b")
    assert admin.extend(slug, "a/b", closes.replace(year=2901))["extensions"]
    assert not admin.extend(slug, "a/b", None)["extensions"]
    assert admin.disqualify(slug, "a/b", reason="Late")["disqualified"]
    assert not admin.restore(slug, "a/b")["disqualified"]
    invite = admin.invite(slug, max_teams=2)
    assert admin.join(slug, " Bats ", invite["code"])["name"] == "Bats"
    assert admin.revoke_invite(slug, invite["id"]) == admin.invites(slug)[0]
    assert {team["name"] for team in admin.teams(slug)} == {"Owls", "a/b", "Bats"}
    assert [entry["action"] for entry in admin.audit(slug, limit=1)] == ["revoke_invite"]
    return slug, admin.reset_token(slug, "Owls")["token"]


def play_remotely(admin, team, slug, folder):
    fetched = team.fetch(slug, folder)
    assert tomllib.loads((folder / f"{slug}.toml").read_text()) == fetched["file"]
    assert team.competition(slug)["team"] == "Owls"

    run = team.start_run(slug, lanes=2)
    team.step(run["id"], "car", 0)
    assert team.step(run["id"], "car", 1, np.ones(2, int), forfeits=[1])["done"] == [False, True]
    assert team.abandon(run["id"])["reason"] == "abandoned"

    result = team.run(slug, "random", stage="validation")
    assert team.result(result.run_id).scores["car"].tolist() == [-2]
    assert team.run_status(result.run_id)["scores"] == {"car": [-2]}
    assert [own["id"] for own in team.runs(slug, stage="validation")] == [result.run_id]
    assert not admin.refund(result.run_id, reason="A test")["charged"]


def play_hosted(admin, team, slug, folder, worker):
    (folder / "agent.py").write_text(AGENT)
    nominated = team.submit(slug, folder / "agent.py", nominate=True)
    assert nominated["run"] is None
    team.withdraw_nomination(slug)
    assert team.submissions(slug)[0]["nomination"] is None
    assert team.nominate(slug, nominated["id"])["nomination"]
    with zipfile.ZipFile(team.download_submission(slug, nominated["id"], folder)) as upload:
        assert upload.read("agent.py").decode() == AGENT

    for fault in admin.faults(slug):  # the baseline, which no worker has played
        assert admin.rule_on_fault(fault["run"], "void")["ruling"] == "void"
    team.submit(slug, folder / "agent.py")
    for job in admin.jobs(slug):
        assert admin.cancel_job(job["id"])["ended_at"]

    run_id = team.submit(slug, folder / "agent.py", stage="test")["run"]["id"]
    assert team.queue(run_id)["status"] == "queued" and admin.workers() == []
    worker.drain()
    assert team.wait(run_id)["status"] == "finished"
    assert team.output(run_id)["sealed"] and "hello" in admin.output(run_id)["items"][-1]["text"]
    saved = team.save_receipt(slug, folder / "receipt.json")
    assert json.loads((folder / "receipt.json").read_text()) == team.receipt(saved["run"])

    assert not admin.rerun(slug, "test", wait=False)["ended"]
    admin.discard_rerun(slug, "test")
    admin.rerun(slug, "test", wait=False)
    worker.drain()
    assert admin.rerun(slug, "test") == admin.rerun_status(slug, "test")
    assert [run["job"]["team"] for run in admin.accept_rerun(slug, "test")["runs"]] == ["dice"]


def publish(admin, team, slug, folder):
    admin.close_competition(slug)
    assert [entry["name"] for entry in team.leaderboard(slug)["entries"]] == ["Owls"]
    assert [pair["a"] for pair in team.pairs(slug, entry="dice")] == ["Owls"]
    assert [entry["scores"] for entry in team.scores(slug, "test")] == [{"car": [-2]}] * 2
    assert {entry["name"] for entry in team.curves(slug, "test")} == {"Owls", "dice"}
    admin.amend(slug, {"grading": {"targets": [{"points": 5, "reach": -2}]}})
    assert [grade["points"] for grade in team.grades(slug)] == [5]
    assert admin.reveal(slug) == team.revelation(slug)
    assert admin.export(slug, folder / "grades", bundle=True)["stage"] == "test"
    assert zipfile.is_zipfile(folder / "grades" / "bundle.zip")
    admin.export_site(slug, folder / "site")
    assert "Owls" in (folder / "site" / "index.html").read_text()


def bring_files(admin, folder):
    file, slug = lab_competition(folder / "lab", methodology="open")
    admin.create(file)
    assert str(folder / "lab.py") in admin.fetch(slug, folder)["files"]


def test_every_route_has_a_method(hosting, idle_server, called, answered, tmp_path):
    """For a new route, give `Client` a method and call it in one of the steps above."""
    with Client(idle_server.url, idle_server.admin_token) as admin:
        slug, token = set_up(admin)
        with Client(admin.url, token) as team:
            play_remotely(admin, team, slug, tmp_path)
            play_hosted(admin, team, slug, tmp_path, ByHand(idle_server))
            publish(admin, team, slug, tmp_path)
        bring_files(admin, tmp_path)
    assert called == METHODS.keys()

    paths = idle_server.visitor.get(f"{idle_server.url}/openapi.json").json()["paths"]
    routes = [f"{verb.upper()} {path}" for path in paths for verb in paths[path]]
    assert len(routes) > 50
    patterns = {route: re.sub(r"\\{\w+\\}", "[^/]+", re.escape(route)) for route in routes}
    requests = {request.replace("a/b", "team") for request in answered}
    missed = [
        route
        for route, pattern in patterns.items()
        if not any(re.fullmatch(pattern, request) for request in requests)
    ]
    assert missed == []


@pytest.mark.parametrize("name", METHODS)
def test_every_method_is_typed_and_documented(name):
    _, *parameters = inspect.signature(METHODS[name]).parameters
    assert hints(name).keys() == {*parameters, "return"}
    assert METHODS[name].__doc__
    assert f"`{name}`" in MANUAL


def test_the_manuals_script_grades_a_class(hosting, server, tmp_path, monkeypatch, capsys):
    (tmp_path / "car.toml").write_text(tomli_w.dumps(small(BRIEF, lanes=1)))
    (tmp_path / "roster.csv").write_text("student_id,team\n007,Owls\n008,Owls\n")
    (tmp_path / "handins").mkdir()
    (tmp_path / "handins" / "Owls.py").write_text(AGENT)
    monkeypatch.chdir(tmp_path)
    for name, value in server.env().items():
        monkeypatch.setenv(name, value)
    exec(re.search(r"```python\n(.*?)```", MANUAL, re.S)[1], {})
    assert "Owls finished\n" in capsys.readouterr().out
    for file in ("tokens.csv", "grades/gradebook.csv"):
        rows = csv_rows((tmp_path / file).read_bytes())
        assert [row["student_id"] for row in rows] == ["007", "008"]


def test_a_list_holds_all_its_pages_or_its_limit(admin, monkeypatch):
    monkeypatch.setattr("blindtrial._client.api._PAGE_SIZE", 2)
    slug, names = admin.create(brief_competition())["slug"], list("abcde")
    for name in names:
        admin.add_team(slug, name)
    assert [team["name"] for team in admin.teams(slug)] == names
    assert admin.audit(slug, limit=3) == admin.audit(slug)[:3]


@pytest.mark.parametrize(
    ("roster", "options", "cause"),
    [
        ([{"id": 1, "team": "Owls"}, {"id": 2, "team": np.nan}], {}, "row 2.*looks like a blank"),
        ([{"id": 1, "team": "Owls"}, {"id": 2}], {}, "row 2.*is blank"),
        ([{"name": "Ada", "team": "Owls"}], {}, "no column 'student_id'"),
        ({"007": "Owls"}, {}, "a file, or rows"),
        ([], {}, "a file, or rows"),
        ([{"id": 1, "team": "Owls"}], {"reset_missing": True}, "needs `out`"),
    ],
)
def test_bad_rows_enrol_nobody(admin, roster, options, cause):
    slug = admin.create(brief_competition())["slug"]
    with pytest.raises(InputError, match=cause):
        admin.import_roster(slug, roster, **options)
    assert admin.teams(slug) == []


def test_a_download_that_is_refused_or_breaks_off_replaces_no_file(admin, tmp_path, monkeypatch):
    slug = admin.create(brief_competition())["slug"]
    (tmp_path / "standings.csv").write_text("the old one")
    with pytest.raises(RefusedError, match="sealed"):
        admin.export(slug, tmp_path, stage="test")
    read = httpx.Response.iter_bytes

    def break_off(response):
        yield from read(response)
        if response.url.path.endswith("gradebook.csv"):
            raise httpx.ReadError("the cable was pulled")

    monkeypatch.setattr(httpx.Response, "iter_bytes", break_off)
    with pytest.raises(UnreachableError, match="broke off"):
        admin.export(slug, tmp_path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["the old one"]
