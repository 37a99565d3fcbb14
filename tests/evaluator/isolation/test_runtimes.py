"""The runtime builder, on wheels that each test makes."""

import http.server
import io
import os
import signal
import stat
import subprocess
import sys
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from blindtrial_eval.files.file_sets import files_in
from blindtrial_eval.isolation.installer import BuildError, resolve
from blindtrial_eval.isolation.runtimes import build_runtime
from blindtrial_eval.spec.runtime import RuntimeSpec
from blindtrial_eval.spec.runtime_files import keep_files, zip_of
from tests.support.hosting import write_files
from tests.support.wheels import add_wheel, forget_indexes, own_wheels

SIM = RuntimeSpec(requirements=["sim"])


@pytest.fixture
def wheels(monkeypatch, tmp_path):
    add_wheel(wheels := own_wheels(monkeypatch, tmp_path), "sim", "1.0", requires=["numpy<2"])
    return wheels


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


def versions(runtime, *modules):
    code = "; ".join(f"print(__import__({name!r}).VERSION)" for name in modules)
    return subprocess.check_output([runtime.python, "-c", code], text=True).split()


def test_numpy_and_gymnasium_are_added_at_versions_that_the_requirements_allow(wheels):
    assert resolve(["sim"]) == ["gymnasium==1.0", "numpy==1.0", "sim==1.0"]
    add_wheel(wheels, "plain", "3.1")
    assert resolve(["plain"]) == ["gymnasium==1.0", "numpy==2.0", "plain==3.1"]


def test_pins_give_the_same_versions_after_newer_ones_appear(wheels, cache):
    pinned = RuntimeSpec(requirements=["sim"], pins=resolve(["sim"]))
    add_wheel(wheels, "sim", "2.0")
    assert versions(build_runtime(pinned, cache), "sim", "numpy") == ["1.0", "1.0"]
    assert versions(build_runtime(SIM, cache), "sim", "numpy") == ["2.0", "2.0"]


def test_a_runtime_has_none_of_this_installations_packages(wheels, cache):
    done = subprocess.run([build_runtime(SIM, cache).python, "-c", "import pytest"], stderr=-1)
    assert b"No module named 'pytest'" in done.stderr


def test_building_runs_no_code_of_a_package(wheels, cache, tmp_path):
    ran = tmp_path / "ran"
    code = f"import pathlib; pathlib.Path({str(ran)!r}).touch()\n"
    files = dict.fromkeys(("sim.pth", "sitecustomize.py", "compileall.py", "sim.py"), code)
    add_wheel(wheels, "sim", "2.0", files)
    runtime = build_runtime(RuntimeSpec(requirements=["sim"], pins=resolve(["sim"])), cache)
    assert str(runtime.packages) in runtime.interpreter.prefixes
    assert list(runtime.packages.rglob("sim.*.pyc")) and not ran.exists()
    subprocess.run([runtime.python, "-c", ""], check=True)
    assert ran.exists(), "the test would not have noticed"


@pytest.mark.parametrize("needs", ["raw", "raw @ {project}", "raw @ {archive}"])
def test_a_source_package_is_named_and_never_built(wheels, cache, tmp_path, needs):
    setup = f"open({str(tmp_path / 'ran')!r}, 'w')"
    project, archive = write_files(tmp_path / "raw", {"setup.py": setup}), wheels / "raw-1.0.tar.gz"
    with tarfile.open(archive, "w:gz") as packed:
        packed.add(project, "raw-1.0")
    needs = needs.format(project=project.as_uri(), archive=archive.as_uri())
    add_wheel(wheels, "outer", "1.0", requires=[needs])
    with pytest.raises(BuildError, match=r"(?s)Cannot install outer .*\braw\b") as raised:
        build_runtime(RuntimeSpec(requirements=["outer"]), cache)
    assert not (tmp_path / "ran").exists() and str(tmp_path) not in str(raised.value)
    assert not [path for path in cache.glob("runtimes/python-*") if path.is_dir()]


def test_many_callers_build_once(wheels, cache, monkeypatch):
    started, run = [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda *a, **k: started.append(a) or run(*a, **k))
    with ThreadPoolExecutor(4) as threads:
        built = set(threads.map(lambda _: build_runtime(SIM, cache), range(4)))
    assert built == {build_runtime(SIM, cache)} and len(started) == 1


KILLED = """
import os, sys
from pathlib import Path
from blindtrial_eval.isolation import runtimes

def half(requirements, pins, target):
    (target / "sim.py").write_text("VERSION = 'half'")
    os.kill(os.getpid(), 9)

runtimes.install = half
runtimes.build_runtime(runtimes.RuntimeSpec(requirements=["sim"]), Path(sys.argv[1]))
"""


def test_a_build_that_was_killed_is_done_again(wheels, cache):
    assert subprocess.run([sys.executable, "-c", KILLED, cache]).returncode == -signal.SIGKILL
    assert list(cache.glob("runtimes/*.draft-*"))
    assert versions(build_runtime(SIM, cache), "sim") == ["1.0"]
    assert not list(cache.glob("runtimes/*.draft-*"))


def test_another_user_can_read_it_whatever_the_umask(wheels, cache, tmp_path):
    before = os.umask(0o077)
    try:
        folder = write_files(tmp_path / "own", {"data/a.txt": "a", "tool": "#!/bin/sh"})
        (folder / "tool").chmod(0o700)
        digest = keep_files(files_in(folder, names := ["data", "tool"]), cache)
        spec = RuntimeSpec(requirements=["sim"], files=names, digest=digest)
        runtime = build_runtime(spec, cache)
    finally:
        os.umask(before)
    for top in (runtime.packages, runtime.files):
        for path in (top, *top.rglob("*")):
            assert path.stat().st_mode & (0o005 if path.is_dir() else 0o004), path
    assert stat.S_IMODE((runtime.files / "tool").stat().st_mode) == 0o755


def test_files_alone_start_no_installer_and_altered_ones_are_refused(cache, tmp_path, monkeypatch):
    monkeypatch.setattr(subprocess, "Popen", None)
    digests = [
        keep_files(files_in(write_files(tmp_path / text, {"a.py": text}), ["a.py"]), cache)
        for text in "xy"
    ]
    runtime = build_runtime(RuntimeSpec(files=["a.py"], digest=digests[0]), cache)
    assert (runtime.python, (runtime.files / "a.py").read_text()) == (sys.executable, "x")
    zip_of(digests[0], cache).replace(zip_of(digests[1], cache))
    with pytest.raises(BuildError, match="altered"):
        build_runtime(RuntimeSpec(files=["a.py"], digest=digests[1]), cache)


def test_pips_file_is_obeyed_until_uv_has_indexes_of_its_own(wheels, tmp_path, monkeypatch):
    forget_indexes(monkeypatch, tmp_path)
    monkeypatch.setenv("UV_OFFLINE", "1")
    pip = f"[global]\nno-index = true\n[install]\nfind-links =\n  {tmp_path}/gone\n  {wheels}"
    monkeypatch.setenv("PIP_CONFIG_FILE", str(write_files(tmp_path, {"pip": pip}) / "pip"))
    assert "sim==1.0" in resolve(["sim"])
    for name in ("sim", "numpy", "gymnasium"):
        add_wheel(tmp_path / "other", name, "0.5")
    uv = f'no-index = true\nfind-links = ["{tmp_path}/other"]'
    write_files(tmp_path, {"settings/uv/uv.toml": uv})
    assert "sim==0.5" in resolve(["sim"])


def test_a_uv_file_in_the_current_folder_is_not_obeyed(wheels, tmp_path, monkeypatch):
    monkeypatch.chdir(write_files(tmp_path, {"uv.toml": 'override-dependencies = ["numpy==2.0"]'}))
    assert "numpy==1.0" in resolve(["sim"])


def test_a_private_index_gets_its_password_and_no_error_or_file_holds_it(
    wheels, cache, tmp_path, monkeypatch
):
    class Index(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            name = self.path.strip("/").rpartition("/")[2]
            links = "".join(f'<a href="/{p.name}">a</a>' for p in wheels.glob(f"{name}-*"))
            body = (wheels / name).read_bytes() if name.endswith(".whl") else links.encode()
            known = self.headers["Authorization"] == "Basic bWU6aHVudGVyMg=="
            self.send_response(401 if not known else 400 if name == "broken" else 200)
            self.send_header("Content-Type", "text/html")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body * (self.command == "GET"))

        do_HEAD = do_GET

    forget_indexes(monkeypatch, tmp_path)
    monkeypatch.setattr(sys, "stderr", io.StringIO())
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Index) as index:
        threading.Thread(target=index.serve_forever, args=(0.01,)).start()
        try:
            address = f"127.0.0.1:{index.server_port}"
            monkeypatch.setenv("PIP_INDEX_URL", f"http://me:hunter2@{address}/private/")
            assert versions(build_runtime(SIM, cache), "sim") == ["1.0"]
            with pytest.raises(BuildError, match=r"(?s)broken.*400") as raised:
                resolve(["broken"])
        finally:
            index.shutdown()
    stored = b"".join(path.read_bytes() for path in cache.glob("*/*/lib/*/*/*.dist-info/*"))
    assert b"Name: sim" in stored
    for word in ("hunter2", "127.0.0.1", "/private"):
        assert word not in f"{raised.value} {stored}"
