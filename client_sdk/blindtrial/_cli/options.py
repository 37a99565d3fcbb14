"""The arguments and options that several commands take, and the `Client` that they make."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from blindtrial import Client

Slug = Annotated[str, typer.Argument(metavar="SLUG", help="The competition.")]
RunId = Annotated[str, typer.Argument(metavar="RUN_ID")]
Reason = Annotated[str | None, typer.Option(help="Kept in the audit log.")]
Limit = Annotated[int, typer.Option(min=1, help="How many to show, newest first.")]
BoardStage = Annotated[
    str | None, typer.Option(help="validation or test. [default: test, once it is unsealed]")
]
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
_PATIENCE_SECONDS = 30.0


class By(StrEnum):
    copeland = "copeland"
    mean = "mean"


def connect(url: str | None, token: str | None) -> "Client":
    from blindtrial import Client

    return Client(url, token, patience=_PATIENCE_SECONDS)


def time_or_none(typed: str) -> str | None:
    return None if typed.strip().lower() == "none" else typed
