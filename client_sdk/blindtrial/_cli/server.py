"""What the commands that talk to a server share."""

from contextlib import closing
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from blindtrial._client.api import Api

Slug = Annotated[str, typer.Argument(metavar="SLUG", help="The competition.")]
Url = Annotated[
    str | None,
    typer.Option(
        "--url", metavar="URL", help="[default: BLINDTRIAL_URL, or http://127.0.0.1:8000]"
    ),
]
Token = Annotated[
    str | None, typer.Option("--token", metavar="TOKEN", help="[default: BLINDTRIAL_TOKEN]")
]

# A person at a terminal would rather be told than kept waiting.
PATIENCE_SECONDS = 30.0


def connect(url: str | None, token: str | None) -> "closing[Api]":
    from blindtrial._client.api import Api

    return closing(Api(url, token, PATIENCE_SECONDS))


def show_time(moment: str) -> str:
    return f"{datetime.fromisoformat(moment):%Y-%m-%d %H:%M %Z}"
