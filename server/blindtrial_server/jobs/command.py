"""`blindtrial-server worker`, and the options that it shares with `serve`."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from blindtrial._cli.common import warn
from blindtrial_envs.errors import InputError

if TYPE_CHECKING:
    from blindtrial_server.settings import Settings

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


def check_agent_python(settings: "Settings") -> None:
    """A server tries its sandbox at the first upload, but a mistyped path should show at once."""
    from blindtrial_server.jobs.playing import sandbox_for

    if settings.agent_python and settings.plays_jobs and not settings.scheduler:
        sandbox_for(settings.agent_python, settings.hidden_from_agents)


def worker(
    home: Annotated[
        Path | None, typer.Option(help="The server's home folder. [default: blindtrial-home]")
    ] = None,
    database_url: Annotated[
        str | None, typer.Option(metavar="URL", help="[default: SQLite, in the home folder]")
    ] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    agent_python: AgentPython = None,
    allow_module: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="As for `serve`. Repeatable.")
    ] = None,
) -> None:
    """Play a server's hosted runs and baselines, until Ctrl-C or SIGTERM."""
    from blindtrial_server import cli
    from blindtrial_server.database import Database, opening
    from blindtrial_server.jobs.worker import Worker
    from blindtrial_server.operations.logs import log_as_json

    settings = cli.read_settings(
        home=home,
        database_url=database_url,
        workers=workers,
        scheduler=scheduler,
        agent_python=agent_python,
        allowed_modules=allow_module,
    )
    if not settings.plays_jobs:
        raise InputError("A worker needs --workers 1 or more, or a --scheduler.")
    if not settings.admin_token_file.exists():
        raise InputError(
            f"{settings.home} is not a server's home. Start `serve` first, and give --home the "
            "same folder: it holds the uploads."
        )
    if not (settings.database_url or (settings.home / "blindtrial.db").exists()):
        raise InputError(f"{settings.home} holds no database; give the server's --database-url.")
    log_as_json()
    check_agent_python(settings)
    with opening():
        database = Database(settings)
        database.migrate()
    own = Worker(settings, database)
    if problem := own.hosting_problem():
        warn(f"This worker plays baselines only. {problem}")
    cli.stop_on_sigterm()
    with closing(database), own.running():
        print(f"Working as {own.name} for {settings.home}", flush=True)
        cli.wait_until_stopped()
