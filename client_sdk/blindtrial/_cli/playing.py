"""What the commands that play an agent share: its options, and its result as JSON."""

import tomllib
from typing import TYPE_CHECKING, Annotated, Any

import typer

from blindtrial_envs.errors import InputError

if TYPE_CHECKING:
    from blindtrial_eval.play.result import Result

AGENT_HELP = "file.py:Name, module:Name, or a reference agent such as random or sarsa."
Params = Annotated[
    list[str] | None,
    typer.Option("--param", metavar="KEY=VALUE", help="A keyword for the agent. Repeatable."),
]
Seed = Annotated[int, typer.Option(help="Seeds the agent, and picks the lanes of unscored play.")]


def read_value(text: str) -> Any:
    """Read a value as Python or TOML would spell it; anything else is text.

    >>> [read_value(text) for text in (".5", "3", "True", "[1, 2]", "rbf")]
    [0.5, 3, True, [1, 2], 'rbf']
    """
    text = text.strip()
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    for read in (int, float, lambda text: tomllib.loads(f"value = {text}")["value"]):
        try:
            return read(text)
        except (ValueError, RecursionError):
            continue
    return text


def read_params(pairs: list[str] | None) -> dict[str, Any]:
    params = {}
    for pair in pairs or ():
        key, equals, value = pair.partition("=")
        if not equals or not key.strip():
            raise InputError(f"--param takes KEY=VALUE, such as alpha=0.1, not {pair!r}.")
        params[key.strip()] = read_value(value)
    return params


def result_to_json(result: "Result") -> dict[str, Any]:
    from blindtrial_eval.play.result import nulls_for_nan

    return {
        "agent": result.agent,
        "scores": {task: nulls_for_nan(scores) for task, scores in result.scores.items()},
        "failures": result.failures,
    }
