"""Lets this machine play whatever can be submitted, from inside its folder as a sandbox does."""

import hashlib
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import chdir, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from blindtrial_envs.errors import InputError
from blindtrial_eval.baselines import REFERENCE
from blindtrial_eval.baselines.lookup import find_agent
from blindtrial_eval.hosted.submission.agent_search import MAX_SOURCE_BYTES, guess_agent
from blindtrial_eval.hosted.submission.archive import unpack_once
from blindtrial_eval.hosted.submission.manifest import MANIFEST
from blindtrial_eval.hosted.submission.packing import WIDEST, read_folder, require_zip
from blindtrial_eval.play.agents import Agent
from blindtrial_eval.spec.arguments import whole_number
from blindtrial_eval.spec.runtime_files import user_cache


@dataclass
class GivenAgent:
    """`code` is what `find_agent` takes. A folder or a zip has a `folder` and the `files` in it."""

    code: Any
    params: Mapping[str, Any] = field(default_factory=dict)
    seed: int = 0
    folder: Path | None = None
    files: tuple[str, ...] = ()
    _found: Agent | None = None

    @contextmanager
    def opened(self) -> Iterator[Agent]:
        """Find the agent, without its parameters. Play it before leaving the block."""
        if self.folder is None:
            self._found = self._found or find_agent(self.code)
            yield self._found
        else:
            with _inside(self.folder):
                yield find_agent(self.code)

    def digest(self) -> str | None:
        """Of all its files, so that a journal does not outlive the weights that it scored."""
        if self.folder is None:
            return None
        digest = hashlib.sha256()
        for name in self.files:
            with (self.folder / name).open("rb") as file:
                digest.update(name.encode() + hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()


def read_agent(
    agent: Any, params: Mapping[str, Any] | None = None, seed: int | None = None
) -> GivenAgent:
    """`params` and `seed` override those of an `agent.toml`. None of the agent's code is run."""
    own = _read(os.fspath(agent)) if isinstance(agent, str | os.PathLike) else GivenAgent(agent)
    own.params = {**own.params, **(params or {})}
    own.seed = own.seed if seed is None else whole_number("seed", seed, 0)
    return own


def _read(name: str) -> GivenAgent:
    path = Path(name)
    if not name or name in REFERENCE:
        return GivenAgent(name)
    if not os.path.exists(name):  # noqa: PTH110 (Path raises for a name that is too long)
        if ":" not in name and (path.suffix or len(path.parts) > 1):
            raise InputError(f"There is no file or folder {name}.")
        return GivenAgent(name)
    if path.is_dir() or path.name == MANIFEST:
        return _read_folder(path if path.is_dir() else path.parent)
    if path.suffix == ".py":
        with path.open("rb") as file:
            return GivenAgent(guess_agent(name, file.read(MAX_SOURCE_BYTES + 1)))
    return _read_folder(_unzipped(path))


def _read_folder(path: Path) -> GivenAgent:
    folder, contents = read_folder(path.resolve())
    manifest = contents.manifest
    code: Any = manifest.agent
    if manifest.command:
        from blindtrial_eval.hosted.programs import program_agent

        code = program_agent(folder, manifest)
    elif code.rpartition(":")[0].endswith(".py"):
        code = f"{folder}{os.sep}{code}"
    files = tuple(name for name in contents.files if name != MANIFEST)
    return GivenAgent(code, manifest.params, manifest.seed, folder, files)


def _unzipped(path: Path) -> Path:
    """The same zip always has the same folder, so that a run or a search can be resumed."""
    require_zip(path)
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    (cache := user_cache() / "agents").mkdir(mode=0o700, parents=True, exist_ok=True)
    return unpack_once(path, cache / digest[:32], WIDEST)


@contextmanager
def _inside(folder: Path) -> Iterator[None]:
    """Its modules are forgotten afterwards: the next agent may have a `model.py` of its own."""
    path, modules = set(sys.path), set(sys.modules)
    sys.path.append(str(folder))
    try:
        with chdir(folder):
            yield
    finally:
        roots = [Path(own) for own in set(sys.path) - path if Path(own).is_relative_to(folder)]
        sys.path[:] = [own for own in sys.path if own in path or Path(own) not in roots]
        new = set(sys.modules) - modules
        tops = {name for name in new if "." not in name and _lies_in(sys.modules[name], roots)}
        for name in new:
            if name.partition(".")[0] in tops:
                del sys.modules[name]


def _lies_in(module: object, roots: list[Path]) -> bool:
    """Directly, since a virtualenv may lie deeper in the folder."""
    spec = getattr(module, "__dict__", {}).get("__spec__")
    places = (spec.submodule_search_locations or [spec.origin or ""]) if spec else []
    return any(Path(place).parent in roots for place in places)
