import os
import pickle
import subprocess
import sys
import sysconfig
import venv
from dataclasses import replace
from pathlib import Path

import pytest

from blindtrial_eval.hosted.sandbox import find_sandbox
from blindtrial_eval.isolation.errors import SandboxUnavailable
from blindtrial_eval.isolation.mounts import _SYSTEM, Interpreter, find_mounts, mount_flags
from tests.support.hosting import FORKS, play_files, real_sandbox, write_files


def test_a_sandbox_can_be_sent_to_another_process():
    sent = pickle.dumps(real_sandbox())
    assert len(sent) < 10_000
    assert pickle.loads(sent) == real_sandbox()


def test_without_bubblewrap_the_error_says_how_to_get_it(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SandboxUnavailable, match="apt install bubblewrap"):
        find_sandbox()


def test_a_bubblewrap_that_cannot_work_is_quoted(monkeypatch, tmp_path):
    write_files(tmp_path, {"bwrap": "#!/bin/sh\necho 'bwrap: No permissions' >&2; exit 1"})
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    with pytest.raises(SandboxUnavailable, match=r"No permissions\n.*user namespaces"):
        find_sandbox()


@pytest.mark.parametrize("python", ["/nowhere/python", "/bin/true"])
def test_what_is_no_python_is_refused(python):
    real_sandbox()
    with pytest.raises(SandboxUnavailable, match="cannot be the sandbox's Python"):
        find_sandbox(python)


def test_the_agents_python_needs_numpy_and_gymnasium_but_not_blindtrial(tmp_path):
    real_sandbox()
    venv.create(folder := tmp_path / "agents", symlinks=True)
    with pytest.raises(SandboxUnavailable, match=r"has no numpy.*pip install numpy gymnasium"):
        find_sandbox(folder)

    ours, [theirs] = Path(sysconfig.get_path("purelib")), folder.glob("lib/*/site-packages")
    needed = ("numpy", "numpy.libs", "gymnasium", "cloudpickle", "farama_*", "typing_extensions.py")
    subprocess.run(["cp", "-rp", *(p for n in needed for p in ours.glob(n)), theirs], check=True)
    home = write_files(theirs / "home", {"admin-token": "hidden"})
    write_files(theirs, {"database": "hidden", "extra.py": "ACTION = 1"})
    write_files(folder, {"notes": "hidden"})
    source = f"""
import extra, os
print(os.listdir("{home}"), os.path.isfile("{theirs}/database"), os.path.exists("{folder}/notes"))
def agent(observation): return extra.ACTION
"""
    sandbox = find_sandbox(folder / "bin/python", [home, home / "admin-token", theirs / "database"])
    result = play_files(tmp_path, {"a.py": source}, sandbox=sandbox)
    assert (result.error, result.output) == (None, "[] False False\n")
    unhidden = play_files(tmp_path, {"a.py": source}, sandbox=replace(sandbox, hidden=()))
    assert unhidden.output == "['admin-token'] True False\n"


def test_a_python_inside_a_hidden_folder_of_the_system_is_mounted_alone(tmp_path, monkeypatch):
    write_files(tmp_path, {"app/venv/bin/python": "", "app/secret": ""})
    app, python = tmp_path / "app", tmp_path / "app/venv/bin/python"
    monkeypatch.setattr("blindtrial_eval.isolation.mounts._SYSTEM", (*_SYSTEM, tmp_path))
    mounts = find_mounts(Interpreter(str(python), [str(app / "venv")], []), [str(app)])
    command = [real_sandbox().bwrap, *mount_flags(mounts, [str(app)]), "find", app, "-type", "f"]
    assert subprocess.check_output(command, text=True) == f"{python}\n"


def test_an_ordinary_user_has_a_sandbox_too():
    """Root plays the part of one, in a view of the files that any user can read."""
    sandbox = real_sandbox()
    if not sandbox.setpriv:
        pytest.skip("not root, so every other test here shows it")
    code = """
import tempfile, pathlib
from blindtrial_eval.hosted.sandbox import HostedSpec, Manifest, find_sandbox
sandbox, folder = find_sandbox(), pathlib.Path(tempfile.mkdtemp())
agent = sandbox.start(folder, HostedSpec(), Manifest(command=["hostname"]))
agent.begin()
print(agent.read_line(100).decode(), end="")
agent.close()
(folder / "a.py").write_text("print('imported')\\ndef agent(observation): ...")
agent = sandbox.start(folder, HostedSpec(), Manifest(agent="a.py:agent"))
print(agent.output.decode(), end="")  # only a fork has been imported before it begins
agent.close()
"""
    # /tmp comes first, because the checkout may lie in it.
    view = ["--perms", "1777", "--tmpfs", "/tmp", *mount_flags(sandbox.mounts, ())]
    view += ["--bind", "/proc", "/proc", "--dev", "/dev", "--chdir", "/"]
    user = [sandbox.setpriv, "--reuid", "54321", "--regid", "54321", "--clear-groups"]
    environment = {"PATH": os.environ["PATH"], "PYTHONPATH": ":".join(sandbox.python_path)}
    command = [sandbox.bwrap, *view, *user, sys.executable, "-c", code]
    said = subprocess.check_output(command, env=environment, text=True)
    assert said == "sandbox\n" + "imported\n" * FORKS
