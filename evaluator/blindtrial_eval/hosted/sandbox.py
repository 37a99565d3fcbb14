"""The sandbox that agents get on this machine."""

import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from blindtrial_envs import engine
from blindtrial_eval.hosted.private_code import PUBLIC_PACKAGES, private_code
from blindtrial_eval.isolation.bubblewrap import Sandbox, check_system
from blindtrial_eval.isolation.errors import SandboxUnavailable
from blindtrial_eval.isolation.limits import Limits
from blindtrial_eval.isolation.mounts import ask_interpreter
from blindtrial_eval.spec.hosted import HostedSpec

if TYPE_CHECKING:
    from blindtrial_eval.isolation.process import SandboxProcess

_PYTHON_RUNNER = "blindtrial_eval.hosted.inside"
# Numba keeps every domain here, compiled: secret plug-ins too.
_COMPILED = Path(engine.__file__).with_name("__pycache__")
_REQUIREMENTS = (
    "Hosted agents need Linux 5.14 or later on x86-64 or ARM64, with bubblewrap 0.8 or later "
    "(apt install bubblewrap) and user namespaces allowed; docs/operations.md has the details."
)


class AgentSandbox(Sandbox):
    def __str__(self) -> str:
        return (
            f"Hosted agents run in bubblewrap on {self.python}, with that Python's libraries and "
            "this installation's Blindtrial. No cgroup is used: memory is limited strictly for "
            "each process, and ten times a second for their sum."
        )

    def start(
        self,
        folder: Path,
        spec: HostedSpec,
        command: list[str] | None = None,
        cancelled: Callable[[], bool] = lambda: False,
    ) -> "SandboxProcess":
        """Get ready to run the submission's `command`, or else its Python agent."""
        from blindtrial_eval.isolation.process import SandboxProcess  # Linux only

        limits = Limits(
            spec.cpu_seconds,
            spec.backstop_seconds,
            spec.memory_mb,
            spec.processes,
            spec.scratch_mb,
            spec.output_kb,
        )
        return SandboxProcess(self, folder, limits, command or _PYTHON_RUNNER, cancelled)


def find_sandbox(
    python: str | os.PathLike[str] | None = None,
    hidden: Iterable[str | os.PathLike[str]] = (),
    modules: Iterable[str] = (),
) -> AgentSandbox:
    """Return a sandbox that has just been tried, or raise `SandboxUnavailable`.

    `python` is what agents run on, by default this one; it needs NumPy and Gymnasium, but not
    Blindtrial. `hidden` paths stay invisible even inside a folder that is mounted. So does
    the code of `modules` and of every plug-in domain, as it is installed here.
    """
    check_system(_REQUIREMENTS)
    chosen = os.fspath(python or sys.executable)
    interpreter = ask_interpreter(f"{chosen}/bin/python" if Path(chosen).is_dir() else chosen)
    private = (*hidden, _COMPILED, *private_code(modules, interpreter))
    sandbox = AgentSandbox.build(interpreter, PUBLIC_PACKAGES, private)
    with tempfile.TemporaryDirectory() as empty:
        Path(empty).chmod(0o755)
        try:
            sandbox.start(Path(empty), HostedSpec()).close()
        except SandboxUnavailable as error:
            if missing := re.search(r"No module named '([\w.]+)'", str(error)):
                raise SandboxUnavailable(
                    f"The agents' Python has no {missing[1]}. It needs NumPy and Gymnasium, but "
                    f"not Blindtrial: {sandbox.python} -m pip install numpy gymnasium"
                ) from error
            raise SandboxUnavailable(f"{error}\n{_REQUIREMENTS}") from error
    return sandbox
