"""`blindtrial create` and `close`."""

from pathlib import Path
from typing import Annotated

import typer

from blindtrial._cli.common import Json, print_json, warn
from blindtrial._cli.server import Slug, Token, Url, connect

# A typical round trip between two cities.
_DISTANT_SECONDS = 0.03


def create(
    file: Annotated[Path, typer.Argument(help="A competition file.")],
    url: Url = None,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """Create a competition on a server."""
    from blindtrial._structure import competition_body
    from blindtrial_eval.play.estimate import describe_duration
    from blindtrial_eval.play.task import task_from_json
    from blindtrial_eval.stats.power import small_stage_warning

    with connect(url, token) as api:
        competition = api.post("/competitions", competition_body(file))
    if warning := small_stage_warning(
        competition["stages"]["test"]["lanes"] * len(competition["tasks"])
    ):
        warn(warning)
    if as_json:
        return print_json(competition)
    tasks = map(task_from_json, competition["tasks"])
    print(f"Created {competition['slug']} ({competition['methodology']}) on {api.url}.")
    print(f"A remote run takes {describe_duration(tasks, _DISTANT_SECONDS)}.")
    print(f"Commitment: {competition['commitment']}")
    print(f"Next: blindtrial teams add {competition['slug']} NAME")


def close(slug: Slug, url: Url = None, token: Token = None, as_json: Json = False) -> None:
    """Admit no more runs, and unseal the test board."""
    from blindtrial._api import route

    with connect(url, token) as api:
        competition = api.post(route("competitions", slug, "close"), repeatable=True)
    if as_json:
        print_json(competition)
    elif competition["sealed"]:
        print(f"Closed {slug}. The test board stays sealed until open runs and extensions end.")
    else:
        print(f"Closed {slug}. See the result: blindtrial board {slug} --stage test")
