"""Who may upload what, and when. No worker runs here, so every run stays in the queue."""

import io
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.jobs import packed, small, submit, upload, view
from tests.support.server import JsonRun, ok, refused, serving


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("home"), workers=0, max_spare_upload_bytes=1500) as host:
        yield host


def files(host):
    return {path for path in host.settings.submissions.rglob("*") if path.is_file()}


def zip_of(**contents):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, text in contents.items():
            archive.writestr(name, text)
    return data.getvalue()


def test_only_its_team_uploads_and_only_its_team_and_organizers_read(host):
    slug = host.create(small())
    team, rival, stranger = host.team(slug), host.team(slug), host.team(host.create())
    path, accepted = f"/competitions/{slug}/submissions", ok(upload(team))
    for http, status in ((host.visitor, 401), (stranger.http, 403), (host.admin, 403)):
        assert http.post(path, content=packed("push")).status_code == status

    own = [f"{path}/{accepted['id']}/zip"]
    own += [f"/runs/{accepted['run']['id']}/{end}" for end in ("queue", "output")]
    for route in own:
        callers = team.http, host.admin, rival.http, host.visitor
        assert [http.get(route).status_code for http in callers] == [200, 200, 404, 401]
    assert team.http.get(own[0]).content == packed("push")
    assert [ok(http.get(path))["total"] for http in (team.http, host.admin, rival.http)] == [
        1,
        1,
        0,
    ]
    stolen = rival.http.put(f"/competitions/{slug}/nomination", json={"submission": accepted["id"]})
    refused(stolen, 404, "submission_not_found")


@pytest.mark.parametrize(
    ("method", "path"),
    [
        ("GET", "/jobs"),
        ("GET", "/workers"),
        ("POST", "/jobs/abc/cancel"),
        *[(method, "/competitions/{}/replays/test") for method in ("GET", "POST", "DELETE")],
        ("POST", "/competitions/{}/replays/test/accept"),
    ],
)
def test_job_control_is_for_organizers(host, method, path):
    team = host.team(slug := host.create())
    refused(host.visitor.request(method, path.format(slug)), 401, "token_missing")
    refused(team.http.request(method, path.format(slug)), 403, "forbidden")


def test_a_refused_upload_names_its_fault_and_leaves_nothing(host):
    team, before = host.team(host.create(small(hosted={"upload_mb": 1}))), files(host)
    for body, words in (
        (b"", "not a zip"),
        (b"def policy(observation): ...", "not a zip"),
        (zip_of(**{"../agent.py": "def policy(o): return 1"}), "../agent.py"),
    ):
        assert words in refused(upload(team, body), 422, "invalid_input")["message"]
    path = f"/competitions/{team.slug}/submissions"
    unannounced = team.http.post(path, content=(bytes(2**16) for _ in range(17)))
    assert "1 MiB" in refused(unannounced, 413, "upload_too_large")["message"]
    refused(upload(team, stage="final"), 422, "invalid_request")
    assert files(host) == before
    assert ok(team.http.get(path))["total"] == 0


def test_a_name_is_kept_as_printable_text(host):
    team = host.team(host.create())
    assert ok(upload(team, name="../é\x00\x1b[2J.zip"))["name"] == "../é[2J.zip"


def test_play_says_which_kind_of_run_a_stage_takes(host):
    team = host.team(host.create(small(validation={"play": "hosted"}, test={"play": "remote"})))
    refused(team.ask("validation"), 409, "hosted_only")
    refused(upload(team, stage="test"), 409, "remote_only")
    refused(upload(team, stage=None, nominate=True), 409, "remote_only")
    ok(upload(team, stage="validation"))


def test_a_hosted_run_takes_no_steps_over_http(host):
    team = host.team(host.create())
    run = JsonRun(team.http, view(team, submit(team)))
    refused(run.post(0), 409, "not_remote")
    assert team.quota()["used"] == 0


@pytest.mark.parametrize("stage", ["validation", "test"])
def test_twenty_simultaneous_starts_remote_or_hosted_make_one_open_run(host, stage):
    team = host.team(host.create())

    def start(number):
        if number % 4 == 3:
            return ok(team.ask(stage))["id"]
        response = upload(team, stage=stage, seed=number % 2)
        if response.is_success:
            return response.json()["run"]["id"]
        return refused(response, 409, "run_under_way")["run_id"]

    with ThreadPoolExecutor(20) as pool:
        assert len(set(pool.map(start, range(20)))) == 1


def test_the_same_upload_again_is_the_same_submission_and_run(host):
    team = host.team(host.create())
    first, again = upload(team), upload(team)
    assert (first.status_code, again.status_code) == (201, 200)
    assert first.json()["run"]["id"] == again.json()["run"]["id"]
    assert ok(upload(team, stage="test"))["id"] == first.json()["id"]


def test_closed_stages_and_spent_quotas_refuse_uploads(host):
    team = host.team(slug := host.create())
    run = team.open("test")
    run.step(0)
    refused(upload(team, stage="test"), 409, "run_under_way")
    ok(team.http.post(f"/runs/{run.id}/abandon"))
    refused(upload(team, stage="test"), 409, "quota_spent")
    refused(upload(team, stage=None, nominate=True), 409, "quota_spent")
    host.close_competition(slug)
    refused(upload(team), 409, "stage_closed")


def test_old_spare_uploads_make_room_but_needed_ones_stay(host):
    team, before = host.team(host.create()), files(host)
    needed = [ok(upload(team, stage=None, nominate=True, seed=1)), ok(upload(team, seed=2))]
    assert 750 < needed[0]["size"] < 1500  # so one spare upload fits
    spare = [ok(upload(team, stage=None, seed=seed)) for seed in (3, 4, 5)]
    kept = {own["id"] for own in (*needed, *spare[1:])}
    listed = ok(team.http.get(f"/competitions/{team.slug}/submissions"))["items"]
    assert {own["id"] for own in listed} == kept == {path.stem for path in files(host) - before}


def test_without_a_sandbox_uploads_are_refused_with_the_remedy(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with serving(tmp_path / "home") as host:
        body = refused(upload(host.team(host.create())), 409, "hosting_unavailable")
        assert "apt install bubblewrap" in body["message"]


def test_an_upload_behind_a_run_that_never_began_is_told_the_free_way_out(host):
    team = host.team(host.create(small()))
    unbegun = team.open("test")
    assert "costs nothing" in refused(upload(team, stage="test"), 409, "run_under_way")["message"]
    ok(team.http.post(f"/runs/{unbegun.id}/abandon"))
    assert view(team, submit(team, stage="test"))["play"] == "hosted"
