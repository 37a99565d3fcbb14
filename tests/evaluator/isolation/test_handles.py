import os
import select
import signal
import subprocess

import pytest

from blindtrial_eval.isolation.process import _open_handle, _send_kill
from tests.support.hosting import play_files


def test_a_handle_kills_its_process_and_then_no_other():
    with subprocess.Popen(["sleep", "60"]) as process:
        handle = _open_handle(process.pid)
        _send_kill(handle)
        assert select.select([handle], [], [], 30)[0]
    assert process.returncode == -signal.SIGKILL
    with pytest.raises(ProcessLookupError):
        _send_kill(handle)
    os.close(handle)


def test_a_lane_is_played_by_a_python_that_was_built_as_condas_is(tmp_path, monkeypatch):
    monkeypatch.delattr(os, "pidfd_open", raising=False)
    monkeypatch.delattr(signal, "pidfd_send_signal", raising=False)
    assert play_files(tmp_path, {"agent.py": "def coast(observation): return 1"}).failure is None
