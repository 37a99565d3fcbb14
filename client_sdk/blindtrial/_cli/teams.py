"""`blindtrial teams`."""

from typing import Annotated

import typer

from blindtrial._cli.common import Json, new_app, print_json
from blindtrial._cli.server import Slug, Token, Url, connect

app = new_app("Manage a competition's teams.")


@app.command()
def add(
    slug: Slug,
    name: Annotated[str, typer.Argument(help="The team's name, as boards will show it.")],
    url: Url = None,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """Add a team and print its token, which cannot be shown again."""
    from blindtrial._api import route

    with connect(url, token) as api:
        team = api.post(route("competitions", slug, "teams"), {"name": name})
    if as_json:
        print_json(team)
    else:
        print(f"Added {team['name']}. Its token, which cannot be shown again:\n{team['token']}")
