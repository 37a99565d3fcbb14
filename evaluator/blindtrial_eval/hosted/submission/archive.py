"""Reads an uploaded zip. Nothing in it is trusted, imported or run."""

import io
import os
import re
import secrets
import shutil
import stat
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from blindtrial_envs.errors import InputError
from blindtrial_eval.files.zips import name_in_zip, refusing_damage
from blindtrial_eval.hosted.submission.contents import (
    MAX_FILES,
    Contents,
    File,
    find_contents,
    is_clutter,
    shown,
)
from blindtrial_eval.hosted.submission.manifest import Manifest
from blindtrial_eval.hosted.submission.requirements import requirements_of
from blindtrial_eval.spec.hosted import MAX_UNPACKED_MB, MAX_UPLOAD_MB, MIB, HostedSpec

_MAX_INDEX_BYTES = 8 * MIB


def requirements_in(zip_path: Path, limits: HostedSpec) -> list[str]:
    with open_archive(zip_path, limits) as contents:
        return requirements_of(contents)


def inspect(zip_path: str | os.PathLike[str], limits: HostedSpec) -> Manifest:
    """Refuse, with `InputError`, whatever `unpack` would."""
    with open_archive(Path(zip_path), limits) as contents:
        for file in contents.files.values():
            for _ in file.chunks():
                pass
        return contents.manifest


def unpack(
    zip_path: str | os.PathLike[str], folder: str | os.PathLike[str], limits: HostedSpec
) -> Manifest:
    """Fill a new or empty folder, with an `agent.toml` at its top.

    Everyone may read the result, since a sandbox may run as another user: put the folder inside
    a private one.
    """
    folder = Path(folder)
    with open_archive(Path(zip_path), limits) as contents:
        for name in sorted({"", *contents.folders}):
            (folder / name).mkdir(parents=True, exist_ok=True)
            (folder / name).chmod(0o755)
        for name, file in contents.files.items():
            with (folder / name).open("xb") as target:
                target.writelines(file.chunks())
            (folder / name).chmod(file.mode)
        return contents.manifest


@contextmanager
def open_archive(path: Path, limits: HostedSpec) -> Iterator[Contents]:
    check_upload_size(size := path.stat().st_size, limits)
    with _Upload(io.FileIO(path)) as upload:
        with refusing_damage("The submission is not a zip, or is damaged"):
            archive = zipfile.ZipFile(upload)
        with archive:
            # Files that share their bytes could keep us reading for ever.
            if sum(entry.compress_size for entry in archive.infolist()) > size:
                raise InputError("The submission is damaged: its files overlap or are cut short.")
            yield find_contents(_files(archive), limits)


def check_upload_size(size: int, limits: HostedSpec) -> None:
    if size > limits.upload_bytes:
        raise InputError(f"As a zip, the submission is larger than {limits.upload_mb} MiB.")


class _Upload(io.BufferedReader):
    """`ZipFile` reads its whole index in one call, and makes an object of every line in it."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size is not None and size > _MAX_INDEX_BYTES:
            raise InputError(f"The submission holds more than {MAX_FILES:,} files and folders.")
        return super().read(size)


def _files(archive: zipfile.ZipFile) -> Iterator[tuple[str, File]]:
    entries = [(_name(entry), entry) for entry in archive.infolist()]
    virtualenvs = {name.rpartition("/")[0] for name, _ in entries if name.endswith("/pyvenv.cfg")}
    for name, entry in entries:
        mode = entry.external_attr >> 16
        if entry.filename.endswith(("/", "\\")) or stat.S_ISDIR(mode):
            continue
        parts = name.split("/")
        if any(map(is_clutter, parts)):
            continue
        if any("/".join(parts[:end]) in virtualenvs for end in range(1, min(len(parts), 8))):
            continue
        if stat.S_IFMT(mode) not in (0, stat.S_IFREG):
            raise InputError(f"{shown(name)} is a link or a device; put the file itself there.")
        if entry.flag_bits & 1:
            raise InputError(f"{shown(name)} is encrypted; zip it without a password.")
        # The other methods cannot be unpacked in bounded memory.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(f"{shown(name)} is compressed in an unusual way; use Deflate.")
        yield name, _file(archive, entry)


def _name(entry: zipfile.ZipInfo) -> str:
    name = name_in_zip(entry).replace("\\", "/")  # as some Windows tools write it
    parts = [part for part in name.split("/") if part not in ("", ".")]
    if ".." in parts or re.match("/|[A-Za-z]:", name):
        raise InputError(f"{shown(name_in_zip(entry))} lies outside the submission's folder.")
    return "/".join(parts)


def _file(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> File:
    def chunks() -> Iterator[bytes]:
        # ZipFile gives no more than the size in the index, and then checks the checksum.
        damaged = f"{shown(name_in_zip(entry))} is damaged"
        try:
            with refusing_damage(damaged), archive.open(entry) as source:
                while chunk := source.read(MIB):
                    yield chunk
        except OSError as error:  # an offset before the start of the file
            raise InputError(f"{damaged}: {error.strerror}.") from None

    return File(entry.file_size, bool(entry.external_attr >> 16 & stat.S_IXUSR), chunks)


def unpack_once(
    archive: Path, folder: Path, limits: HostedSpec, add: Callable[[Path], None] = lambda _: None
) -> Path:
    """All lanes of a run share one read-only copy, which appears whole or not at all."""
    if not folder.exists():
        draft = folder.with_name(secrets.token_hex(12))
        # It was accepted, so limits that have been lowered since do not apply.
        sizes = {"upload_mb": MAX_UPLOAD_MB, "unpacked_mb": MAX_UNPACKED_MB}
        try:
            unpack(archive, draft, limits.model_copy(update=sizes))
            add(draft)
            draft.rename(folder)
        except OSError:
            if not folder.exists():  # else another lane was quicker
                raise
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    return folder
