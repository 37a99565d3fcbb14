"""Turns a `.py` file, a folder or a zip into the zip that is uploaded."""

import io
import os
import stat
import zipfile
from collections.abc import Iterator
from pathlib import Path

from blindtrial_envs.errors import InputError
from blindtrial_eval.hosted.submission.archive import check_upload_size, open_archive
from blindtrial_eval.hosted.submission.contents import (
    Contents,
    File,
    find_contents,
    is_clutter,
    shown,
)
from blindtrial_eval.hosted.submission.manifest import MANIFEST, Manifest
from blindtrial_eval.spec.hosted import MAX_UNPACKED_MB, MAX_UPLOAD_MB, MIB, HostedSpec

WIDEST = HostedSpec(upload_mb=MAX_UPLOAD_MB, unpacked_mb=MAX_UNPACKED_MB)
_UNIX = 3


def pack(path: str | os.PathLike[str], limits: HostedSpec | None = None) -> bytes:
    """The same files give the same bytes. `file.py:Name` picks one of a file's agents.

    Without `limits`, only what no competition could accept is refused.
    """
    limits, path = limits or WIDEST, Path(path)
    file, _, name = path.name.rpartition(":")
    if file.endswith(".py") and (source := path.with_name(file)).is_file():
        manifest = File.of(Manifest.model_construct(agent=f"{file}:{name}").as_toml())
        return _zip(find_contents([(file, _file(source)), (MANIFEST, manifest)], limits), limits)
    if path.is_dir():
        return _zip(find_contents(_walk(path, ""), limits), limits)
    if not path.is_file():
        raise InputError(f"There is no file or folder {path}.")
    if path.suffix == ".py":
        return _zip(find_contents([(path.name, _file(path))], limits), limits)
    if path.name == MANIFEST:
        return pack(path.parent, limits)
    require_zip(path)
    # What is left out may bring it under the limit.
    with open_archive(path, limits.model_copy(update={"upload_mb": MAX_UPLOAD_MB})) as contents:
        return _zip(contents, limits)


def require_zip(path: Path) -> None:
    if not path.is_file() or (path.suffix.lower() != ".zip" and not zipfile.is_zipfile(path)):
        raise InputError(f"A submission is a .py file, a folder or a zip; {path} is none of them.")


def read_folder(path: Path) -> tuple[Path, Contents]:
    """What `pack` would send, and the folder that it lies in: `path`, or the only one in it."""
    contents = find_contents(_walk(path, ""), WIDEST)
    return path / contents.top, contents


def _walk(folder: Path, prefix: str) -> Iterator[tuple[str, File]]:
    for path in sorted(folder.iterdir()):
        name = prefix + path.name
        if is_clutter(path.name) or _is_environment(path):
            continue
        if path.is_symlink() or not (path.is_dir() or path.is_file()):
            raise InputError(f"{shown(name)} is a link or a device; put the file itself there.")
        if path.is_dir():
            yield from _walk(path, f"{name}/")
        else:
            yield name, _file(path)


def _is_environment(path: Path) -> bool:
    return path.is_dir() and any((path / sign).exists() for sign in ("pyvenv.cfg", "conda-meta"))


def _file(path: Path) -> File:
    def chunks() -> Iterator[bytes]:
        with path.open("rb") as source:
            while chunk := source.read(MIB):
                yield chunk

    status = path.stat()
    return File(status.st_size, bool(status.st_mode & stat.S_IXUSR), chunks)


def _zip(contents: Contents, limits: HostedSpec) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, file in contents.files.items():
            entry = zipfile.ZipInfo(name)  # dated 1980
            entry.compress_type = zipfile.ZIP_DEFLATED
            entry.create_system = _UNIX
            entry.external_attr = (stat.S_IFREG | file.mode) << 16
            entry.file_size = file.size
            with archive.open(entry, "w") as target:
                for chunk in file.chunks():
                    target.write(chunk)
                    check_upload_size(packed.tell(), limits)
    check_upload_size(packed.tell(), limits)
    return packed.getvalue()
