"""Finds bubblewrap on this machine, and builds its command line."""

import os
import platform
import re
import shutil
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from blindtrial_eval.isolation.errors import SandboxUnavailable
from blindtrial_eval.isolation.limits import MIB, Limits
from blindtrial_eval.isolation.mounts import (
    AGENT_FOLDER,
    PACKAGE_FOLDER,
    SCRATCH,
    Interpreter,
    Mount,
    find_mounts,
    mount_flags,
    package_mounts,
)
from blindtrial_eval.isolation.syscalls import MACHINES

_NOBODY = "65534"
# Where checkouts and settings are often kept, in containers above all.
_PRIVATE = ("/usr/src", "/usr/local/src", "/usr/local/etc")
_FORKER_FLAGS = ("--cap-add", "CAP_SYS_ADMIN", "--cap-add", "CAP_SETPCAP")
_DEVICES = ("null", "zero", "full", "random", "urandom")
# Left alone, each of these starts a thread for every core, and reserves memory for it.
_ONE_THREAD = (
    *("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS"),
    *("NUMBA_NUM_THREADS", "NUMEXPR_NUM_THREADS", "RAYON_NUM_THREADS", "GOMAXPROCS"),
)


@dataclass(frozen=True)
class Sandbox:
    """Paths of this machine: another machine finds its own. `setpriv` is for root alone."""

    bwrap: str
    setpriv: str | None
    python: str
    python_path: tuple[str, ...]
    mounts: tuple[Mount, ...]
    hidden: tuple[str, ...]

    @classmethod
    def build(
        cls,
        interpreter: Interpreter,
        packages: Iterable[str],
        hidden: Iterable[str | os.PathLike[str]],
    ) -> Self:
        """Show this installation's `packages`, but nothing `hidden`, even inside what is shown."""
        covered = tuple(str(Path(path).resolve()) for path in (*hidden, *_PRIVATE))
        return cls(
            bwrap=_program("bwrap"),
            setpriv=_program("setpriv") if os.geteuid() == 0 else None,
            python=interpreter.executable,
            python_path=(PACKAGE_FOLDER, *interpreter.user_packages),
            mounts=(*find_mounts(interpreter, covered), *package_mounts(packages)),
            hidden=covered,
        )

    def with_folders(self, on_path: Iterable[Path], others: Iterable[Path] = ()) -> Self:
        """Also show these, read-only and under their own names. Python imports from `on_path`."""
        imported = [str(folder.absolute()) for folder in on_path]
        names = [*imported, *(str(folder.absolute()) for folder in others)]
        mounts = (Mount(str(Path(name).resolve()), name) for name in dict.fromkeys(names))
        return replace(
            self, python_path=(*self.python_path, *imported), mounts=(*self.mounts, *mounts)
        )

    def command(self, folder: Path | None, limits: Limits, *, forks: bool = False) -> list[str]:
        """bubblewrap and its flags, to be followed by more flags or by a program.

        The sandbox ends with the thread that starts it, unless it `forks`. Then its first process
        has the power to make namespaces, and must itself take that from the code that it runs.
        """
        mounts = [*self.mounts, *([Mount(str(folder.resolve()), AGENT_FOLDER)] if folder else [])]
        files = mount_flags(mounts, self.hidden)
        tied = [] if forks else ["--die-with-parent"]
        start = [self.bwrap, *tied]
        if self.setpriv:
            # Started by root, an agent would be root to the kernel. But another user may be unable
            # to reach the files, so an outer bubblewrap first lays them out.
            start += [*files, "--bind", "/proc", "/proc", "--dev", "/dev"]
            start += ["--dir", SCRATCH, "--ro-bind", self.bwrap, "/bwrap"]
            start += ["--ro-bind", self.setpriv, "/setpriv", "--chdir", "/", "/setpriv"]
            start += ["--reuid", _NOBODY, "--regid", _NOBODY, "--clear-groups", "--inh-caps=-all"]
            start += ["/bwrap", *tied]
            files = mount_flags([Mount(target, target) for _, target in mounts], ())
        return [
            *start,
            *("--unshare-all", "--unshare-user", "--cap-drop", "ALL"),
            *("--uid", _NOBODY, "--gid", _NOBODY, "--hostname", "sandbox"),
            *("--new-session", "--as-pid-1"),
            *("--size", str(limits.scratch_mb * MIB), "--tmpfs", SCRATCH),
            *("--dir", AGENT_FOLDER, *files),
            *_device_flags(),
            *("--proc", "/proc", "--remount-ro", "/", "--chdir", "/"),
            *(_FORKER_FLAGS if forks else ("--disable-userns", "--remount-ro", "/proc")),
            "--clearenv",
            *(word for pair in self._environment().items() for word in ("--setenv", *pair)),
        ]

    def _environment(self) -> dict[str, str]:
        return dict.fromkeys(_ONE_THREAD, "1") | {
            "PATH": f"{Path(self.python).parent}:/usr/local/bin:/usr/bin:/bin",
            "HOME": SCRATCH,
            "TMPDIR": SCRATCH,
            "USER": "agent",
            "LANG": "C.UTF-8",
            "MALLOC_ARENA_MAX": "2",
            "MPLBACKEND": "agg",
            "NUMBA_CACHE_DIR": f"{SCRATCH}/.numba",
            "PYTHONPATH": ":".join(self.python_path),
            "PYTHONHASHSEED": "0",
            "PYTHONUNBUFFERED": "1",
            "PYTHONDONTWRITEBYTECODE": "1",
        }


def _device_flags() -> list[str]:
    """No terminals, and shared memory counts as scratch space."""
    flags = [word for name in _DEVICES for word in ("--dev-bind", f"/dev/{name}", f"/dev/{name}")]
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        flags += ["--symlink", f"/proc/self/fd/{number}", f"/dev/{name}"]
    return [*flags, "--symlink", "/proc/self/fd", "/dev/fd", "--symlink", SCRATCH, "/dev/shm"]


def check_system(advice: str) -> None:
    """Raise `SandboxUnavailable` if this machine lacks what a sandbox needs."""
    version = [int(number) for number in re.findall(r"\d+", platform.release())[:2]]
    # Before 5.14, all of a user's sandboxes would share one limit on processes.
    if platform.system() != "Linux" or platform.machine() not in MACHINES or version < [5, 14]:
        here = f"{platform.system()} {platform.release()} on {platform.machine()}"
        raise SandboxUnavailable(f"There is no sandbox for {here}. {advice}")
    if not Path("/proc/thread-self/children").exists():
        raise SandboxUnavailable(
            "This kernel was built without CONFIG_PROC_CHILDREN, so agents cannot be measured."
        )
    _program("bwrap", advice)
    if os.geteuid() == 0:
        _program("setpriv", advice)


def _program(name: str, advice: str = "") -> str:
    if not (path := shutil.which(name)):
        package = "bubblewrap" if name == "bwrap" else "util-linux"
        raise SandboxUnavailable(f"{name}, of the package {package}, is not installed. {advice}")
    return str(Path(path).resolve())
