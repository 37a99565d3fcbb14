"""Takes in the files that a competition names, and says where they are kept.

A cache is a folder for runtimes and their files: a server's home, or else the user's own.
"""

import atexit
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from blindtrial_envs.errors import InputError, SpecError
from blindtrial_eval.files.file_sets import FileSet, files_in, keep
from blindtrial_eval.spec.runtime import MAX_NAMED_FILES

FILES_FOLDER = "runtime-files"


def user_cache() -> Path:
    """With no home to make it in, it lasts only as long as this process."""
    from platformdirs import user_cache_path

    if chosen := os.environ.get("BLINDTRIAL_CACHE"):
        return Path(chosen).absolute()
    usual = user_cache_path("blindtrial").absolute()
    nearest = next((own for own in (usual, *usual.parents) if os.access(own, os.F_OK)), usual)
    if nearest == usual or (nearest.is_dir() and os.access(nearest, os.W_OK)):
        return usual
    # In the environment, so that our workers find the same one.
    folder = os.environ["BLINDTRIAL_CACHE"] = mkdtemp(prefix="blindtrial-cache-")
    atexit.register(_remove, folder, os.getpid())
    return Path(folder)


def _remove(folder: str, owner: int) -> None:
    if os.getpid() == owner:  # and not a fork of it
        shutil.rmtree(folder, ignore_errors=True)


def zip_of(digest: str, cache: Path) -> Path:
    return cache / FILES_FOLDER / f"{digest}.zip"


def keep_files(files: FileSet, cache: Path) -> str:
    return keep(files, cache / FILES_FOLDER)


def written_runtimes(structure: Mapping[str, Any]) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each task's number and `runtime` table, in a structure that has not been judged yet."""
    tasks = structure.get("tasks")
    for i, task in enumerate(tasks if isinstance(tasks, list) else ()):
        if isinstance(task, dict) and isinstance(task.get("runtime"), dict):
            yield i, task["runtime"]


def with_runtime_keys(
    structure: Mapping[str, Any], keys: Mapping[int, Mapping[str, Any]]
) -> dict[str, Any]:
    """A copy in which the runtimes of some tasks, by number, have gained keys."""
    if not keys:
        return dict(structure)
    tasks = list(structure["tasks"])
    for i, added in keys.items():
        tasks[i] = tasks[i] | {"runtime": {**tasks[i]["runtime"], **added}}
    return {**structure, "tasks": tasks}


def with_digests(structure: Mapping[str, Any], take: Callable[[list[str]], str]) -> dict[str, Any]:
    """`take` keeps the named files and gives their digest. A runtime that has one is left alone."""
    digests = {}
    for i, runtime in written_runtimes(structure):
        names = runtime.get("files")
        if "digest" in runtime or not isinstance(names, list) or len(names) > MAX_NAMED_FILES:
            continue
        try:
            if names and all(isinstance(name, str) for name in names):
                digests[i] = {"digest": take(names)}
        except InputError as error:
            raise SpecError({f"tasks[{i}].runtime.files": str(error)}) from None
    return with_runtime_keys(structure, digests)


def with_local_files(structure: Mapping[str, Any], path: Path | None = None) -> dict[str, Any]:
    """Copy the named files to the user's cache, from beside `path` or from the current folder.

    Call this while tables are still named, so that sharing one by mistake is noticed.
    """
    folder = path.parent if path else Path()

    def take(names: list[str]) -> str:
        try:
            return keep_files(files_in(folder, names), user_cache())
        except OSError as error:
            raise InputError(f"cannot copy {error.filename}: {error.strerror}") from None

    refuse_shared_secrets(structure, path.name if path else None)
    return with_digests(structure, take)


def refuse_shared_secrets(structure: Mapping[str, Any], own_name: str | None) -> None:
    """Under `secret`, the competition file and its tables must not go out with shared files."""
    if str(structure.get("methodology")).strip().lower() != "secret":
        return
    for i, runtime in written_runtimes(structure):
        if runtime.get("share") is not True or not isinstance(names := runtime.get("files"), list):
            continue
        tables = [task.get("table") for task in structure["tasks"] if isinstance(task, dict)]
        shared = {Path(name) for name in names if isinstance(name, str)}
        for secret in (Path(name) for name in (own_name, *tables) if isinstance(name, str)):
            if not shared.isdisjoint((secret, *secret.parents[:-1])):
                fault = f"would share {secret}, which holds the hidden thetas; leave it out"
                raise SpecError({f"tasks[{i}].runtime.files": fault})
