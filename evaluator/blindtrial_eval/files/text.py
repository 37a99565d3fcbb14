"""Reads a small text file that a user has named."""

import os
from pathlib import Path

from blindtrial_envs.errors import InputError


def read_text(path: str | os.PathLike[str], most_bytes: int) -> str:
    """UTF-8, with or without the mark that Windows puts first. An endless file is refused too."""
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            text = file.read(most_bytes + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8.") from error
    if len(text) > most_bytes:
        raise InputError(f"{path} is larger than {most_bytes // 2**20} MiB.")
    return text
