"""What every command that talks to a server shares: --url, --token, --json and the `Client`.

Such a command takes `server: Server` as its first parameter, in place of the three options.
"""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import wraps
from inspect import Signature, signature
from typing import Any

import typer

import blindtrial
from blindtrial._cli.options import Token, Url
from blindtrial_eval.terminal.commands import Json, print_json

# A person at a terminal would rather be told than kept waiting.
_PATIENCE_SECONDS = 30.0


@dataclass
class Server:
    url: Url = None
    token: Token = None
    as_json: Json = False
    _client = None  # not annotated, so not an option

    @property
    def client(self) -> "blindtrial.Client":
        """Made on first use, so that a command checks its own arguments first."""
        if self._client is None:
            self._client = blindtrial.Client(self.url, self.token, patience=_PATIENCE_SECONDS)
        return self._client

    def exit_if_json(self, result: Any) -> None:
        """With --json, print the result and end the command. What follows is for people."""
        if self.as_json:
            print_json(result)
            raise typer.Exit

    def close(self) -> None:
        if self._client:
            self._client.close()


def with_server_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of `Server` as a command's last options, if it takes a `server`."""
    own = dict(signature(command).parameters)
    if not own.pop("server", None):
        return command

    @wraps(command)
    def call(url: str | None, token: str | None, as_json: bool, **arguments: Any) -> None:
        with closing(Server(url, token, as_json)) as server:
            command(server, **arguments)

    shown = [*own.values(), *signature(Server).parameters.values()]
    call.__signature__ = Signature(shown)  # type: ignore[attr-defined]
    return call
