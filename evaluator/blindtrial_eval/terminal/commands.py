"""What all commands share: options, and the way results and errors are printed."""

import codecs
import io
import json
import sys
import traceback
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import islice
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from blindtrial_envs.errors import AgentError, BlindtrialError

Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


class _HelpWithHeadings(TyperGroup):
    """Lists commands under their `rich_help_panel`, which plain help ignores, and cuts no text."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        width = max(map(len, self.commands), default=0)
        for name, command in self.commands.items():
            heading = getattr(command, "rich_help_panel", None)
            rows = sections.setdefault(heading if isinstance(heading, str) else "Commands", [])
            rows.append((name.ljust(width), command.get_short_help_str(sys.maxsize)))
        for heading, rows in sections.items():
            with formatter.section(heading):
                formatter.write_dl(rows)


def new_app(help: str) -> typer.Typer:
    # Plain help loads faster than Rich's, and leaves square brackets alone.
    return typer.Typer(
        cls=_HelpWithHeadings,
        help=help,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"Blindtrial {version('blindtrial')}")
        raise typer.Exit


def with_version(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass  # an app's callback, there only to add the option


class _AsList(list[Any]):
    """Passes a sequence to `json` an item at a time. A large ranking's pairs are no list."""

    def __init__(self, items: Sequence[Any]) -> None:
        self._items = items

    def __len__(self) -> int:
        return len(self._items)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._items)


def print_json(result: Any) -> None:
    encoder = json.JSONEncoder(indent=2, ensure_ascii=False, allow_nan=False, default=_AsList)
    pieces = encoder.iterencode(result)
    while text := "".join(islice(pieces, 100_000)):
        print(text, end="")
    print()


def show_time(moment: str) -> str:
    return f"{datetime.fromisoformat(moment):%Y-%m-%d %H:%M %Z}"


def warn(message: str) -> None:
    print(f"Warning: {message}", file=sys.stderr)


def _print_any_name() -> None:
    """Files and pipes get UTF-8. A terminal keeps its encoding, and gets escapes for the rest."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and codecs.lookup(stream.encoding).name != "utf-8":
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def run_app(app: typer.Typer) -> None:
    """Run a command; an error of ours becomes one message and exit status 1."""
    _print_any_name()
    try:
        app()
    except BlindtrialError as error:
        if isinstance(error, AgentError) and error.__cause__:
            traceback.print_exception(error.__cause__)
        if error.code == "token_missing":
            sys.exit(f"Error: {error}\nSet BLINDTRIAL_TOKEN, or pass --token.")
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(
            f"Error: {error.strerror}: {error.filename}" if error.filename else f"Error: {error}"
        )
