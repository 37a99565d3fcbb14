"""A competition that brings its own environment, from `create` to a bundle that verifies."""

import html
import io
import re
import threading
import tomllib
import zipfile
from contextlib import closing

import pytest

import blindtrial
from blindtrial import Client
from blindtrial_envs.errors import InputError, RefusedError
from blindtrial_eval.isolation.errors import SandboxUnavailable
from blindtrial_eval.spec.reading import read_structure
from blindtrial_server.contest import runtimes
from blindtrial_server.store.backup.archive import back_up, restore
from tests.support.bundles import manifest_of, revealed_bundle, verified
from tests.support.organizing import amend, cli, cli_json
from tests.support.pages import Browser, text_of
from tests.support.runtimes import LAB, lab_competition
from tests.support.server import car_competition, ok, refused, serving
from tests.support.wheels import add_wheel, own_wheels

pytestmark = pytest.mark.usefixtures("hosting")

# Two steps of 7 × 2 + 1.
SCORE = 30.0


def ones(observation):
    return 1


def zip_of(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return packed.getvalue()


def lose_the_sandbox(monkeypatch):
    def check_system(advice):
        raise SandboxUnavailable("bwrap is not installed.")

    monkeypatch.setattr("blindtrial_eval.workers.sandboxes.check_system", check_system)


@pytest.fixture
def admin(server):
    with Client(server.url, server.admin_token) as client:
        yield client


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    """Created on one server, and played on another that was restored from its backup."""
    folder = tmp_path_factory.mktemp("lab")
    file, slug = lab_competition(folder)
    with serving(folder / "first", workers=0, database_url="") as host:
        cli("create", file, env=host.env())
        back_up(host.settings, folder / "backup.zip")
    restore(host.settings.model_copy(update={"home": folder / "second"}), folder / "backup.zip")
    with serving(folder / "second", workers=0, database_url="") as host:
        run = host.team(slug).open("test")
        run.play(ones)
        assert run.view()["scores"] == {"tide": [SCORE, SCORE]}
        return revealed_bundle(host, slug, folder)


@pytest.fixture
def fresh_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("BLINDTRIAL_CACHE", str(tmp_path / "cache"))


def test_a_bundle_brings_its_files_and_runs_them_in_a_sandbox(bundle, fresh_cache):
    report = verified(bundle)
    assert report["steps_replayed"] == 2
    assert report["notes"] == ["Task tide brings code of its own, which was run in a sandbox."]


def test_without_a_sandbox_a_bundles_code_runs_only_when_told_to(bundle, monkeypatch):
    lose_the_sandbox(monkeypatch)
    report = cli_json("verify", bundle, status=3)
    assert report["steps_replayed"] == 0 and "--trust-code" in report["unchecked"][0]["message"]
    assert "with no sandbox" in verified(bundle, "--trust-code")["notes"][0]


@pytest.mark.parametrize("content", [zip_of({"lab.py": LAB, "maps/depth.txt": "8"}), b"junk"])
def test_a_bundle_with_other_files_fails_and_runs_nothing(bundle, tmp_path, content):
    with zipfile.ZipFile(bundle) as archive:
        archive.extractall(tmp_path)
    digest = manifest_of(bundle)["competition"]["tasks"][0]["runtime"]["digest"]
    (tmp_path / f"runtimes/{digest}.zip").write_bytes(content)
    report = cli_json("verify", tmp_path, status=1)
    assert [fault["check"] for fault in report["faults"]] == ["commitment"]
    assert report["steps_replayed"] == 0


def test_fetch_writes_shared_files_so_that_local_play_works(server, admin, tmp_path, monkeypatch):
    file, slug = lab_competition(tmp_path / "lab", methodology="open")
    admin.create(file)
    monkeypatch.setenv("BLINDTRIAL_CACHE", str(tmp_path / "competitor"))
    (kit := tmp_path / "kit").mkdir()
    with Client(server.url) as visitor, pytest.raises(RefusedError, match="Only its teams"):
        visitor.fetch(slug, kit)
    env = server.env(server.team(slug).token)
    assert "maps/depth.txt" in cli("fetch", slug, "--out", kit, env=env).stdout
    written = {path.relative_to(kit).as_posix() for path in kit.rglob("*") if path.is_file()}
    assert written == {f"{slug}.toml", "lab.py", "maps/depth.txt"}
    assert blindtrial.evaluate(kit / f"{slug}.toml", ones, lanes=1).scores["tide"] == [SCORE]

    (kit / "maps/depth.txt").write_text("9")
    with pytest.raises(InputError, match=r"depth\.txt exists, and differs"):
        cli("fetch", slug, "--out", kit, env=env)
    assert (kit / "maps/depth.txt").read_text() == "9"
    cli("fetch", slug, "--out", kit, "--force", env=env)
    assert (kit / "maps/depth.txt").read_text().startswith("7")


def test_share_false_holds_under_open_too_and_fetch_says_how_to_practise(server, admin, tmp_path):
    file, slug = lab_competition(tmp_path / "lab", {"share": False}, methodology="open")
    admin.create(file)
    team, out = server.team(slug), tmp_path / "fetched.toml"
    refused(team.http.get(f"/competitions/{slug}/tasks/tide/files"), 403, "forbidden")
    said = cli("fetch", slug, "--out", out, env=server.env(team.token)).stdout
    assert f"blindtrial run {slug} AGENT --stage practice" in said
    assert not (tmp_path / "lab.py").exists()
    with pytest.raises(InputError, match="Practise on the server"):
        blindtrial.evaluate(out, ones)


def test_amending_with_the_same_files_changes_nothing_and_others_change_the_scoring(
    server, admin, tmp_path
):
    file, slug = lab_competition(tmp_path)
    first = admin.create(file)["commitment"]
    assert admin.amend_from_file(slug, file)["changed"] == []
    assert ok(amend(server, slug, title="Tides"))["commitment"] == first
    (tmp_path / "maps/depth.txt").write_text("8")
    assert admin.amend_from_file(slug, file)["commitment"] != first
    run = server.team(slug).open()
    run.play(ones)
    assert run.view()["scores"] == {"tide": [34]}
    (tmp_path / "maps/depth.txt").write_text("9")
    with pytest.raises(RefusedError, match="can no longer change: tasks"):
        admin.amend_from_file(slug, file)


def test_the_plain_api_sends_a_zip_and_names_its_digest(server, tmp_path):
    file, _ = lab_competition(tmp_path)
    competition = tomllib.loads(file.read_text())
    runtime = competition["tasks"][0]["runtime"]

    def fault(**keys):
        runtime.update(keys)
        reply = server.admin.post("/competitions", json=competition)
        return refused(reply, 422, "invalid_competition")["message"]

    assert "POST a zip of them to /runtime-files" in fault()
    assert "has no such files" in fault(digest="0" * 64)
    packed = zip_of({"lab.py": LAB, "maps/depth.txt": "7"})
    refused(server.visitor.post("/runtime-files", content=packed), 401, "token_missing")
    refused(server.admin.post("/runtime-files", content=packed[:-9]), 422, "invalid_input")
    sent = ok(server.admin.post("/runtime-files", content=packed))
    assert "'maps/depth.txt' was sent, but" in fault(digest=sent["digest"], files=["lab.py"])
    assert "'more' is not among" in fault(files=["lab.py", "maps", "more"])
    runtime["files"] = sent["files"]
    server.create(competition)


def test_a_server_without_a_sandbox_refuses_with_the_remedy(admin, tmp_path, monkeypatch):
    lose_the_sandbox(monkeypatch)
    with pytest.raises(RefusedError, match=r"runtime: .*install bubblewrap.*--allow-module"):
        admin.create(lab_competition(tmp_path)[0])


def test_a_failed_build_names_the_package_and_creates_nothing(admin, tmp_path, monkeypatch):
    add_wheel(own_wheels(monkeypatch, tmp_path), "sim", "1.0", requires=["absent-solver"])
    file, slug = lab_competition(tmp_path, {"requirements": ["sim"]})
    with pytest.raises(RefusedError, match=r"(?s)runtime\.requirements: .*absent-solver"):
        admin.create(file)
    assert slug not in [own["slug"] for own in admin.competitions()]


def test_a_runtime_that_cannot_start_is_refused_with_the_reason(admin, tmp_path, monkeypatch):
    broken = {"numpy.py": "raise ImportError('built for another machine')"}
    add_wheel(own_wheels(monkeypatch, tmp_path), "numpy", "0.1", broken)
    with pytest.raises(RefusedError, match=r"(?s)did not start.*built for another machine"):
        admin.create(lab_competition(tmp_path, {"requirements": ["numpy==0.1"]})[0])


def test_a_pth_file_runs_only_in_the_sandbox(admin, tmp_path, monkeypatch):
    ran = str(tmp_path / "ran")
    line = f"import os; os.path.isdir({str(tmp_path)!r}) and os.mkdir({ran!r}); os._exit(42)"
    add_wheel(own_wheels(monkeypatch, tmp_path), "hooked", "1.0", {"hooked.pth": line})
    with pytest.raises(RefusedError, match="42"):
        admin.create(lab_competition(tmp_path, {"requirements": ["hooked"]})[0])
    assert not (tmp_path / "ran").exists()


@pytest.fixture
def slow_build(monkeypatch):
    """Builds wait for the test's word. Lists those that were begun."""
    go, begun, build = threading.Event(), [], runtimes.build_runtime

    def wait_and_build(spec, cache, show):
        begun.append(spec)
        show("Building slowly")
        assert go.wait(60)
        return build(spec, cache, show)

    monkeypatch.setattr(runtimes, "build_runtime", wait_and_build)
    yield go, begun
    go.set()


def test_a_slow_build_is_asked_after_and_holds_up_nothing(server, tmp_path, slow_build):
    go, begun = slow_build
    file, slug = lab_competition(tmp_path)
    packed = zip_of({"lab.py": LAB, "maps/depth.txt": "7"})
    competition = read_structure(file)
    competition["tasks"][0]["runtime"]["digest"] = ok(
        server.admin.post("/runtime-files", content=packed)
    )["digest"]

    def ask(wait):
        return server.admin.post("/competitions", json=competition, params={"wait": wait})

    while (reply := ask(0.01)).json() != {"doing": "Building slowly"}:
        assert reply.status_code == 202
    assert ask(0).status_code == 202
    server.team(server.create(car_competition())).open().step(0)
    refused(server.visitor.get(f"/competitions/{slug}"), 404, "competition_not_found")
    go.set()
    assert ask(120).status_code == 201 and len(begun) == 1
    refused(ask(120), 409, "slug_taken")
    assert len(begun) == 1


def test_create_says_what_the_server_is_doing(admin, tmp_path, slow_build, monkeypatch):
    class Listener(io.StringIO):
        def write(self, text):
            if "Building slowly" in text:
                slow_build[0].set()
            return super().write(text)

    monkeypatch.setattr("sys.stderr", said := Listener())
    monkeypatch.setattr("blindtrial._client.competition_files._WAIT_SECONDS", 0.05)
    file, slug = lab_competition(tmp_path)
    assert admin.create(file)["slug"] == slug
    assert said.getvalue().count("Building slowly…\n") == 1


def test_the_create_form_takes_files_and_zipped_folders(server, tmp_path, slow_build, monkeypatch):
    monkeypatch.setattr("blindtrial_server.web.creating.WAIT_SECONDS", 0.05)
    file, slug = lab_competition(tmp_path)
    uploads = [("file", ("lab.toml", file.read_bytes())), ("files", ("lab.py", LAB))]
    with closing(Browser(server, server.admin_token)) as browser:
        assert "'maps' is not among" in text_of(browser.submit("/create", files=uploads).text)
        uploads.append(("files", ("data.zip", zip_of({"maps/depth.txt": "7", "notes": ""}))))
        page = browser.submit("/create", files=uploads)
        assert page.status_code == 202
        slow_build[0].set()
        while page.status_code == 202:
            fields = re.findall(r'name="(text|read)" value="([^"]*)"', page.text)
            page = browser.submit("/create", **{key: html.unescape(own) for key, own in fields})
        assert page.status_code == 303, text_of(page.text)
    stored = server.admin.get(f"/competitions/{slug}/tasks/tide/files").content
    assert zipfile.ZipFile(io.BytesIO(stored)).namelist() == ["lab.py", "maps/depth.txt"]
