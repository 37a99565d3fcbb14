"""Sandboxes that serve request after request, as environments' do."""

import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from blindtrial_eval.isolation.errors import AgentFailed
from blindtrial_eval.isolation.limits import Limits
from blindtrial_eval.isolation.process import SandboxProcess, wait_for_any
from tests.support.hosting import real_sandbox, write_files

LIMITS = Limits(math.inf, math.inf, 256, 8, 1, 1, drops_output=True, subject="environment")


@pytest.fixture
def start():
    def start(*command, sandbox=None):
        process = SandboxProcess(sandbox or real_sandbox(), None, LIMITS, list(command))
        stack.enter_context(closing(process)).begin()
        return process

    with ExitStack() as stack:
        yield start


def test_it_outlives_its_thread_and_keeps_the_end_of_its_output(start):
    script = "read a; yes | head -c 500000 >&2; echo last >&2; echo $a; read b"
    with ThreadPoolExecutor(1) as pool:
        process = pool.submit(start, "sh", "-c", script).result()
    process.write(b"here\n")
    assert process.read_line(10) == b"here\n"
    process.close()
    assert (len(process.output), process.output[-7:]) == (1024, b"y\nlast\n")


def test_each_of_several_has_its_own_deadline(start):
    quick, stuck = start("cat"), start("sleep", "20")
    quick.write(b"!")
    assert wait_for_any([quick, stuck]) == [quick]
    assert quick.read(1) == b"!"
    stuck.watchdog.allow_only(0.2)
    assert wait_for_any([quick, stuck]) == [stuck]
    with pytest.raises(AgentFailed, match=r"environment was waited for more than 0\.2 s"):
        stuck.read(1)


def test_extra_folders_are_imported_from_but_not_written_to(start, tmp_path):
    folder = write_files(tmp_path / "lab", {"lab.py": "import os; print(os.access(__file__, 2))"})
    (folder / "lab.py").chmod(0o666)
    process = start("python", "-c", "import lab", sandbox=real_sandbox().with_folders([folder]))
    assert process.read_line(10) == b"False\n"
