"""The host's files that a sandbox sees: the system's programs, one Python, and some packages."""

import json
import os
import shutil
import subprocess
from collections.abc import Collection, Iterable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from blindtrial_eval.isolation.errors import SandboxUnavailable

AGENT_FOLDER = "/agent"
PACKAGE_FOLDER = "/blindtrial"
SCRATCH = "/tmp"
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store")
_SETTINGS = ("ld.so.cache", "alternatives", "java*", "R")
# Not the whole prefix: a virtualenv may have been made in a folder that holds other things.
_OF_A_PREFIX = ("bin", "lib", "lib64", "pyvenv.cfg")

_QUESTION = """
import json, site, sys
user = [site.USER_SITE] if site.ENABLE_USER_SITE and site.USER_SITE in sys.path else []
print(json.dumps([sys.version_info[:2], sys.executable, [sys.prefix, sys.base_prefix], user]))
"""


class Mount(NamedTuple):
    source: str
    target: str

    def shows(self, path: Path, hidden: Iterable[str]) -> bool:
        if not path.is_relative_to(self.target):
            return False
        inside = self.source / path.relative_to(self.target)
        covers = (cover for cover in map(Path, hidden) if cover.is_relative_to(self.source))
        return not any(inside.is_relative_to(cover) for cover in covers)


class Interpreter(NamedTuple):
    executable: str
    prefixes: list[str]
    user_packages: list[str]


def ask_interpreter(python: str) -> Interpreter:
    try:
        command = [str(Path(shutil.which(python) or python).absolute()), "-E", "-c", _QUESTION]
        answer = subprocess.run(command, cwd="/", capture_output=True, check=True, timeout=120)
        version, *rest = json.loads(answer.stdout)
    except (OSError, subprocess.SubprocessError, ValueError, TypeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it does not answer as one"
        raise SandboxUnavailable(f"{python} cannot be the sandbox's Python: {cause}.") from error
    if version < [3, 11]:
        raise SandboxUnavailable(f"The sandbox's Python must be 3.11 or later; {python} is older.")
    return Interpreter(*rest)


def find_mounts(interpreter: Interpreter, hidden: Collection[str]) -> tuple[Mount, ...]:
    wanted = [Path(path) for path in (*_SYSTEM, *interpreter.user_packages)]
    wanted += [path for pattern in _SETTINGS for path in sorted(Path("/etc").glob(pattern))]
    for prefix in map(Path, interpreter.prefixes):
        wanted += [root / part for root in (prefix, prefix.resolve()) for part in _OF_A_PREFIX]
    link = Path(interpreter.executable)
    wanted.append(link)
    while link.is_symlink():
        wanted.append(link := Path(os.path.normpath(link.parent / link.readlink())))
    mounts: list[Mount] = []
    for path in wanted:
        if path.exists() and not any(mount.shows(path, hidden) for mount in mounts):
            mounts.append(Mount(str(path.resolve()), str(path)))
    return tuple(mounts)


def package_mounts(packages: Iterable[str]) -> Iterator[Mount]:
    """This installation's own, so that the agents' Python needs none and both ends agree."""
    for name in packages:
        spec = find_spec(name)
        assert spec and spec.origin
        yield Mount(str(Path(spec.origin).resolve().parent), f"{PACKAGE_FOLDER}/{name}")


def mount_flags(mounts: Iterable[Mount], hidden: Iterable[str]) -> list[str]:
    """Mount each read-only, and cover whatever hidden path lies inside it."""
    flags: list[str] = []
    last: list[str] = []  # a later mount, such as a virtualenv, may lie within a cover
    covered = {Path(path).resolve() for path in hidden}
    for source, target in mounts:
        # Left to bubblewrap, the folders above a mount would be closed to other users.
        flags += ["--dir", str(Path(target).parent), "--ro-bind", source, target]
        within = {path for path in covered if path.is_relative_to(source)}
        for path in sorted(within):
            if within.isdisjoint(path.parents) and path.exists():
                inside = str(target / path.relative_to(source))
                if path.is_dir():
                    flags += ["--tmpfs", inside]
                    last += ["--remount-ro", inside]
                else:
                    flags += ["--ro-bind", "/dev/null", inside]
    return flags + last
