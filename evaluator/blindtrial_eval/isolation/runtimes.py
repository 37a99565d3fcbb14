"""Builds a runtime once, in a cache that several processes and machines may share.

Each folder under `runtimes/` is named after all that decides what it holds, and appears only once
it is whole. Any of them can be built again from a competition's pins and files.
"""

import hashlib
import json
import os
import platform
import secrets
import shutil
import stat
import sys
import sysconfig
import tempfile
import venv
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from blindtrial_eval.files.file_sets import files_of_zip, unpack
from blindtrial_eval.isolation.installer import (
    BARE_PYTHON,
    Budget,
    BuildError,
    install,
    install_exactly,
    size_of,
)
from blindtrial_eval.isolation.mounts import Interpreter, ask_interpreter
from blindtrial_eval.spec.runtime import RuntimeSpec
from blindtrial_eval.spec.runtime_files import zip_of

Show = Callable[[str], None]

_KEY_LENGTH = 32
WITHHELD = (
    "The organizers have not shared this environment's files, so it cannot be played here. "
    "Practise on the server: blindtrial run SLUG AGENT --stage practice"
)


@dataclass(frozen=True)
class Runtime:
    """`files` goes first on the module path. Without `packages`, this installation's are used.

    Starting `python` runs its packages' code, so a server starts it only inside the sandbox.
    """

    packages: Path | None
    files: Path

    @property
    def python(self) -> str:
        if self.packages is None:
            return sys.executable
        return str(_path_in(self.packages, "scripts") / f"python{'.exe' * (os.name == 'nt')}")

    @property
    def site_packages(self) -> Path:
        return _path_in(self.packages or Path(sys.prefix), "purelib")

    @property
    def interpreter(self) -> Interpreter:
        """What a sandbox mounts. This does not start the runtime's Python to ask it."""
        if self.packages is None:
            return ask_interpreter(sys.executable)
        return Interpreter(self.python, [str(self.packages), sys.base_prefix], [])


def _print_line(doing: str) -> None:
    print(f"{doing}…", file=sys.stderr, flush=True)


def build_runtime(spec: RuntimeSpec, cache: Path, show: Show = _print_line) -> Runtime:
    """Quick once it is built. Without pins, the versions are those of its first build here."""
    if spec.withheld:
        raise BuildError(WITHHELD)
    folder = cache.resolve() / "runtimes"
    files = folder / f"files-{spec.digest or 'none'}"
    _build_once(files, lambda draft: _unpack(spec.digest, cache, draft))
    if not spec.requirements:
        return Runtime(None, files)
    packages = folder / f"python-{_key(spec.requirements, spec.pins)}"
    if not packages.exists():
        show(f"Building a runtime with {', '.join(spec.requirements)}")
        _build_once(packages, lambda draft: _install(spec, draft))
    return Runtime(packages, files)


@contextmanager
def added_packages(pins: Sequence[str], budget: Budget) -> Iterator[Path]:
    """A folder of just these packages. After the block, `trim_added` may remove it."""
    place = budget.cache.resolve() / "runtimes" / f"added-{_key(pins)}"
    place.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(f"{place}.lock"):
        if not place.exists():
            _build(place, lambda draft: install_exactly(pins, draft, budget))
        os.utime(place)
        yield place


def trim_added(cache: Path, most_bytes: int) -> None:
    """Remove the added packages that were used longest ago, until the rest fit."""
    used = {}
    for place in (cache / "runtimes").glob(f"added-{'?' * _KEY_LENGTH}"):
        with suppress(FileNotFoundError):
            used[place] = place.stat().st_mtime
    for place in sorted(used, key=used.__getitem__, reverse=True):
        if (most_bytes := most_bytes - size_of(place)) < 0:
            with suppress(Timeout, FileNotFoundError), FileLock(f"{place}.lock", timeout=0):
                # Renamed first, so that half of it is never taken for the whole.
                shutil.rmtree(place.rename(f"{place}.draft-{secrets.token_hex(4)}"))


def _key(*wanted: object) -> str:
    # A machine with another Python builds its own.
    system = BARE_PYTHON, sys.version, platform.machine(), platform.libc_ver()
    return hashlib.sha256(json.dumps([*wanted, system]).encode()).hexdigest()[:_KEY_LENGTH]


def _unpack(digest: str | None, cache: Path, draft: Path) -> None:
    if digest is None:
        return
    if not zip_of(digest, cache).is_file():
        raise BuildError(
            "The runtime's files are not on this machine. In a competition file, leave out "
            "`digest`, and they are read from beside it."
        )
    with files_of_zip(zip_of(digest, cache)) as files:
        if unpack(files, draft) != digest:
            raise BuildError("The runtime's files have been altered since they were stored.")


def _install(spec: RuntimeSpec, draft: Path) -> None:
    venv.create(draft, symlinks=os.name != "nt")
    install(spec.requirements, spec.pins or (), _path_in(draft, "purelib"))


def _path_in(packages: Path, part: str) -> Path:
    return Path(sysconfig.get_path(part, "venv", vars={"base": str(packages)}))


def _build_once(place: Path, fill: Callable[[Path], None]) -> None:
    if place.exists():
        return
    try:
        place.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(f"{place}.lock"):
            if not place.exists():
                _build(place, fill)
    except OSError as error:
        raise BuildError(f"Cannot write the runtime to its cache: {error.strerror}.") from error


def _build(place: Path, fill: Callable[[Path], None]) -> None:
    # The installer of a killed build may still be writing, so each draft has a name of its own.
    for stale in place.parent.glob(f"{place.name}.draft-*"):
        shutil.rmtree(stale, ignore_errors=True)
    draft = Path(tempfile.mkdtemp(prefix=f"{place.name}.draft-", dir=place.parent))
    try:
        fill(draft)
        _publish(draft)
        draft.rename(place)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _publish(draft: Path) -> None:
    """Let the sandbox's user read it all, and let no power cut leave a file of it empty."""
    for path in (draft, *draft.rglob("*")):
        mode = path.lstat().st_mode
        if stat.S_ISLNK(mode):
            continue
        if stat.S_IMODE(mode) != (wanted := 0o755 if mode & stat.S_IXUSR else 0o644):
            path.chmod(wanted)
        if os.name != "nt":
            descriptor = os.open(path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
