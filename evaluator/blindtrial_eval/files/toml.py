"""Reads small text files and TOML that anyone may have written."""

import os
import re
import tomllib
from pathlib import Path
from typing import Any

from blindtrial_envs.errors import InputError

# Reading a.b.c = 1 takes time and memory that grow with the square of its length.
_MAX_DEPTH = 32
_DEEP_KEY = re.compile(
    rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{_MAX_DEPTH}}}"""
)
_TOO_DEEP = "keys or brackets nest too deeply"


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


def load_toml(text: str) -> dict[str, Any]:
    """The message of an `InputError` is a clause, for the caller to say which file it is about."""
    if _DEEP_KEY.search(text):
        raise InputError(_TOO_DEEP)
    try:
        structure = tomllib.loads(text)
        # Python reads a hexadecimal number of any length, but no message could then quote it.
        repr(structure)
    except RecursionError:
        raise InputError(_TOO_DEEP) from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(str(error)) from None
    except ValueError:
        raise InputError("a number has too many digits") from None
    return structure
