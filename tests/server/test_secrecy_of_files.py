"""Under `secret`, nobody but an organizer gets a runtime's files before the reveal."""

import io
import re
import subprocess
import sysconfig
import venv
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from blindtrial import Client
from blindtrial_eval.isolation.installer import download_cache
from blindtrial_eval.spec.runtime_files import user_cache
from tests.support.hosting import write_files
from tests.support.jobs import ByHand, submit
from tests.support.organizing import audit, reveal
from tests.support.pages import Browser
from tests.support.runtimes import MARK, lab_competition
from tests.support.server import ok, serving

pytestmark = pytest.mark.usefixtures("hosting")


def create(host, folder, *arguments):
    with Client(host.url, host.admin_token) as admin:
        slug = admin.create(lab_competition(folder, *arguments)[0])["slug"]
        return slug, admin.competition(slug)["whole_file"]["tasks"][0]["runtime"]["digest"]


def unpacked(content):
    """The bytes, and those of every zip within them."""
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return content
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        names = archive.namelist()
        return b"".join(name.encode() + unpacked(archive.read(name)) for name in names)


def everything_shown(host, team, run):
    """Every GET route and every page, to the team and to a visitor."""
    paths = host.visitor.get(f"{host.url}/openapi.json").json()["paths"]
    names = {"slug": team.slug, "id": run.id, "task": "tide"}
    replies = [
        http.get(host.url + re.sub(r"{(\w+)}", lambda own: names.get(own[1], "1"), path))
        for path in paths
        for http in (team.http, host.visitor)
        if "get" in paths[path]
    ]
    for token in (team.token, None):
        with closing(Browser(host, token)) as browser:
            replies += browser.crawl(f"/competitions/{team.slug}").values()
    assert max(reply.status_code for reply in replies) < 500
    return b"\n".join(unpacked(reply.content) for reply in replies).decode(errors="replace")


def test_no_route_page_error_or_export_holds_them_until_the_reveal(server, tmp_path):
    slug, digest = create(server, tmp_path, {}, {"kwargs": {"fragile": True}})
    secrets = MARK, digest, "depth.txt", "fragile"
    team = server.team(slug)
    team.open("test").play(lambda observation: 1)
    # The environment raises an error that quotes its own source.
    run = team.open("practice")
    last = run.play(lambda observation: 7777)
    assert run.view()["failures"] == {"tide": {"0": "environment_error"}}

    shown = f"{last} {everything_shown(server, team, run)}"
    server.close_competition(slug)
    shown += f"{everything_shown(server, team, run)} {audit(server, slug)}"
    for name in ("site.zip", "standings.csv", "scores.csv", "gradebook.csv"):
        export = server.admin.get(f"/competitions/{slug}/exports/{name}?stage=test")
        shown += unpacked(export.raise_for_status().content).decode(errors="replace")
    assert [secret for secret in secrets if secret in shown] == []

    ok(reveal(server, slug))
    shown = everything_shown(server, team, run)
    assert all(secret in shown for secret in secrets), "the search would not have found them"


def test_share_true_gives_them_to_its_own_teams_alone(server, tmp_path):
    slug, _ = create(server, tmp_path, {"share": True})
    path = f"/competitions/{slug}/tasks/tide/files"
    assert MARK.encode() in unpacked(server.team(slug).http.get(path).content)
    assert server.team(server.create()).http.get(path).status_code == 403
    assert server.visitor.get(path).status_code == 401


LOOKER = """
import importlib.util, os

def act(observation):
    found = [importlib.util.find_spec("lab") and "lab"]
    for place in {places!r}:
        for folder, _, names in os.walk(place):
            found += [os.path.join(folder, name) for name in names]
    found += [line for line in open("/proc/self/mountinfo") if "/runtimes/files-" in line]
    print(sorted(filter(None, found)))
    return 1
"""


def test_a_hosted_agent_finds_them_in_no_home_and_no_cache(tmp_path, monkeypatch, request):
    # All of them lie among the agents' own libraries, which every sandbox shows.
    python = agents_python(tmp_path / "python")
    lib = python / "lib"
    write_files(lib, {"shown/a.txt": "", "uv/archive-v0/private.py": MARK})
    monkeypatch.setenv("BLINDTRIAL_CACHE", str(lib / "cache"))
    monkeypatch.setenv("UV_CACHE_DIR", str(lib / "uv"))
    download_cache.cache_clear()
    request.addfinalizer(download_cache.cache_clear)
    with serving(lib / "home", workers=0, agent_python=python) as host:
        slug, digest = create(host, tmp_path / "lab")
        assert list(user_cache().rglob(f"{digest}.zip")) and list(lib.glob("home/**/lab.py"))
        # So that it is the sandbox that hides them, and not their modes.
        for path in (*lib.glob("*"), *lib.glob("[ch]*/runtime*")):
            path.chmod(0o755)
        places = [str(lib / name) for name in ("home", "cache", "uv", "shown")]
        source = LOOKER.format(places=[*places, str(tmp_path / "lab")])
        run = submit(host.team(slug), source.encode(), "practice", name="looker.py")
        ByHand(host).drain()
        assert ok(host.admin.get(f"/runs/{run}"))["scores"] == {"tide": [30]}
        output = ok(host.admin.get(f"/runs/{run}/output"))["items"][-1]["text"]
    assert set(output.splitlines()) == {repr([str(lib / "shown/a.txt")])}


def agents_python(folder):
    """An empty virtualenv that borrows NumPy and Gymnasium."""
    venv.create(folder, symlinks=True)
    ours, [site] = Path(sysconfig.get_path("purelib")), folder.glob("lib/*/site-packages")
    needed = ("numpy*", "gymnasium*", "cloudpickle", "farama_*", "typing_extensions.py")
    subprocess.run(["cp", "-rp", *(p for n in needed for p in ours.glob(n)), site], check=True)
    return folder
