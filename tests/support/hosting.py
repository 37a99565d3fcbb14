"""Short ways to play a submission in the real sandbox, without a server."""

import os
import platform
import tempfile
from functools import cache
from pathlib import Path

import pytest

from blindtrial_eval.hosted.lane import play_lane
from blindtrial_eval.hosted.sandbox import find_sandbox
from blindtrial_eval.hosted.submission.archive import unpack
from blindtrial_eval.hosted.submission.packing import pack
from blindtrial_eval.isolation.errors import SandboxUnavailable
from blindtrial_eval.spec.draws import Draw
from blindtrial_eval.spec.hosted import HostedSpec
from blindtrial_eval.spec.reading import read_competition
from tests.support.cars import car

FORKS = platform.machine() == "x86_64"


@cache
def real_sandbox():
    """Skips the test where there is none, except in CI."""
    try:
        return find_sandbox()
    except SandboxUnavailable as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))


def count_forks(monkeypatch):
    """A list that gains the template of each lane that is forked."""
    from blindtrial_eval.isolation.forking.template import Template  # Linux only

    def counted(template, *arguments):
        copy = fork(template, *arguments)
        forks.append(template)
        return copy

    forks, fork = [], Template.fork
    monkeypatch.setattr(Template, "fork", counted)
    return forks


def never_fork(monkeypatch):
    monkeypatch.setattr("blindtrial_eval.hosted.templates.fork_lane", lambda *_: None)


def write_files(folder, files):
    for name, content in files.items():
        (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return Path(folder)


def unpacked(path, parent):
    """Pack and unpack a submission, into a new folder under `parent`."""
    private = Path(tempfile.mkdtemp(dir=parent))
    (private / "upload.zip").write_bytes(pack(path))
    unpack(private / "upload.zip", private / "agent", HostedSpec())
    return private / "agent"


def small_draw(secret=bytes(32), task=(), **hosted):
    competition = car(**{"episodes": 1, "max_episode_steps": 20, **dict(task)})
    competition["tasks"][0].setdefault("theta", {} if "domain" in task else {"start": "fixed"})
    return Draw(read_competition(competition | {"hosted": hosted}), secret, "validation")


def play_files(tmp_path, files, draw=None, sandbox=None, **options):
    """Play lane 0 of a submission that holds these files."""
    folder = unpacked(write_files(tempfile.mkdtemp(dir=tmp_path), files), tmp_path)
    return play_lane(sandbox or real_sandbox(), folder, draw or small_draw(), "car", 0, **options)
