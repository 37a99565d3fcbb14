"""Opens a bundle, zipped or unpacked, trusting nothing in it."""

import hashlib
import re
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, TypeVar, cast

from pydantic import TypeAdapter, ValidationError

from blindtrial_envs.errors import InputError
from blindtrial_eval.bundle.layout import FORMATS, MANIFEST, SIGNATURE, Manifest
from blindtrial_eval.bundle.signing import is_signed
from blindtrial_eval.files.zips import DAMAGED_CONTENT, refusing_damage
from blindtrial_eval.spec.fields import problems_of

T = TypeVar("T")

MAX_JSON_BYTES = 256 * 2**20
# Logs are stored compressed, so a real bundle is nowhere near this.
_MAX_UNPACKED_BYTES = 2**30
_MAX_EXPANSION = 100
_FILE_MANAGER_FILES = re.compile(r"^__MACOSX/|(^|/)(\.DS_Store|Thumbs\.db|desktop\.ini)$")


class Bundle:
    def __init__(self, path: Path, archive: zipfile.ZipFile | None) -> None:
        self._path = path
        self._archive = archive
        written = self.read(MANIFEST, dict[str, Any])
        if written.get("format") not in FORMATS:
            raise InputError(
                f"{path} has format {written.get('format')!r:.20}, and this Blindtrial reads "
                f"formats up to {FORMATS[-1]}. A newer one may read it."
            )
        self.manifest = self.read(MANIFEST, Manifest)
        self.fingerprint = self._digest(MANIFEST)

    def open(self, name: str) -> IO[bytes]:
        """Names come from `layout`, never from the manifest, so none leaves the bundle."""
        if self._archive is None:
            if (self._path / name).is_file():
                return (self._path / name).open("rb")
        elif member := self._archive.NameToInfo.get(name):
            if member.flag_bits & 1:
                raise self.damaged(f"{name} needs a password")
            with refusing_damage(_not_whole(self._path)):
                return self._archive.open(member)
        raise self.damaged(f"it has no {name}")

    def read(self, name: str, kind: type[T], limit: int = MAX_JSON_BYTES) -> T:
        with self.open(name) as file:
            text = file.read(limit + 1)
        if len(text) > limit:
            raise self.damaged(f"{name} is larger than the limit of {limit:,} bytes")
        try:
            return TypeAdapter(kind).validate_json(text)
        except ValidationError as error:
            place, fault = next(iter(problems_of(error.errors()).items()))
            raise self.damaged(f"{name}, {place}: {fault}") from None

    def is_as_listed(self, name: str) -> bool:
        return self._digest(name) == self.manifest.files.get(name)

    def is_signed_by(self, public_key: str) -> bool:
        if SIGNATURE not in self._names():
            return False
        with self.open(SIGNATURE) as file:
            signature = file.read(1000).decode(errors="replace")
        return is_signed(public_key, "bundle", bytes.fromhex(self.fingerprint), signature)

    def unlisted(self) -> list[str]:
        """The files that the manifest does not list, apart from those that a file manager adds."""
        others = self._names() - self.manifest.files.keys() - {MANIFEST, SIGNATURE}
        return sorted(name for name in others if not _FILE_MANAGER_FILES.search(name))

    def _names(self) -> set[str]:
        if self._archive:
            return {member.filename for member in self._archive.infolist() if not member.is_dir()}
        # It may have been unpacked beside other things.
        patterns = SIGNATURE, "thetas/**/*", "entries/**/*", "runtimes/*"
        inside = (path for pattern in patterns for path in self._path.glob(pattern))
        return {path.relative_to(self._path).as_posix() for path in inside if path.is_file()}

    def damaged(self, how: str) -> InputError:
        return InputError(f"{_not_whole(self._path)}: {how}.")

    def _digest(self, name: str) -> str:
        with self.open(name) as file:
            return hashlib.file_digest(cast(Any, file), "sha256").hexdigest()


@contextmanager
def open_bundle(path: Path) -> Iterator[Bundle]:
    """Take the zip, the folder that `export` put it in, or the folder it was unpacked to."""
    if path.is_dir() and (path / "bundle.zip").is_file():
        if (path / MANIFEST).exists():
            raise InputError(
                f"{path} holds both bundle.zip and an unpacked bundle, which may differ. "
                "Name the zip, or move it away to check the unpacked files."
            )
        path /= "bundle.zip"
    try:
        with ExitStack() as stack:
            archive = None
            if not path.is_dir():
                with refusing_damage(_not_whole(path), "Download it again."):
                    archive = stack.enter_context(zipfile.ZipFile(path))
                _check_members(path, archive)
            yield Bundle(path, archive)
    except DAMAGED_CONTENT as error:
        raise InputError(f"{_not_whole(path)}: {error}. Download it again.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error


def _not_whole(path: Path) -> str:
    return f"{path} is not a whole bundle"


def _check_members(path: Path, archive: zipfile.ZipFile) -> None:
    members = archive.infolist()
    unpacked = sum(member.file_size for member in members)
    limit = max(_MAX_UNPACKED_BYTES, _MAX_EXPANSION * path.stat().st_size)
    if unpacked > limit:
        raise InputError(f"{path} unpacks to {unpacked:,} bytes; the limit is {limit:,}.")
    # The other methods cannot be unpacked a little at a time.
    if any(m.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for m in members):
        raise InputError(f"{path} was packed again in another way; unpack it and name the folder.")
    if len(members) > len(archive.NameToInfo):
        raise InputError(f"{_not_whole(path)}: two of its files have the same name.")
    if "" in archive.NameToInfo:
        raise InputError(f"{_not_whole(path)}: one of its files has no name.")
