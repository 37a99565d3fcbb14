"""What the commands that play an agent share: reading its parameters, and its result."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from blindtrial_envs.errors import InputError
from blindtrial_eval.files.toml import load_toml, read_text

if TYPE_CHECKING:
    from blindtrial_eval.play.result import Result

_MAX_PARAMS_BYTES = 2**20


def split_pair(pair: str, option: str, example: str) -> tuple[str, str]:
    key, equals, value = pair.partition("=")
    if not equals or not key.strip():
        raise InputError(f"{option} takes a name, = and a value, such as {example}, not {pair!r}.")
    return key.strip(), value


def read_params(pairs: list[str] | None, file: Path | None = None) -> dict[str, Any]:
    """The agent's keywords. A `--param` overrides the file."""
    typed = (split_pair(pair, "--param", "alpha=0.1") for pair in pairs or ())
    saved = read_params_file(file) if file else {}
    return saved | {key: read_value(value) for key, value in typed}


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
    text = read_text(path, _MAX_PARAMS_BYTES)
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


def all_failed(result: "Result") -> bool:
    return all(len(result.failures[task]) == len(own) for task, own in result.scores.items())


def result_to_json(result: "Result") -> dict[str, Any]:
    from blindtrial_eval.play.result import scores_to_json

    return {
        "agent": result.agent,
        **scores_to_json(result.trial_scores, result.trial_metrics, result.criteria),
        "failures": result.failures,
        "lanes_id": result.lanes_id,
    }
