"""Hosted agents cannot read the allowed modules and plug-ins that lie beside the server."""

import compileall
import json
import subprocess
import sys
import sysconfig
import venv
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

from blindtrial_eval.hosted.submission.packing import pack
from tests.support.hosting import real_sandbox, write_files
from tests.support.jobs import ByHand, small, submit
from tests.support.server import serving

# It reports every file under `folder` that holds the word, as source, bytecode or data.
READER = """
import os, gymnasium, numpy, blindtrial, public, company.tools
found = []
for top, folders, files in os.walk({folder!r}):
    folders[:] = [name for name in folders if not name.startswith(("numpy", "gymnasium"))]
    for name in files:
        try:
            if b"private word" in open(os.path.join(top, name), "rb").read():
                found.append(os.path.relpath(os.path.join(top, name), {folder!r}))
        except OSError:
            pass
print(sorted(found))
raise SystemExit
def agent(observation): return 1
"""
SECRET = "WORD = 'private word'"


def install(site, name, files, **metadata):
    """Lay a distribution out as pip does."""
    metadata = {"METADATA": f"Name: {name}\nVersion: 1\n\n{next(iter(files.values()))}", **metadata}
    files = files | {f"{name}-1.dist-info/{file}": text for file, text in metadata.items()}
    record = "".join(f"{file},,\n" for file in files)
    write_files(site, files | {f"{name}-1.dist-info/RECORD": record})


def plug_in(target):
    return {"entry_points.txt": f"[blindtrial.domains]\n{target.replace('_', '-')} = {target}:D"}


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """A virtualenv that stands for the server's own, and the folders on its path."""
    real_sandbox()
    venv.create(folder := tmp_path_factory.mktemp("python"), symlinks=True)
    folder.chmod(0o755)
    ours, [site] = Path(sysconfig.get_path("purelib")), folder.glob("lib/*/site-packages")
    needed = ("numpy*", "gymnasium*", "cloudpickle", "farama_*", "typing_extensions.py")
    subprocess.run(["cp", "-rp", *(p for n in needed for p in ours.glob(n)), site], check=True)
    install(site, "public", {"public.py": "", "company/tools.py": ""})

    write_files(site, {"loose.py": SECRET, "bare/__init__.py": "", "bare/maps/a.txt": SECRET})
    lab = ("lab/__init__.py", "lab/envs.py", "lab_helper.py", "lab_data/a.csv", "company/lab.py")
    install(site, "lab", dict.fromkeys((*lab, "../../../bin/lab-tool"), SECRET))
    dock = dict.fromkeys(("dock.py", "dock_kernels/a.py"), SECRET)
    install(site, "dock", dock, **plug_in("dock"))

    project = folder / "lib/project"
    write_files(project, dict.fromkeys(("src/edited/__init__.py", "notes/theta.toml"), SECRET))
    origin = json.dumps({"url": project.as_uri(), "dir_info": {"editable": True}})
    metadata = {"direct_url.json": origin, **plug_in("edited")}
    install(site, "edited", {"edited.pth": str(project / "src")}, **metadata)

    extra = write_files(folder / "lib/extra", {"on_path.py": SECRET, "its_helper.py": SECRET})
    with zipfile.ZipFile(archive := folder / "lib/archive.zip", "w") as zipped:
        zipped.writestr("zipped.py", SECRET)
    for source in (site / "loose.py", site / "dock.py", site / "lab/envs.py", extra / "on_path.py"):
        assert compileall.compile_file(source, quiet=1)
    return folder, [site, project / "src", extra, archive]


@pytest.fixture
def read(python, tmp_path, monkeypatch):
    """Rehearse the reader, and return the files in which it found the word."""
    folder, path = python
    monkeypatch.setattr("sys.path", [*sys.path, *map(str, path)])
    source = READER.format(folder=str(folder))
    upload = pack(write_files(tmp_path / "reader", {"a.py": source}))

    def play(allowed, worker_has_the_flag=True):
        settings = {"workers": 0, "agent_python": folder, "allowed_modules": allowed}
        with serving(tmp_path / "home", **settings) as host:
            submit(host.team(host.create(small())), upload)
            worker = ByHand(host)
            order = worker.next()
            if not worker_has_the_flag:
                order = replace(order, host=replace(order.host, allowed=()))
            output = worker.play(order).output
        assert output.startswith("["), output
        return json.loads(output.splitlines()[0].replace("'", '"'))

    return play


ALLOWED = ["loose", "bare.maps", "lab.envs", "on_path", "zipped"]


def test_allowed_modules_and_plug_ins_are_hidden_and_libraries_are_not(read):
    libraries = ["gymnasium.envs", "numpy", "blindtrial", "cloudpickle", "json", "absent"]
    assert read([*ALLOWED, *libraries]) == []


def test_plug_ins_are_hidden_with_no_flag_and_nothing_else_is(read):
    found = read([])
    assert {"lib/archive.zip", "lib/extra/its_helper.py", "bin/lab-tool"} < set(found)
    assert any(file.endswith("lab/envs.py") for file in found)
    assert [file for file in found if "dock" in file or "project" in file] == []


def test_a_module_in_a_shared_namespace_is_hidden_alone(read):
    assert [file for file in read(["company.lab"]) if "lab" in file] == []


def test_a_worker_without_the_flag_hides_what_its_server_allows(read, tmp_path):
    with serving(tmp_path / "home", workers=0, allowed_modules=ALLOWED[:2]):
        pass
    assert read(ALLOWED[2:], worker_has_the_flag=False) == []
