"""The sandbox that agents get on this machine."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from blindtrial_eval.hosted.submission.manifest import Manifest
from blindtrial_eval.isolation.bubblewrap import Sandbox, check_system
from blindtrial_eval.isolation.errors import SandboxUnavailable
from blindtrial_eval.isolation.limits import Limits
from blindtrial_eval.isolation.mounts import ask_interpreter
from blindtrial_eval.isolation.private_code import COMPILED, PUBLIC_PACKAGES, private_code
from blindtrial_eval.isolation.runtimes import Runtime
from blindtrial_eval.spec.hosted import HostedSpec

if TYPE_CHECKING:
    from blindtrial_eval.isolation.process import SandboxProcess

_PYTHON_RUNNER = "blindtrial_eval.hosted.inside"
_TEMPLATE = "blindtrial_eval.hosted.inside.template"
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
        manifest: Manifest,
        cancelled: Callable[[], bool] = lambda: False,
    ) -> "SandboxProcess":
        """Get ready to play one lane: if it can be, in a copy of the Python agent's template."""
        # Linux only
        from blindtrial_eval.hosted.templates import fork_lane
        from blindtrial_eval.isolation.forking.template import Template
        from blindtrial_eval.isolation.process import SandboxProcess

        limits = _limits(spec)
        if manifest.command:
            return SandboxProcess(self, folder, limits, manifest.command, cancelled)
        named = json.dumps({"agent": manifest.agent, "params": manifest.params}).encode() + b"\n"
        key = (self, folder.resolve(), folder.stat().st_ctime_ns, limits, named)
        template = partial(Template, self, folder, limits, _TEMPLATE, named, cancelled)
        return fork_lane(key, template, cancelled) or SandboxProcess(
            self, folder, limits, _PYTHON_RUNNER, cancelled, named
        )


def _limits(spec: HostedSpec) -> Limits:
    return Limits(
        spec.cpu_seconds,
        spec.backstop_seconds,
        spec.memory_mb,
        spec.processes,
        spec.scratch_mb,
        spec.output_kb,
    )


def find_sandbox(
    python: str | os.PathLike[str] | Runtime | None = None,
    hidden: Iterable[str | os.PathLike[str]] = (),
    modules: Iterable[str] = (),
) -> AgentSandbox:
    """Return a sandbox that has just been tried, or raise `SandboxUnavailable`.

    `python` is what agents run on, by default this one; it needs NumPy and Gymnasium, but not
    Blindtrial. `hidden` paths stay invisible even inside a folder that is mounted. So does
    the code of `modules` and of every plug-in domain, as it is installed here.
    """
    check_system(_REQUIREMENTS)
    if isinstance(python, Runtime):
        interpreter = python.interpreter
    else:
        chosen = os.fspath(python or sys.executable)
        interpreter = ask_interpreter(f"{chosen}/bin/python" if Path(chosen).is_dir() else chosen)
    private = (*hidden, COMPILED, *private_code(modules, interpreter))
    sandbox = AgentSandbox.build(interpreter, PUBLIC_PACKAGES, private)
    from blindtrial_eval.isolation.process import SandboxProcess  # Linux only

    try:
        SandboxProcess(sandbox, None, _limits(HostedSpec()), _PYTHON_RUNNER).close()
    except SandboxUnavailable as error:
        if isinstance(python, Runtime):
            raise SandboxUnavailable(f"No agent can start with these libraries: {error}") from error
        if missing := re.search(r"No module named '([\w.]+)'", str(error)):
            raise SandboxUnavailable(
                f"The agents' Python has no {missing[1]}. It needs NumPy and Gymnasium, but "
                f"not Blindtrial: {sandbox.python} -m pip install numpy gymnasium"
            ) from error
        raise SandboxUnavailable(f"{error}\n{_REQUIREMENTS}") from error
    return sandbox
