"""The sandbox that environments get on this machine. It is the agents', with other files in it."""

import os
import stat
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

from blindtrial_eval.isolation.bubblewrap import Sandbox, check_system
from blindtrial_eval.isolation.errors import SandboxUnavailable
from blindtrial_eval.isolation.mounts import SCRATCH, Mount, ask_interpreter
from blindtrial_eval.isolation.private_code import COMPILED, installation_stamp, private_code
from blindtrial_eval.isolation.runtimes import Runtime
from blindtrial_eval.workers.launch import LIMITS, PACKAGES

_TRY_SECONDS = 120


def check_sandbox() -> None:
    """Raise `SandboxUnavailable` if this machine has none."""
    check_system("")
    _own_sandbox()


# A failure is not remembered, so a machine that is repaired needs no restart.
@lru_cache(maxsize=1)
def _own_sandbox() -> Sandbox:
    sandbox = Sandbox.build(ask_interpreter(sys.executable), PACKAGES, ())
    command = [*sandbox.command(None, LIMITS), sandbox.python, "-S", "-c", ""]
    try:
        subprocess.run(command, capture_output=True, check=True, timeout=_TRY_SECONDS, env={})
    except (OSError, subprocess.SubprocessError) as error:
        said = (getattr(error, "stderr", None) or b"").decode(errors="replace").strip()
        raise SandboxUnavailable(f"The sandbox did not start: {said or error}") from error
    return sandbox


def module_path(allowed: tuple[str, ...]) -> tuple[str, ...]:
    """This process's. Its own and its script's folder count only if they have an allowed module."""
    roots = {str(root) for root in _roots(allowed)}
    entries = dict.fromkeys(str(Path(entry).absolute()) for entry in sys.path)
    incidental = str(Path.cwd()), str(Path(sys.argv[0]).resolve().parent)
    return tuple(entry for entry in entries if entry in roots or entry not in incidental)


@lru_cache(maxsize=32)
def sandbox_for_modules(
    allowed: tuple[str, ...], path: tuple[str, ...], hidden: tuple[Path, ...]
) -> Sandbox:
    """For code that the operator chose, which sees all that this process can import."""
    sandbox = _own_sandbox()
    covered = (*sandbox.hidden, *(str(own.resolve()) for own in hidden))
    mounts = list(sandbox.mounts)
    for folder in (*map(Path, path), *_roots(allowed)):
        if folder.exists() and not any(mount.shows(folder, covered) for mount in mounts):
            mounts += (Mount(str(own.resolve()), str(own)) for own in _readable(folder))
    return replace(sandbox, mounts=tuple(mounts), hidden=covered)


def sandbox_for_runtime(
    runtime: Runtime, private: tuple[str, ...], hidden: tuple[Path, ...]
) -> Sandbox:
    """For an organizer's code, which must not see the `private` modules or a plug-in domain."""
    return _sandbox_for_runtime(runtime, private, hidden, installation_stamp())


@lru_cache(maxsize=32)
def _sandbox_for_runtime(
    runtime: Runtime, private: tuple[str, ...], hidden: tuple[Path, ...], stamp: object
) -> Sandbox:
    interpreter = runtime.interpreter
    covered = *hidden, COMPILED, *private_code(private, interpreter)
    return Sandbox.build(interpreter, PACKAGES, covered)


def _roots(modules: tuple[str, ...]) -> Iterator[Path]:
    """The folders that these modules are found in. Nothing is imported."""
    for top in {module.partition(".")[0] for module in modules}:
        if top.isidentifier() and (spec := find_spec(top)):
            for place in spec.submodule_search_locations or filter(None, [spec.origin]):
                yield Path(place).absolute().parent


def _readable(folder: Path) -> list[Path]:
    """The folder, or else what it holds."""
    if Path(SCRATCH).is_relative_to(folder):  # it would cover the sandbox's own
        return sorted([*folder.glob("*.py"), *(own.parent for own in folder.glob("*/__init__.py"))])
    # Root's sandbox belongs to another user, who may be unable to enter it.
    if os.geteuid() or not folder.is_dir() or folder.stat().st_mode & stat.S_IXOTH:
        return [folder]
    return [own for own in sorted(folder.iterdir()) if own.name[0] != "." and own.exists()]
