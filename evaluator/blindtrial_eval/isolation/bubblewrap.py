"""Finds bubblewrap, proves that it works here, and spells out its command line."""

import os
import platform
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from blindtrial_envs import engine
from blindtrial_eval.isolation.errors import SandboxUnavailable
from blindtrial_eval.isolation.mounts import (
    AGENT_FOLDER,
    PACKAGE_FOLDER,
    Mount,
    ask_interpreter,
    find_mounts,
    mount_flags,
)
from blindtrial_eval.isolation.private_code import private_code
from blindtrial_eval.isolation.syscalls import MACHINES
from blindtrial_eval.spec.hosted import MIB, HostedSpec

__all__ = ["Sandbox", "SandboxUnavailable", "find_sandbox"]

_NOBODY = "65534"
_SCRATCH = "/tmp"
# Where checkouts and settings are often kept, in containers above all.
_PRIVATE = ("/usr/src", "/usr/local/src", "/usr/local/etc")
# Numba keeps every domain here, compiled: secret plug-ins too.
_COMPILED = Path(engine.__file__).with_name("__pycache__")
_DEVICES = ("null", "zero", "full", "random", "urandom")
# Left alone, each of these starts a thread for every core, and reserves memory for it.
_ONE_THREAD = (
    *("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS"),
    *("NUMBA_NUM_THREADS", "NUMEXPR_NUM_THREADS", "RAYON_NUM_THREADS", "GOMAXPROCS"),
)
_HOW = (
    "Hosted agents need Linux 5.14 or later on x86-64 or ARM64, with bubblewrap 0.8 or later "
    "(apt install bubblewrap) and user namespaces allowed; docs/operations.md has the details."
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

    def __str__(self) -> str:
        return (
            f"Hosted agents run in bubblewrap on {self.python}, with that Python's libraries and "
            "this installation's Blindtrial. No cgroup is used: memory is limited strictly for "
            "each process, and ten times a second for their sum."
        )

    def command(self, folder: Path, limits: HostedSpec) -> list[str]:
        """bubblewrap and its flags, to be followed by more flags or by a program."""
        mounts = [*self.mounts, Mount(str(folder.resolve()), AGENT_FOLDER)]
        files = mount_flags(mounts, self.hidden)
        start = [self.bwrap]
        if self.setpriv:
            # Started by root, an agent would be root to the kernel. But another user may be unable
            # to reach the files, so an outer bubblewrap first lays them out.
            start += ["--die-with-parent", *files, "--bind", "/proc", "/proc", "--dev", "/dev"]
            start += ["--dir", _SCRATCH, "--ro-bind", self.bwrap, "/bwrap"]
            start += ["--ro-bind", self.setpriv, "/setpriv", "--chdir", "/", "/setpriv"]
            start += ["--reuid", _NOBODY, "--regid", _NOBODY, "--clear-groups", "--inh-caps=-all"]
            start += ["/bwrap"]
            files = mount_flags([Mount(target, target) for _, target in mounts], ())
        return [
            *start,
            *("--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL"),
            *("--uid", _NOBODY, "--gid", _NOBODY, "--hostname", "sandbox"),
            *("--die-with-parent", "--new-session", "--as-pid-1"),
            *("--size", str(limits.scratch_mb * MIB), "--tmpfs", _SCRATCH),
            *files,
            *_device_flags(),
            *("--proc", "/proc", "--remount-ro", "/proc", "--remount-ro", "/", "--chdir", "/"),
            "--clearenv",
            *(word for pair in self._environment().items() for word in ("--setenv", *pair)),
        ]

    def _environment(self) -> dict[str, str]:
        return dict.fromkeys(_ONE_THREAD, "1") | {
            "PATH": f"{Path(self.python).parent}:/usr/local/bin:/usr/bin:/bin",
            "HOME": _SCRATCH,
            "TMPDIR": _SCRATCH,
            "USER": "agent",
            "LANG": "C.UTF-8",
            "MALLOC_ARENA_MAX": "2",
            "MPLBACKEND": "agg",
            "NUMBA_CACHE_DIR": f"{_SCRATCH}/.numba",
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
    return [*flags, "--symlink", "/proc/self/fd", "/dev/fd", "--symlink", _SCRATCH, "/dev/shm"]


def find_sandbox(
    python: str | os.PathLike[str] | None = None,
    hidden: Iterable[str | os.PathLike[str]] = (),
    modules: Iterable[str] = (),
) -> Sandbox:
    """Return a sandbox that has just been tried, or raise `SandboxUnavailable`.

    `python` is what agents run on, by default this one; it needs NumPy and Gymnasium, but not
    Blindtrial. `hidden` paths stay invisible even inside a folder that is mounted. So does
    the code of `modules` and of every plug-in domain, as it is installed here.
    """
    _check_system()
    bwrap = _program("bwrap")
    from blindtrial_eval.isolation.process import (
        AgentProcess,  # it builds on this module, and Linux
    )

    chosen = os.fspath(python or sys.executable)
    interpreter = ask_interpreter(f"{chosen}/bin/python" if Path(chosen).is_dir() else chosen)
    private = (*hidden, *_PRIVATE, _COMPILED, *private_code(modules, interpreter))
    covered = tuple(str(Path(path).resolve()) for path in private)
    sandbox = Sandbox(
        bwrap=bwrap,
        setpriv=_program("setpriv") if os.geteuid() == 0 else None,
        python=interpreter.executable,
        python_path=(PACKAGE_FOLDER, *interpreter.user_packages),
        mounts=find_mounts(interpreter, covered),
        hidden=covered,
    )
    with tempfile.TemporaryDirectory() as empty:
        Path(empty).chmod(0o755)
        try:
            AgentProcess(sandbox, Path(empty), HostedSpec(), None).close()
        except SandboxUnavailable as error:
            if missing := re.search(r"No module named '([\w.]+)'", str(error)):
                raise SandboxUnavailable(
                    f"The agents' Python has no {missing[1]}. It needs NumPy and Gymnasium, but "
                    f"not Blindtrial: {sandbox.python} -m pip install numpy gymnasium"
                ) from error
            raise SandboxUnavailable(f"{error}\n{_HOW}") from error
    return sandbox


def _check_system() -> None:
    version = [int(number) for number in re.findall(r"\d+", platform.release())[:2]]
    # Before 5.14, all of a user's sandboxes would share one limit on processes.
    if platform.system() != "Linux" or platform.machine() not in MACHINES or version < [5, 14]:
        here = f"{platform.system()} {platform.release()} on {platform.machine()}"
        raise SandboxUnavailable(f"There is no sandbox for {here}. {_HOW}")
    if not Path("/proc/thread-self/children").exists():
        raise SandboxUnavailable(
            "This kernel was built without CONFIG_PROC_CHILDREN, so agents cannot be measured."
        )


def _program(name: str) -> str:
    if not (path := shutil.which(name)):
        package = "bubblewrap" if name == "bwrap" else "util-linux"
        raise SandboxUnavailable(f"{name}, of the package {package}, is not installed. {_HOW}")
    return str(Path(path).resolve())
