"""Reads a competition from its TOML file, or from the same structure as JSON."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from blindtrial_envs.errors import InputError, SpecError
from blindtrial_eval.spec.competition import Competition
from blindtrial_eval.spec.fields import spec_error

MAX_FILE_BYTES = 8 * 2**20

Source = str | os.PathLike[str] | Mapping[str, Any] | Competition


def parse_competition(written: Any) -> Competition:
    """Read the structure. No file is opened: a table of thetas must be given as its rows."""
    try:
        competition = Competition.model_validate(written)
    except ValidationError as error:
        raise spec_error(error) from None
    competition.resolve()
    return competition


def parse_toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise SpecError({"TOML": "brackets nest too deeply"}) from None
    except ValueError as error:
        raise SpecError({"TOML": str(error)}) from None


def read_structure(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Read the file, without yet judging what it says."""
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8.") from error
    if len(text) > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than {MAX_FILE_BYTES // 2**20} MiB.")
    return parse_toml(text)


def read_competition(source: Source) -> Competition:
    if isinstance(source, Competition):
        return source
    if isinstance(source, Mapping):
        return parse_competition(dict(source))
    return parse_competition(read_structure(source))
