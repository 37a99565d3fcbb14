"""Where the organizers' code lies on this machine: allowed modules, and plug-in domains.

A module is seldom alone, so all that came with it counts too: its whole package, the other files
of its distribution, an editable project or a folder on PYTHONPATH, and what was compiled from
them. The libraries that Blindtrial needs never count. Nothing is imported to find this out.
"""

import csv
import json
import os
import re
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib import invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder
from importlib.metadata import Distribution, PackageNotFoundError, distribution, distributions
from pathlib import Path
from urllib.parse import unquote, urlsplit

from blindtrial_envs import engine
from blindtrial_envs.registry import ENTRY_POINTS
from blindtrial_eval.isolation.mounts import Interpreter

# The packages of ours that an agent may import.
PUBLIC_PACKAGES = ("blindtrial", "blindtrial_eval", "blindtrial_envs")
# Numba keeps every domain here, compiled: secret plug-ins too.
COMPILED = Path(engine.__file__).with_name("__pycache__")
_LIBRARIES = ("blindtrial", "gymnasium", "numba", "numpy", "scipy")
_NEVER_HIDDEN = (*_LIBRARIES, *PUBLIC_PACKAGES, "blindtrial_server", "blindtrial_migrations")
_SYSTEM_FOLDERS = ("bin", "sbin", "lib", "lib64", "share")


def installation_stamp() -> tuple[tuple[str, int], ...]:
    """Changes when anything is installed or removed."""
    stamps = []
    for folder in filter(_is_site, map(Path, sys.path)):
        with suppress(OSError):
            stamps.append((str(folder), folder.stat().st_mtime_ns))
    return tuple(stamps)


def private_code(modules: Iterable[str], interpreter: Interpreter) -> list[Path]:
    """The files and folders to hide from agents that run on `interpreter`."""
    invalidate_caches()
    installed = list(distributions())
    plug_ins = {own: own.entry_points.select(group=ENTRY_POINTS) for own in installed}
    names = {*modules, *(point.module for points in plug_ins.values() for point in points)}
    if not names:
        return []
    files, libraries = {own: _files(own) for own in installed}, _libraries()
    public = {own for own in installed if _name(own) in libraries}
    needed = _with_parents(path for own in public for path in files[own])
    places = {place for name in names for place in _places(name) if str(place[0]) not in needed}
    paths = {path for path, _ in places}

    owners = {own for own in installed if own not in public and plug_ins[own]}
    owners |= {own for own in installed if own not in public and _holds(own, files[own], paths)}
    # A folder is hidden whole unless it holds something of somebody else's.
    shared = _with_parents(path for own in installed if own not in owners for path in files[own])
    shared |= _with_parents(map(str, _shared_folders(interpreter)))
    folders = [*(root for _, root in places), *filter(None, map(_project, owners))]
    paths |= {folder for folder in folders if str(folder) not in shared and not _is_site(folder)}
    for own in owners:
        root = Path(str(own.locate_file(""))).resolve()
        paths |= {_widest(Path(file), root, shared) for file in files[own]}
        paths |= _top_level_places(own)
    paths = {path for path in paths if str(path) not in needed}
    return sorted({*paths, *_caches(paths)})


def _places(name: str) -> Iterator[tuple[Path, Path]]:
    """Each copy of the module's outermost package, with the folder that it is found in."""
    top, *inner = name.split(".")
    if not top.isidentifier() or top in sys.stdlib_module_names or top in _NEVER_HIDDEN:
        return
    # Editable installs may bring finders of their own.
    specs = [finder.find_spec(top, None) for finder in sys.meta_path if finder is not PathFinder]
    specs += [PathFinder.find_spec(top, [entry]) for entry in sys.path]
    for spec in filter(None, specs):
        for path in _locations(spec):
            # What is in a zip file is hidden with the zip.
            root = next(folder for folder in path.absolute().parents if folder.exists())
            is_namespace = not spec.has_location and inner
            for own in _in_namespace(path, inner) if is_namespace else [path]:
                yield own.resolve(), root.resolve()


def _locations(spec: ModuleSpec) -> list[Path]:
    if spec.submodule_search_locations is not None:
        return [Path(path) for path in spec.submodule_search_locations]
    return [Path(spec.origin)] if spec.origin and spec.has_location else []


def _in_namespace(folder: Path, inner: list[str]) -> list[Path]:
    """A package without `__init__.py` may be shared with other distributions."""
    if not inner or (folder / "__init__.py").exists():
        return [folder] if folder.exists() else []
    return [*folder.glob(f"{inner[0]}.*"), *_in_namespace(folder / inner[0], inner[1:])]


def _files(own: Distribution) -> list[str]:
    """As text, because there may be a hundred thousand."""
    root = Path(str(own.locate_file(""))).resolve()
    if record := own.read_text("RECORD"):
        names = [row[0] for row in csv.reader(record.splitlines()) if row]
    else:
        names = [str(file) for file in own.files or ()]
    return [os.path.normpath(name if name[:1] == "/" else f"{root}/{name}") for name in names]


def _holds(own: Distribution, files: list[str], paths: set[Path]) -> bool:
    starts = tuple(f"{path}/" for path in paths)
    if any(f"{file}/".startswith(starts) for file in files):
        return True
    # A project may hold a whole virtualenv, whose packages are not its own.
    project = _project(own)
    return project is not None and any(
        path.is_relative_to(project) and not any(map(_is_site, path.parents)) for path in paths
    )


def _project(own: Distribution) -> Path | None:
    """The folder that the distribution was installed from, editable or not."""
    with suppress(ValueError, KeyError, TypeError):
        origin = json.loads(own.read_text("direct_url.json") or "")
        if "dir_info" in origin:
            return Path(unquote(urlsplit(origin["url"]).path)).resolve()
    return None


def _top_level_places(own: Distribution) -> set[Path]:
    """Debian's packages list no files, but name their modules."""
    names = [] if own.read_text("RECORD") else (own.read_text("top_level.txt") or "").split()
    return {path for name in names for path, _ in _places(name)}


def _widest(file: Path, root: Path, shared: set[str]) -> Path:
    """The outermost folder below `root` that holds the file and nothing that is shared."""
    below = [folder for folder in file.parents if root in folder.parents]
    return next((folder for folder in reversed(below) if str(folder) not in shared), file)


def _caches(paths: set[Path]) -> Iterator[Path]:
    """Where Python and Numba put what they compile, even while an agent is running."""
    for path in paths:
        if path.suffix == ".py" and paths.isdisjoint(path.parents):
            cache = path.with_name("__pycache__")
            with suppress(OSError):  # only what exists can be covered
                cache.mkdir(exist_ok=True)
            yield from (cache, path.with_suffix(".pyc"))
    if paths:
        yield from map(Path, filter(None, (sys.pycache_prefix, os.environ.get("NUMBA_CACHE_DIR"))))


def _libraries() -> set[str]:
    """Blindtrial, and all that it requires."""
    found, waiting = set(), list(_LIBRARIES)
    while waiting:
        if (name := _normal(waiting.pop())) not in found:
            found.add(name)
            with suppress(PackageNotFoundError):
                always = (line for line in distribution(name).requires or () if "extra" not in line)
                waiting += (re.split(r"[^\w.-]", line)[0] for line in always)
    return found


def _shared_folders(interpreter: Interpreter) -> Iterator[Path]:
    prefixes = map(Path, ("/usr", "/usr/local", sys.prefix, sys.base_prefix, *interpreter.prefixes))
    yield from ((prefix / name).resolve() for prefix in prefixes for name in _SYSTEM_FOLDERS)
    yield Path(sysconfig.get_path("stdlib")).resolve()
    yield from (folder.resolve() for folder in map(Path, sys.path) if _is_site(folder))


def _with_parents(paths: Iterable[str]) -> set[str]:
    found: set[str] = set()
    for path in paths:
        while path not in found:
            found.add(path)
            path = path.rpartition("/")[0] or "/"
    return found


def _is_site(folder: Path) -> bool:
    return folder.name in ("site-packages", "dist-packages")


def _name(own: Distribution) -> str:
    """Empty for what a broken installation has left behind."""
    text = own.read_text("METADATA") or own.read_text("PKG-INFO") or ""
    name = re.search(r"^Name: *(\S+)", text, re.MULTILINE)
    return _normal(name[1]) if name else ""


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
