"""What the commands that play an agent share: its options, and its result as JSON."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from blindtrial._cli.params import read_params_file, read_value
from blindtrial_envs.errors import InputError

if TYPE_CHECKING:
    from blindtrial_eval.play.result import Result

AGENT_HELP = "file.py:Name, module:Name, or a reference agent such as random or sarsa."
Params = Annotated[
    list[str] | None,
    typer.Option("--param", metavar="KEY=VALUE", help="A keyword for the agent. Repeatable."),
]
ParamsFile = Annotated[
    Path | None,
    typer.Option("--params", metavar="FILE", help="Keywords for the agent, as `tune` writes them."),
]
Seed = Annotated[int, typer.Option(help="Seeds the agent, and picks the lanes of unscored play.")]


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


def result_to_json(result: "Result") -> dict[str, Any]:
    from blindtrial_eval.play.result import nulls_for_nan

    return {
        "agent": result.agent,
        "scores": {task: nulls_for_nan(scores) for task, scores in result.scores.items()},
        "failures": result.failures,
    }
