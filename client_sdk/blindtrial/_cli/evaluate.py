"""`blindtrial evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from blindtrial._cli.common import Json, print_json
from blindtrial._cli.playing import AGENT_HELP, Params, Seed, read_params, result_to_json


def evaluate(
    file: Annotated[Path, typer.Argument(help="A competition file.")],
    agent: Annotated[str, typer.Argument(help=AGENT_HELP)],
    lanes: Annotated[int | None, typer.Option(help="Lanes for each task.")] = None,
    seed: Seed = 0,
    param: Params = None,
    as_json: Json = False,
) -> None:
    """Score an agent on this machine, with no server."""
    import blindtrial

    result = blindtrial.evaluate(file, agent, lanes=lanes, seed=seed, params=read_params(param))
    if as_json:
        print_json(result_to_json(result))
    else:
        print(result)
