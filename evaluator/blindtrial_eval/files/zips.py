"""Other people's zips: their names, and all that `zipfile` raises at a damaged one."""

import struct
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from blindtrial_envs.errors import InputError

# Once a member is open, reading it raises only these.
DAMAGED_CONTENT = zipfile.BadZipFile, zlib.error, EOFError
# A password or an unknown version is a RuntimeError, and a bad name or offset a ValueError.
# An empty name is an IndexError in some versions of Python.
_DAMAGED_INDEX = RuntimeError, ValueError, IndexError, OverflowError, struct.error
_NAME_IS_UTF8 = 0x800


def name_in_zip(entry: zipfile.ZipInfo) -> str:
    """macOS writes UTF-8 without saying so, and writes accents apart from their letters."""
    if not entry.flag_bits & _NAME_IS_UTF8:
        with suppress(UnicodeError):
            return unicodedata.normalize("NFC", entry.filename.encode("cp437").decode())
    return entry.filename


@contextmanager
def refusing_damage(what: str, advice: str = "") -> Iterator[None]:
    """Put only calls of `zipfile` inside, or a fault of ours would pass for damage."""
    try:
        yield
    except InputError:
        raise
    except (*DAMAGED_CONTENT, *_DAMAGED_INDEX) as error:
        raise InputError(f"{what}: {error!s:.200}. {advice}".rstrip()) from None
