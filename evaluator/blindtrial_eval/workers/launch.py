"""How a worker for one recipe is started: on which Python, and in the sandbox or not."""

import os
import pickle
import platform
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from blindtrial_envs.gym.finding import Allowed
from blindtrial_eval.isolation.bubblewrap import Sandbox
from blindtrial_eval.isolation.limits import Limits
from blindtrial_eval.isolation.mounts import AGENT_FOLDER, package_mounts
from blindtrial_eval.isolation.runtimes import Runtime
from blindtrial_eval.isolation.syscalls import sandbox_filter

PACKAGES = ("blindtrial_envs", "blindtrial_eval")
# `Sandbox.command` reads only the size of the scratch folder.
LIMITS = Limits(0, 0, 0, 0, scratch_mb=1024, output_kb=0)

# Our packages are loaded by their folders, which may lie beside a NumPy that is not the runtime's.
_BOOT = """
import os, pickle, sys
from importlib.util import module_from_spec, spec_from_file_location
requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
os.dup2(2, 1)
setup = pickle.load(requests)
sys.path[:0] = setup["path"]
for name, folder in setup["packages"].items():
    spec = spec_from_file_location(name, os.path.join(folder, "__init__.py"))
    sys.modules[name] = module_from_spec(spec)
from blindtrial_eval.workers.inside import serve
serve(setup, requests, replies)
"""
# The sandbox's first process, whose end ends all. It ends with the worker, or when its lifeline
# closes: bubblewrap's own signal at our death does not get past the change from root.
_FIRST_PROCESS = """
import _thread, os, sys
os.set_inheritable(lifeline := int(sys.argv[1]), False)
worker = os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ)
_thread.start_new_thread(lambda: (os.read(lifeline, 1), os._exit(0)), ())
while (ended := os.wait())[0] != worker:
    pass
status = os.waitstatus_to_exitcode(ended[1])
os._exit(status if status >= 0 else 128 - status)
"""
_SETTINGS = {
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
    "PYTHONHASHSEED": "0",
    "PYTHONUNBUFFERED": "1",
}


@dataclass(frozen=True)
class Launch:
    """Equal launches give workers that can stand in for each other.

    `recipe` is JSON. `path` goes first on the module path. Without a `folder` to work in, the
    worker gets one of its own. What a `quiet` worker's environments print is dropped.
    """

    recipe: str
    allowed: Allowed
    drawing: bool
    quiet: bool
    runtime: Runtime | None = None
    sandbox: Sandbox | None = None
    path: tuple[str, ...] = ()
    folder: str | None = None

    def start(
        self, scratch: Path, board: int, lifeline: int, theirs: ExitStack
    ) -> tuple["subprocess.Popen[bytes]", bytes]:
        """Return the process, and what it must be sent first.

        `scratch` is a folder as the worker sees it. `board` is an open file, named `board` in
        there unless there is a sandbox.
        """
        files = self.runtime and (AGENT_FOLDER if self.sandbox else str(self.runtime.files))
        mounts = zip(PACKAGES, package_mounts(PACKAGES), strict=True)
        setup = {
            "recipe": self.recipe,
            "allowed": self.allowed,
            "drawing": self.drawing,
            "quiet": self.quiet,
            "sandboxed": bool(self.sandbox),
            "owner": os.getpid(),
            "board": board if self.sandbox else str(scratch / "board"),
            "folder": self.folder or str(scratch / "work"),
            "files": files,
            "path": [files, *self.path] if files else self.path,
            "packages": {name: own.target if self.sandbox else own.source for name, own in mounts},
        }
        command = [self.runtime.python if self.runtime else sys.executable, "-P", "-c", _BOOT]
        environment, passed = {**_SETTINGS, **os.environ}, []
        if self.runtime and self.runtime.packages:
            environment.pop("PYTHONPATH", None)
        if self.sandbox:
            environment, passed = {}, [board, _filter_file(theirs), lifeline]
            command = [
                *self.sandbox.command(self.runtime.files if self.runtime else None, LIMITS),
                *("--die-with-parent", "--seccomp", str(passed[1])),
                *(self.sandbox.python, "-I", "-S", "-c", _FIRST_PROCESS, str(lifeline)),
                *(self.sandbox.python, *command[1:]),
            ]
        process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE if self.quiet else None,
            pass_fds=passed,
            env=environment,
            start_new_session=True,  # Ctrl-C is for the owner, who then ends the workers
        )
        return process, pickle.dumps(setup, protocol=4)


def _filter_file(closing: ExitStack) -> int:
    reader, writer = os.pipe()
    closing.callback(os.close, reader)
    with os.fdopen(writer, "wb") as rules:
        rules.write(sandbox_filter(platform.machine()))
    return reader
