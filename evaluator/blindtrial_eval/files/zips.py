"""Everything that `zipfile` raises at a damaged file, which is far more than `BadZipFile`."""

import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from blindtrial_envs.errors import InputError

# Once a member is open, reading it raises only these.
DAMAGED_CONTENT = zipfile.BadZipFile, zlib.error, EOFError
# A password or an unknown version is a RuntimeError, and a bad name or offset a ValueError.
_DAMAGED_INDEX = RuntimeError, ValueError, OverflowError, struct.error


@contextmanager
def refusing_damage(what: str, advice: str = "") -> Iterator[None]:
    """Put only calls of `zipfile` inside, or a fault of ours would pass for damage."""
    try:
        yield
    except InputError:
        raise
    except (*DAMAGED_CONTENT, *_DAMAGED_INDEX) as error:
        raise InputError(f"{what}: {error!s:.200}. {advice}".rstrip()) from None
