"""What the pages that ask first say, and what is refused. Nobody plays this server's jobs."""

import io
import re
import zipfile
from pathlib import Path
from urllib.parse import unquote

import pytest

import blindtrial
import blindtrial_server
from blindtrial_server.web.audit import SENTENCES
from tests.support.boards import enter
from tests.support.pages import links_in, text_of
from tests.support.runtimes import LAB, lab_competition
from tests.support.server import car_competition, ok, refused, serving

LATER = "2999-01-01T00:00"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("home"), requests_per_second=1e6, workers=0) as host:
        yield host


@pytest.fixture
def owls(server):
    return server.team(server.create(), "owls")


@pytest.fixture
def admin(server, browse):
    return browse(server.admin_token)


def upload(team, name, **query):
    code = f"def act(observation):\n    return 1  # {name}\n"
    path = f"/competitions/{team.slug}/submissions"
    return ok(team.http.post(path, params={"name": name, **query}, content=code))


def ask(browser, team, action, target, page="organize"):
    query = {"action": action, "target": target}
    return browser.get(f"/competitions/{team.slug}/{page}/confirm", params=query)


def nominations(team):
    listed = ok(team.http.get(f"/competitions/{team.slug}/submissions"))["items"]
    return [own["name"] for own in listed if own["nomination"]]


def test_an_action_is_refused_if_its_object_has_changed(owls, browse):
    browser = browse(owls.token)
    first, second = upload(owls, "a.py", nominate=True), upload(owls, "b.py")
    withdraw = browser.form(ask(browser, owls, "withdraw", first["id"], "team"), "Yes, withdraw")
    asked = ask(browser, owls, "nominate", second["id"], "team")
    assert "replaces your nomination of a.py" in asked.text
    upload(owls, "c.py", nominate=True)
    assert "not your nomination any more" in browser.fill(withdraw).text
    again = browser.fill(browser.form(asked, "Yes, nominate"))
    assert "has changed" in again.text and "replaces your nomination of c.py" in again.text
    assert nominations(owls) == ["c.py"]
    browser.fill(browser.form(again, "Yes, nominate"))
    assert nominations(owls) == ["b.py"]


def test_abandoning_is_asked_anew_once_the_run_costs_something(owls, browse):
    browser, run = browse(owls.token), owls.open("test")
    free = ask(browser, owls, "abandon", run.id, "team")
    assert "costs nothing" in free.text
    run.step(0)
    costly = browser.fill(browser.form(free, "Yes, abandon"))
    assert "no other test run" in costly.text and not run.view()["ended_at"]
    browser.fill(browser.form(costly, "Yes, abandon"))
    assert run.view()["reason"] == "abandoned"


def test_after_the_close_restore_and_refund_say_that_an_extension_is_needed(server, owls, admin):
    run = owls.open("test")
    run.step(0)
    ok(server.admin.post(f"/competitions/{owls.slug}/teams/owls/disqualify"))
    assert "may play again in practice and validation." in ask(admin, owls, "restore", "owls").text
    server.close_competition(owls.slug)
    restore = ask(admin, owls, "restore", "owls")
    assert "may play" not in restore.text and "until you refund it" in restore.text
    admin.fill(admin.form(restore, "Yes, restore"))

    extension = f"/competitions/{owls.slug}/teams/owls/extension"
    spent = refused(server.admin.post(extension, json={"closes": f"{LATER}Z"}), 409, "quota_spent")
    assert "Refund" in spent["message"]
    refund = ask(admin, owls, "refund", run.id)
    assert "only with an extension" in refund.text
    extend = admin.form(admin.fill(admin.form(refund, "Yes, refund")).headers["location"], "Yes")
    assert "Choose a date" in admin.fill(extend).text
    admin.fill(extend, closes=LATER)
    owls.open("test").step(0)


def test_a_test_cannot_close_in_the_past(server, owls):
    past = {"closes": "2020-01-01T00:00:00Z"}
    created = server.admin.post("/competitions", json=car_competition(test=past))
    amended = server.admin.patch(f"/competitions/{owls.slug}", json={"test": past})
    for reply in (created, amended):
        assert reply.status_code == 422 and "has passed" in reply.json()["problems"]["test.closes"]


def test_a_deadline_moves_only_as_its_preview_said(server, owls, admin):
    path = f"/competitions/{owls.slug}"
    server.close_competition(owls.slug)
    dates = admin.form(f"{path}/organize/amend", "Preview the move")
    assert "Choose a date" in admin.fill(dates).text
    preview = admin.fill(dates, time=LATER)
    assert "test.closes From unset To 2999-01-01 00:00:00 UTC" in text_of(preview.text)
    assert "The test stage is closed, and will be open at once." in preview.text
    assert ok(server.admin.get(path))["closed"]
    ok(server.admin.patch(path, json={"test": {"closes": "2998-01-01T00:00Z"}}))
    again = admin.fill(admin.form(preview, "Yes, amend"))
    assert "has changed since" in again.text and "From 2998-01-01" in text_of(again.text)
    log = admin.page(admin.fill(admin.form(again, "Yes, amend")).headers["location"])
    assert "test.closes from 2998-01-01 00:00:00 UTC to 2999-01-01 00:00:00 UTC." in log


def test_the_file_is_amended_in_place(server, owls, admin):
    path = f"/competitions/{owls.slug}"
    form = admin.form(f"{path}/organize/amend", "Preview the amendment")
    assert "That changes nothing" in admin.fill(form).text
    text = form.fields["text"].replace("episodes = 2", "episodes = 3")
    wrong = admin.fill(form, text=text.replace("episodes = 3", "episodes = -3"))
    assert re.search(r'class="wrong">episodes = -3', wrong.text)
    preview = admin.fill(form, text=text)
    assert "tasks.car.episodes From 2 To 3" in text_of(preview.text)
    assert "a new commitment" in preview.text
    assert ok(server.admin.get(path))["earlier_commitments"] == []
    admin.fill(admin.form(preview, "Yes, amend"))
    assert ok(server.admin.get(path))["tasks"][0]["episodes"] == 3
    owls.open("validation").step(0)
    assert "can no longer change" in admin.fill(form, text=form.fields["text"] + "\n").text


@pytest.mark.usefixtures("hosting")
def test_an_amendment_keeps_the_runtimes_files_unless_others_are_chosen(server, admin, tmp_path):
    file, slug = lab_competition(tmp_path, {"files": ["lab.py", "maps/depth.txt"]})

    def send(form, depth=None, **typed):
        files = depth and [("files", ("lab.py", LAB)), ("files", ("depth.txt", depth))]
        reply = admin.fill(form, files, **typed)
        while reply.status_code == 202:
            reply = admin.fill(admin.form(reply, "Go on"))
        return reply

    send(admin.form("/create", "Create"), "7 deep", text=file.read_text())
    form = admin.form(f"/competitions/{slug}/organize/amend", "Preview the amendment")
    assert "That changes nothing" in send(form).text
    send(admin.form(send(form, "9 deep"), "Yes, amend"))
    stored = server.admin.get(f"/competitions/{slug}/tasks/tide/files").content
    assert zipfile.ZipFile(io.BytesIO(stored)).read("maps/depth.txt") == b"9 deep"


def test_the_command_keeps_the_browsers_token_file_as_its_own(server, owls, admin, tmp_path):
    roster, tokens = tmp_path / "class.csv", tmp_path / "tokens.csv"
    roster.write_text("student_id,team\n007,=Larks\n008,=Larks\n009,Wrens\n")
    form = admin.form(f"/competitions/{owls.slug}/organize/teams", "Import")
    page = admin.fill(form, files={"file": (roster.name, roster.read_bytes())}).text
    [link] = [own for own in links_in(page) if own.startswith("data:")]
    tokens.write_bytes(saved := unquote(link.partition(",")[2]).encode())
    with blindtrial.Client(server.url, server.admin_token) as client:
        assert client.import_roster(owls.slug, roster, out=tokens)["missing_people"] == []
    assert tokens.read_bytes() == saved and saved.count(b"bt_") == 3


def test_teams_people_and_runs_are_searched(server, owls, admin):
    students = [{"student_id": "S-007", "team": "Équipe 100%"}]
    ok(server.admin.post(f"/competitions/{owls.slug}/roster", json={"students": students}))
    hosted = upload(owls, "Tuned.py", stage="practice")["run"]["id"]
    with server.session() as session:
        enter(session, owls.slug, "validation", {"Équipe 100%": [1] * 6})

    def found(page, search):
        text = admin.page(f"/competitions/{owls.slug}/organize/{page}", search=search)
        return [name for name in ("owls", "Équipe 100%") if f"<bdi>{name}</bdi>" in text]

    for page in ("teams", "runs"):
        for search in ("éQUIPE", "s-00", "%"):
            assert found(page, search) == ["Équipe 100%"]
        assert found(page, "\0_") == []
    assert found("runs", "tuned") == found("runs", hosted[:8]) == ["owls"]


def test_every_kind_of_audit_entry_has_a_sentence():
    source = "".join(
        own.read_text() for own in Path(blindtrial_server.__file__).parent.rglob("*.py")
    )
    logged = set(re.findall(r'\.audit\(\s*session,\s*"(\w+)"', source))
    assert len(logged) > 15 and logged - SENTENCES.keys() == set()


def test_my_team_keeps_the_nomination_in_view_and_shows_no_flattering_mean(server, owls, browse):
    upload(owls, "chosen.py", nominate=True, stage="practice")
    for number in range(11):
        upload(owls, f"later{number}.py")
    with server.session() as session:
        enter(session, owls.slug, "validation", {"owls": [1, 2, 3, 4, 5, 6]})
        enter(session, owls.slug, "validation", {"owls": [77.0] + [float("nan")] * 5})
    browser, path = browse(owls.token), f"/competitions/{owls.slug}/team"
    above, _, uploads = text_of(browser.page(path)).partition("Submissions")
    assert re.search(r"Nomination for the test run chosen.py \w{8} nominated", above)
    assert re.search(r"Practice \w{8} chosen.py \w{8} queued", above)
    assert re.findall(r"Mean (\S+)", above) == ["3.5"] and "chosen.py" not in uploads
    assert re.search(
        r"Submissions .* chosen.py .* Practice queued", text_of(browser.page(path, uploads=10))
    )


def test_every_error_is_a_page_with_a_next_step(server, owls, browse, monkeypatch):
    browser, root = browse(owls.token), f"/competitions/{owls.slug}"
    browser.headers["Accept"] = "text/html"
    for path in ("/sign-out", f"{root}/team/submissions", f"{root}/organize/roster", "/runs"):
        reply = browser.get(path)
        assert reply.status_code in (404, 405) and f"{root}/team" in links_in(reply.text), path
    forbidden = browser.get(f"{root}/organize/runs?stage=test")
    [link] = [own for own in links_in(forbidden.text) if own.startswith("/sign-in")]
    signed_in = browser.fill(browser.form(link, "Sign in"), token=server.admin_token)
    assert signed_in.headers["location"] == f"{root}/organize/runs?stage=test"
    kind = {"Content-Type": "multipart/form-data; boundary=x"}
    assert browser.post("/create", content=b"nonsense", headers=kind).status_code == 400
    large = browser.post("/create", content=bytes(17 * 2**20))
    assert large.status_code == 413 and "/" in links_in(large.text)
    monkeypatch.setattr("blindtrial_server.middleware.limits.Rates.admit", lambda *_: False)
    assert "reload this page" in browser.get("/").text
    refused(browser.get("/api/v1/competitions"), 429, "rate_limited")
