"""What a submission holds, by the same rules whether it is a folder or a zip."""

import posixpath
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from blindtrial_envs.errors import InputError, suggest
from blindtrial_eval.hosted.submission.agent_search import MAX_SOURCE_BYTES, guess_agent
from blindtrial_eval.hosted.submission.manifest import (
    MANIFEST,
    MAX_MANIFEST_BYTES,
    Manifest,
    parse_manifest,
)
from blindtrial_eval.spec.hosted import MIB, HostedSpec

MAX_FILES = 10_000
_MAX_PATH_BYTES, _MAX_PART_BYTES, _MAX_DEPTH = 1024, 255, 32
_CLUTTER = {
    *(".git", ".hg", ".svn", ".venv", ".tox", ".idea", ".vscode", ".ipynb_checkpoints"),
    *("__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".hypothesis"),
    *("__MACOSX", ".DS_Store", "Thumbs.db", "desktop.ini"),
}


class File(NamedTuple):
    size: int
    executable: bool
    chunks: Callable[[], Iterator[bytes]]

    @classmethod
    def of(cls, data: bytes) -> "File":
        return cls(len(data), False, lambda: iter([data]))

    @property
    def mode(self) -> int:
        return 0o755 if self.executable else 0o644

    def head(self, size: int) -> bytes:
        """The whole file, or more than `size` bytes of it."""
        data = b""
        for chunk in self.chunks():
            if len(data := data + chunk) > size:
                break
        return data


class Contents(NamedTuple):
    """`files` has the manifest, in a form that names the agent in full.

    `top` is the folder that held everything, and is left out of the names.
    """

    manifest: Manifest
    files: dict[str, File]
    top: str

    @property
    def folders(self) -> set[str]:
        return {folder for name in self.files for folder in _parents(name)}


def is_clutter(part: str) -> bool:
    """Whether a file or folder of this name is a tool's, and no part of an agent."""
    return part in _CLUTTER or part.startswith("._")


def shown(name: str) -> str:
    return repr(name if len(name) <= 200 else f"{name[:200]}…")


def find_contents(named: Iterable[tuple[str, File]], limits: HostedSpec) -> Contents:
    top, files = _without_top_folders(_within_limits(named, limits))
    manifest = _manifest(files)
    if manifest.agent:
        manifest.agent = _full_name(manifest.agent, files)
    elif manifest.command and (program := posixpath.normpath(manifest.command[0])) in files:
        # Windows does not keep the permission to run a file.
        files[program] = files[program]._replace(executable=True)
        manifest.command[0] = f"./{program}"
    files[MANIFEST] = File.of(manifest.as_toml())
    # Reading it back refuses here what would otherwise fail in every lane.
    return Contents(_manifest(files), dict(sorted(files.items())), top)


def _parents(name: str) -> Iterator[str]:
    while name := name.rpartition("/")[0]:
        yield name


def _within_limits(named: Iterable[tuple[str, File]], limits: HostedSpec) -> dict[str, File]:
    files: dict[str, File] = {}
    folders: set[str] = set()
    size = 0
    for name, file in named:
        _check_name(name)
        parents = set(_parents(name))
        if name in files or name in folders or any(parent in files for parent in parents):
            raise InputError(f"{shown(name)} clashes with another file or folder of that name.")
        files[name] = file
        folders |= parents
        if len(files) + len(folders) > MAX_FILES:
            raise InputError(f"The submission holds more than {MAX_FILES:,} files and folders.")
        if (size := size + file.size) > limits.unpacked_mb * MIB:
            largest = max(files, key=lambda name: files[name].size)
            raise InputError(
                f"The submission unpacks to more than {limits.unpacked_mb} MiB; "
                f"{shown(largest)} alone takes {files[largest].size / MIB:,.1f} MiB."
            )
    if not files:
        raise InputError("The submission is empty.")
    return files


def _check_name(name: str) -> None:
    if not name or "\\" in name or any(c < " " or "\ud800" <= c <= "\udfff" for c in name):
        raise InputError(f"{shown(name)} cannot be a file's name; rename it.")
    parts = name.encode().split(b"/")
    if len(name.encode()) > _MAX_PATH_BYTES or max(map(len, parts)) > _MAX_PART_BYTES:
        raise InputError(f"The name {shown(name)} is too long.")
    if len(parts) > _MAX_DEPTH:
        raise InputError(f"{shown(name)} lies more than {_MAX_DEPTH} folders deep.")


def _without_top_folders(files: dict[str, File]) -> tuple[str, dict[str, File]]:
    """People zip a folder as often as its contents."""
    top = posixpath.commonpath([posixpath.dirname(name) for name in files])
    files = {name.removeprefix(f"{top}/"): file for name, file in files.items()}
    if any(name.startswith(f"{MANIFEST}/") for name in files):
        raise InputError(f"{MANIFEST} must be a file, not a folder.")
    return top, files


def _manifest(files: dict[str, File]) -> Manifest:
    if MANIFEST in files:
        if files[MANIFEST].size > MAX_MANIFEST_BYTES:
            raise InputError(f"{MANIFEST} is larger than 64 KiB; keep data in a file of its own.")
        return parse_manifest(files[MANIFEST].head(MAX_MANIFEST_BYTES))
    # Going on without it would silently drop its parameters.
    for name in files:
        if posixpath.basename(name).lower() in (MANIFEST, f"{MANIFEST}.txt"):
            raise InputError(f"{shown(name)} must be named {MANIFEST}, at the submission's top.")
    sources = [name for name in files if name.endswith(".py")]
    if len(sources) != 1:
        raise InputError(
            f"The submission needs an {MANIFEST} at its top, with a line such as "
            'agent = "file.py:Name" or command = ["node", "agent.js"].'
        )
    return Manifest.model_construct(agent=sources[0])


def _full_name(agent: str, files: dict[str, File]) -> str:
    """Check a reference to a file. Modules and reference agents are known only in the sandbox."""
    agent = agent.strip()
    place, _, name = (agent, "", "") if agent.endswith(".py") else agent.rpartition(":")
    if not place.endswith(".py"):
        return agent
    place = posixpath.normpath(place.replace("\\", "/"))
    if place not in files:
        sources = [file for file in files if file.endswith(".py") and file.isprintable()][:100]
        raise InputError(
            f"{MANIFEST} names {shown(place)}, which is not in the submission; "
            f"{suggest(place, sources)}"
        )
    if not place.isprintable():
        raise InputError(f"{shown(place)} cannot be the name of an agent's file; rename it.")
    if not name:
        return guess_agent(place, files[place].head(MAX_SOURCE_BYTES))
    if not name.isidentifier():
        raise InputError(f"Name the agent as file.py:Name, not {shown(agent)}.")
    return f"{place}:{name}"
