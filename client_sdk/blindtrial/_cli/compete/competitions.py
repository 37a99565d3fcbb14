"""Looking at a competition: `blindtrial fetch` and `board`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from blindtrial._cli.options import BoardStage, Slug, Token, Url, connect
from blindtrial_eval.terminal.commands import Json, print_json


def fetch(
    slug: Slug,
    out: Annotated[Path | None, Option(help="The file to write. [default: SLUG.toml]")] = None,
    force: Annotated[bool, Option("--force", help="Replace a different file.")] = False,
    url: Url = None,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """Write what a competitor may know of a competition, as a file for evaluate and tune."""
    with connect(url, token) as client:
        fetched = client.fetch(slug, out, force=force)
    if as_json:
        return print_json(fetched)
    print(f"Wrote {fetched['path']}, with {_contents(fetched['file'])}.")


def _contents(file: dict[str, Any]) -> str:
    if file["methodology"] == "secret":
        thetas = len(file["tasks"][0]["table"])
        return f"a tuning set of {thetas} for each task; scored stages draw other thetas"
    drawn = "distributions of thetas" if file["methodology"] == "meta" else "thetas"
    return f"the distribution from which scored stages draw their {drawn}"


def board(
    slug: Slug,
    stage: BoardStage = None,
    url: Url = None,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """Show a leaderboard."""
    from blindtrial_eval.terminal.rankings import print_ranking

    with connect(url, token) as client:
        ranking = client.leaderboard(slug, stage and stage.lower())
    if as_json:
        print_json(ranking)
    else:
        print_ranking(ranking, f"{ranking['competition']}: {ranking['stage']} board")
