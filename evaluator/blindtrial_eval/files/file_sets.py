"""Sets of named files that travel between machines. Each is kept as a zip named by its digest.

The digest covers names, bytes and which files are programs, but not how they were packed.
"""

import hashlib
import io
import json
import os
import re
import stat
import zipfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import IO, NamedTuple

from blindtrial_envs.errors import InputError
from blindtrial_eval.files.zips import name_in_zip, refusing_damage

MAX_FILES = 10_000
MAX_BYTES = 256 * 2**20
# Names and headers come on top of the files.
MAX_ZIP_BYTES = MAX_BYTES + 16 * 2**20
_MAX_NAME_BYTES = 240
_CHUNK_BYTES = 2**20
_UNIX = 3
# Competitors unpack these on every kind of system.
_UNPORTABLE = re.compile(r'[\\:*?"<>|]|[ .]$|^(con|prn|aux|nul|com\d|lpt\d)(\.|$)', re.IGNORECASE)
_CLUTTER = re.compile(r"\..*|__pycache__|__MACOSX|Thumbs\.db|desktop\.ini", re.DOTALL)
_TOO_LARGE = f"the files have more than {MAX_BYTES // 2**20} MiB, which is the limit"
_DAMAGED = "The files are not a whole zip"


class Member(NamedTuple):
    open: Callable[[], IO[bytes]]
    executable: bool = False

    def chunks(self) -> Iterator[bytes]:
        # A member of a zip yields no more than the size that the zip states.
        with refusing_damage(_DAMAGED), self.open() as source:
            yield from iter(partial(source.read, _CHUNK_BYTES), b"")


FileSet = Mapping[str, Member]


def check_name(written: str) -> str:
    """A name that stays inside its folder, and means the same on every system.

    >>> check_name("./maps/"), check_name("maps/a.txt")
    ('maps', 'maps/a.txt')
    """
    path = PurePosixPath(written)
    if path.is_absolute() or not path.parts or ".." in path.parts:
        fault = "must name a file or a folder inside the competition file's folder"
    elif not written.isprintable() or any(map(_UNPORTABLE.search, path.parts)):
        fault = "is not a name that every system allows; write / between folders, and no patterns"
    elif len(written.encode()) > _MAX_NAME_BYTES:
        fault = f"is longer than {_MAX_NAME_BYTES} bytes"
    elif is_clutter(written):
        fault = "is hidden or a cache, and those are never sent"
    else:
        return str(path)
    raise InputError(f"{written!r:.100} {fault}")


def is_clutter(name: str) -> bool:
    """Such as .git and .env, which nobody means to hand out."""
    return any(part != ".." and _CLUTTER.fullmatch(part) for part in PurePosixPath(name).parts)


def gather(members: Iterable[tuple[str, Member]]) -> FileSet:
    """Check the names, and put them in order."""
    found: dict[str, Member] = {}
    for name, member in members:
        found[check_name(name)] = member
        if len(found) > MAX_FILES:
            raise InputError(f"there are more than {MAX_FILES:,} files, which is the limit")
    folded = {name.casefold(): name for name in found}
    for name in found:
        for place in (name, *map(str, PurePosixPath(name).parents)):
            if (other := folded.get(place.casefold(), name)) != name:
                raise InputError(f"{name!r} and {other!r} cannot lie side by side on every system")
    return dict(sorted(found.items()))


def select(files: FileSet, names: Collection[str]) -> FileSet:
    """The files that have these names, or lie in folders that have them."""
    missing, wanted, chosen = dict.fromkeys(names), set(names), {}
    for name, member in files.items():
        for place in wanted.intersection((name, *map(str, PurePosixPath(name).parents))):
            chosen[name] = member
            missing.pop(place, None)
    if missing:
        raise InputError(f"{next(iter(missing))!r} is not among the files that were sent")
    return chosen


def files_in(folder: Path, names: Iterable[str]) -> FileSet:
    """A named link is followed. One inside a named folder may not lead out of `folder`."""

    def walk(name: str) -> Iterator[tuple[str, Member]]:
        path = folder / check_name(name)
        if path.is_file():
            yield name, Member(partial(io.FileIO, path), bool(path.stat().st_mode & stat.S_IXUSR))
        elif not path.is_dir():
            raise InputError(f"there is no file or folder {path}")
        else:
            for inner in sorted(path.iterdir()):
                if is_clutter(inner.name):
                    continue
                if inner.is_symlink() and not inner.resolve().is_relative_to(folder.resolve()):
                    raise InputError(f"{inner} is a link out of the folder; name it, or copy it")
                yield from walk(f"{name}/{inner.name}")

    names = [check_name(name) for name in names]
    files = gather(member for name in names for member in walk(name))
    for name in names:
        if name not in files and not any(own.startswith(f"{name}/") for own in files):
            raise InputError(f"the folder {folder / name} holds no files")
    return files


@contextmanager
def files_of_zip(source: Path | IO[bytes]) -> Iterator[FileSet]:
    """Trusts nothing in the zip. Damage may show only once a file is read."""
    with refusing_damage(_DAMAGED):
        archive = zipfile.ZipFile(source)

    def members() -> Iterator[tuple[str, Member]]:
        for info in archive.infolist():
            name, mode = name_in_zip(info), info.external_attr >> 16
            if name.endswith("/") or is_clutter(name):
                continue
            if stat.S_ISLNK(mode):
                raise InputError(f"{name!r:.100} is a link; put the file itself in the zip")
            # The other methods cannot be unpacked a little at a time.
            if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise InputError(f"{name!r:.100} is packed in an unusual way; use Deflate")
            if info.header_offset < 0:
                raise InputError(f"{_DAMAGED}: {name!r:.100} lies before its start.")
            yield name, Member(partial(archive.open, info), bool(mode & stat.S_IXUSR))

    with archive:
        if sum(info.file_size for info in archive.infolist()) > MAX_BYTES:
            raise InputError(_TOO_LARGE)
        yield gather(members())


def digest_of(files: FileSet, copy: Callable[[str], IO[bytes]] | None = None) -> str:
    """Read every file, within the limit. `copy` opens a place to which each is written too."""
    listing, room = [], MAX_BYTES
    for name, member in files.items():
        digest = hashlib.sha256()
        with copy(name) if copy else Path(os.devnull).open("wb") as out:
            for chunk in member.chunks():
                if (room := room - len(chunk)) < 0:
                    raise InputError(_TOO_LARGE)
                digest.update(chunk)
                out.write(chunk)
        listing.append([name, digest.hexdigest(), member.executable])
    return hashlib.sha256(json.dumps(listing).encode()).hexdigest()


def keep(files: FileSet, store: Path) -> str:
    """Put the files in `store` as DIGEST.zip, unless they are there, and return the digest."""
    if (store / f"{(digest := digest_of(files))}.zip").exists():
        return digest
    store.mkdir(mode=0o700, parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".draft-", dir=store) as scratch:
        with Path(scratch, "zip").open("wb") as draft:
            with zipfile.ZipFile(draft, "w") as archive:
                # Again, since a file may have been edited in between.
                digest = digest_of(files, lambda name: archive.open(_entry(name, files), "w"))
            draft.flush()
            os.fsync(draft.fileno())
        Path(draft.name).replace(store / f"{digest}.zip")
    return digest


def _entry(name: str, files: FileSet) -> zipfile.ZipInfo:
    entry = zipfile.ZipInfo(name)
    entry.compress_type, entry.create_system = zipfile.ZIP_DEFLATED, _UNIX
    entry.external_attr = (stat.S_IFREG | _mode(files[name])) << 16
    return entry


def unpack(files: FileSet, folder: Path) -> str:
    """Write the files into `folder`, and return their digest."""

    def create(name: str) -> IO[bytes]:
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.touch(_mode(files[name]))
        return path.open("wb")

    return digest_of(files, create)


def _mode(member: Member) -> int:
    return 0o755 if member.executable else 0o644
