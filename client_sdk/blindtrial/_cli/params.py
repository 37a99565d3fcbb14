"""An agent's parameters as people type them, and as a file that `tune` writes and `run` reads."""

import json
from pathlib import Path
from typing import Any

from blindtrial_envs.errors import InputError
from blindtrial_eval.files.text import read_text
from blindtrial_eval.files.toml import load_toml

MAX_FILE_BYTES = 2**20


def read_value(text: str) -> Any:
    """Read a value as Python or TOML would spell it; anything else is text.

    >>> [read_value(text) for text in (".5", "3", "True", "[1, 2]", "rbf")]
    [0.5, 3, True, [1, 2], 'rbf']
    """
    text = text.strip()
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    for read in (int, float, lambda text: load_toml(f"value = {text}")["value"]):
        try:
            return read(text)
        except (ValueError, RecursionError):
            continue
    return text


def read_params_file(path: Path) -> dict[str, Any]:
    """Read TOML, or JSON from a `.json` file. A `params` table, as in `agent.toml`, is enough."""
    text = read_text(path, MAX_FILE_BYTES)
    if not text.strip():
        raise InputError(f"{path} is empty. To play the agent's defaults, leave out --params.")
    is_json = path.suffix.lower() == ".json"
    try:
        params = json.loads(text) if is_json else load_toml(text)
    except (ValueError, RecursionError) as error:
        form = 'JSON, such as {"alpha": 0.1}' if is_json else "TOML, with lines such as alpha = 0.1"
        raise InputError(f"{path} must be {form}: {error}") from None
    if isinstance(params, dict) and isinstance(params.get("params"), dict):
        params = params["params"]
    if not isinstance(params, dict):
        raise InputError(f'{path} must name each parameter, such as {{"alpha": 0.1}}.')
    return params
