"""A competition file as the body of a request."""

import json
import os
from collections.abc import Mapping
from typing import Any

import pydantic_core

from blindtrial_envs.errors import InputError
from blindtrial_eval.spec.reading import read_structure


def competition_body(competition: str | os.PathLike[str] | Mapping[str, Any]) -> Any:
    """The server judges it, since only the server knows which domains it has.

    Dates become text, and so do NaN and infinity, which it then refuses at their place.
    """
    written = dict(competition) if isinstance(competition, Mapping) else read_structure(competition)
    try:
        return json.loads(pydantic_core.to_json(written, inf_nan_mode="strings"))
    except ValueError as error:
        raise InputError(f"The competition cannot be sent as JSON: {error}") from error
