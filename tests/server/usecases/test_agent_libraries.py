"""`[hosted] requirements`, and a submission's own, from wheels that the tests make."""

import json
import tempfile
import zipfile
from importlib.metadata import distribution

import pytest

from blindtrial import Client, InputError
from blindtrial._cli.compete.submit import check_submission
from blindtrial_eval.hosted.submission.packing import pack
from tests.support.hosting import real_sandbox, write_files
from tests.support.jobs import ByHand, small, upload, view
from tests.support.server import ok, refused, serving
from tests.support.wheels import add_wheel, forget_indexes

BRIEF = {"episodes": 1, "max_episode_steps": 3, "theta": {"start": "fixed"}}
AGENT = """
import importlib.util
import shared, {0}
print(shared.VERSION, {0}.VERSION, importlib.util.find_spec("pytest"))
def coast(observation): return 1
"""


def repack(wheels, name):
    """An installed package as a wheel, without what would only take time to compile."""
    own, unused = distribution(name), {"tests", "__pycache__", "..", "f2py", "distutils"}
    files = [file for file in own.files if unused.isdisjoint(file.parts)]
    tag = own.read_text("WHEEL").partition("Tag: ")[2].split()[0]
    with zipfile.ZipFile(wheels / f"{name}-{own.version}-{tag}.whl", "w") as wheel:
        for file in files:
            if file.name == "RECORD":
                wheel.writestr(str(file), "".join(f"{path},,\n" for path in files))
            else:
                wheel.write(file.locate(), str(file))


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    real_sandbox()
    folder = tmp_path_factory.mktemp("index")
    add_wheel(wheels := folder / "wheels", "shared", "1.0")
    for name in ("numpy", "gymnasium", "cloudpickle", "typing_extensions", "farama_notifications"):
        repack(wheels, name)
    with pytest.MonkeyPatch.context() as patch:
        forget_indexes(patch, folder)
        patch.setenv("PIP_NO_INDEX", "1")
        patch.setenv("PIP_FIND_LINKS", str(wheels))
        patch.setenv("BLINDTRIAL_CACHE", str(folder / "home"))  # so that a check builds nothing
        yield wheels


@pytest.fixture(scope="module")
def host(index):
    with serving(index.with_name("home"), workers=0, max_added_package_bytes=0) as host:
        yield host


def enter(host, **hosted):
    hosted = {"requirements": ["shared==1.0"], **hosted}
    return host.team(host.create(small(BRIEF, lanes=1, hosted=hosted)))


def zipped(requirements, imported="shared"):
    with tempfile.TemporaryDirectory() as folder:
        files = {"agent.py": AGENT.format(imported), "requirements.txt": requirements}
        return pack(write_files(folder, files))


def printed(host, team, run_id):
    ByHand(host).drain()
    assert view(team, run_id)["scores"] == {"car": [-3]}
    return ok(host.admin.get(f"/runs/{run_id}/output"))["items"][-1]["text"]


def test_agents_get_the_competitions_libraries_and_no_others(host, tmp_path):
    team = enter(host)
    with Client(host.url, team.token) as client:
        pins = client.fetch(team.slug, tmp_path)["file"]["hosted"]["pins"]
    numpy = f"numpy=={distribution('numpy').version}"
    assert {"shared==1.0", numpy} < set(pins)
    assert numpy in host.visitor.get(f"{host.url}/competitions/{team.slug}").text

    for lacking, why in (("shared>1", "shared is 1.0"), ("pytest", "there is no pytest")):
        assert f"{lacking} ({why})" in upload(team, zipped(lacking)).json()["message"]
    assert "line 1" in upload(team, zipped("-e .")).json()["message"]
    assert ok(team.http.get(f"/competitions/{team.slug}/submissions"))["items"] == []
    assert team.quota()["used"] == 0

    frozen = "Shared==1.0\r\nblindtrial==0.1.0\r\n".encode("utf-16")
    assert printed(host, team, ok(upload(team, zipped(frozen)))["run"]["id"]) == "1.0 1.0 None"


def test_added_packages_run_only_in_the_sandbox_and_keep_their_versions(host, index, tmp_path):
    touch = f"import os; os.mkdir({str(tmp_path / 'ran')!r})"
    add_wheel(index, "own", "1.0", {"own.pth": touch, "sitecustomize.py": touch}, ["shared"])
    team = enter(host, install=True)
    run = ok(upload(team, zipped("own", "own")))["run"]["id"]
    assert printed(host, team, run) == "1.0 1.0 None"

    add_wheel(index, "own", "2.0")
    again = ok(upload(team, zipped("own>=2", "own"), "practice"))["run"]["id"]
    assert printed(host, team, again) == "1.0 2.0 None"
    assert len(list(host.settings.home.glob(f"runtimes/added-{'?' * 32}"))) == 1

    ok(host.admin.post(f"/competitions/{team.slug}/replays/validation"))
    worker = ByHand(host)
    worker.finish(worker.next())  # its rehearsal
    result = worker.play(order := worker.next())
    worker.hand_in(order, result)
    worker.drain()
    assert (order.stage, result.output) == ("validation", "1.0 1.0 None")
    assert not (tmp_path / "ran").exists()


def test_what_a_team_may_add_is_bounded(host, index, monkeypatch):
    add_wheel(index, "huge", "1.0", {"huge.bin": "0" * 2**21})
    add_wheel(index, "picky", "1.0", requires=["shared>1"])
    monkeypatch.setattr("blindtrial_server.contest.installs._MOST_AN_HOUR", 3)
    team = enter(host, install=True, install_mb=1)
    for wanted, why in {
        "shared==2": "shared is 1.0",
        "huge": "more than 1 MiB",
        "picky": "picky",
        "unheard-of": "unheard-of",
    }.items():
        reply = upload(team, zipped(wanted))
        assert reply.status_code == 422 and why in reply.text and str(index) not in reply.text
    refused(upload(team, zipped("huge")), 409, "too_many_installs")
    assert not [*host.settings.home.rglob("huge*"), *index.with_name("uv").rglob("huge.bin")]


def test_a_check_has_the_competitions_libraries(host, index, tmp_path, capsys):
    add_wheel(index, "mine", "3.0")
    (agent := tmp_path / "agent.zip").write_bytes(zipped("mine", "mine"))
    with Client(host.url) as client:
        with pytest.raises(InputError, match="there is no mine"):
            check_submission(client, enter(host).slug, agent)
        check_submission(client, enter(host, install=True).slug, agent, as_json=True)
    assert json.loads(capsys.readouterr().out)["lanes"][0]["output"] == "1.0 3.0 None\n"


def test_an_amendment_keeps_or_drops_the_pins(host, index):
    slug = enter(host).slug

    def pins(**hosted):
        amended = ok(host.admin.patch(f"/competitions/{slug}", json={"hosted": hosted}))
        return amended["file"]["hosted"].get("pins")

    assert "shared==1.0" in pins(cpu_seconds=9)
    assert pins(requirements=None) is None
    reply = host.admin.patch(f"/competitions/{slug}", json={"hosted": {"requirements": ["no"]}})
    assert reply.status_code == 422 and "hosted.requirements" in reply.text


def test_without_a_runtime_the_operators_python_must_have_them(server, idle_server, hosting):
    team = server.team(server.create(small(BRIEF, lanes=1)))
    assert "pytest<1 (pytest is" in upload(team, zipped("numpy\npytest<1")).json()["message"]

    # Only a worker can see that Python, so the rehearsal checks.
    team = idle_server.team(idle_server.create(small(BRIEF, lanes=1)))
    run = ok(upload(team, zipped("pytest<1")))["run"]["id"]
    ByHand(idle_server).drain()
    assert (view(team, run)["reason"], team.quota()["used"]) == ("rehearsal", 0)
    assert "pytest<1 (pytest is" in team.http.get(f"/runs/{run}/output").text
