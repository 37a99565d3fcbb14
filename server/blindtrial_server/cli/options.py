"""What the server's commands share."""

import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from blindtrial_envs.errors import InputError

if TYPE_CHECKING:
    from blindtrial_server.settings import Settings

Home = Annotated[
    Path | None,
    typer.Option(help="The server's folder, with its secrets. [default: blindtrial-home]"),
]
DatabaseUrl = Annotated[
    str | None, typer.Option(metavar="URL", help="[default: SQLite, in the home folder]")
]
AllowModule = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="A module for gym: domains or baselines. Repeatable."),
]
Workers = Annotated[
    int | None,
    typer.Option(
        metavar="N",
        help="Processes that play hosted runs and baselines. [default: one for each core]",
    ),
]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="A Dask scheduler, whose workers play them instead."),
]
AgentPython = Annotated[
    Path | None,
    typer.Option(help="The Python or virtualenv that hosted agents get. [default: this one]"),
]


def read_settings(**flags: Any) -> "Settings":
    """A flag that was given overrides the environment."""
    from pydantic import ValidationError
    from pydantic_settings import SettingsError

    from blindtrial_eval.spec.fields import spec_error
    from blindtrial_server.settings import Settings

    try:
        return Settings(**{name: value for name, value in flags.items() if value is not None})
    except ValidationError as error:
        raise InputError(str(spec_error(error))) from error
    except SettingsError as error:
        raise InputError(f'{error}. Write a list as JSON: ["a", "b"].') from error


def check_agent_python(settings: "Settings") -> None:
    """A server tries its sandbox at the first upload, but a mistyped path should show at once."""
    from blindtrial_server.worker.play import sandbox_for

    if settings.agent_python and settings.plays_jobs and not settings.scheduler:
        sandbox_for(settings.agent_python, settings.hidden_from_agents)


def stop_on_sigterm() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def wait_until_stopped() -> None:
    with suppress(KeyboardInterrupt):
        while True:
            time.sleep(3600)
