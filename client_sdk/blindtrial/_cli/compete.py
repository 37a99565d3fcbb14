"""`blindtrial run`, `abandon` and `board`."""

from typing import Annotated

import typer

from blindtrial._cli.common import Json, print_json
from blindtrial._cli.playing import (
    AGENT_HELP,
    Params,
    ParamsFile,
    Seed,
    read_params,
    result_to_json,
)
from blindtrial._cli.server import Slug, Token, Url, connect


def run(
    slug: Slug,
    agent: Annotated[str, typer.Argument(help=AGENT_HELP)],
    stage: Annotated[str, typer.Option(help="practice, validation or test.")] = "practice",
    seed: Seed = 0,
    param: Params = None,
    params: ParamsFile = None,
    lanes: Annotated[int | None, typer.Option(help="Lanes for each task, in practice.")] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Carry on with a run that died.")
    ] = False,
    url: Url = None,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """Play an agent, on this machine, through a stage on a server."""
    from blindtrial import Client

    with Client(url, token) as client:
        result = client.run(
            slug,
            agent,
            stage=stage.lower(),
            seed=seed,
            params=read_params(param, params),
            lanes=lanes,
            resume=resume,
            progress=True,
        )
    if as_json:
        print_json({"id": result.run_id, **result_to_json(result)})
    else:
        print(result)


def abandon(
    run_id: Annotated[str, typer.Argument(metavar="RUN_ID")],
    url: Url = None,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """End your open run now.

    Its unfinished lanes fail, or all of them if it is hosted. A run that has begun stays charged.
    """
    from blindtrial._api import route

    with connect(url, token) as api:
        ended = api.post(route("runs", run_id, "abandon"), repeatable=True)
    if as_json:
        return print_json(ended)
    failed = sum(map(len, ended["failures"].values()))
    charge = "It stays charged" if ended["charged"] else "It is not charged"
    print(f"The {ended['stage']} run has ended, with {failed} failed lanes. {charge}.")


def board(
    slug: Slug,
    stage: Annotated[
        str | None, typer.Option(help="validation or test. [default: test, once it is unsealed]")
    ] = None,
    url: Url = None,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """Show a leaderboard."""
    from blindtrial._api import route
    from blindtrial._cli.ranking import print_ranking

    with connect(url, token) as api:
        ranking = api.get(route("competitions", slug, "leaderboard"), stage=stage and stage.lower())
    if as_json:
        print_json(ranking)
    else:
        print_ranking(ranking, f"{ranking['competition']}: {ranking['stage']} board")
