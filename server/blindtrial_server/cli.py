"""The `blindtrial-server` command."""

import signal
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from blindtrial._cli.common import Json, new_app, run_app
from blindtrial_envs.errors import InputError
from blindtrial_server.backup import commands as backups
from blindtrial_server.jobs import command as jobs

if TYPE_CHECKING:
    from blindtrial_server.settings import Settings

app = new_app("Host reinforcement-learning competitions.")

Home = Annotated[
    Path | None,
    typer.Option(help="Holds the database and the admin token. [default: blindtrial-home]"),
]
DatabaseUrl = Annotated[
    str | None, typer.Option(metavar="URL", help="[default: SQLite, in the home folder]")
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


def stop_on_sigterm() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def wait_until_stopped() -> None:
    with suppress(KeyboardInterrupt):
        while True:
            time.sleep(3600)


@app.command()
def serve(
    home: Home = None,
    host: Annotated[str | None, typer.Option(help="[default: 127.0.0.1]")] = None,
    port: Annotated[int | None, typer.Option(help="0 picks a free one. [default: 8000]")] = None,
    database_url: DatabaseUrl = None,
    allow_module: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A module for gym: domains or baselines. Repeatable."),
    ] = None,
    workers: jobs.Workers = None,
    scheduler: jobs.Scheduler = None,
    agent_python: jobs.AgentPython = None,
) -> None:
    """Migrate the database and serve, until Ctrl-C or SIGTERM."""
    from blindtrial_server.operations.logs import log_as_json
    from blindtrial_server.serving import WebServer

    settings = read_settings(
        home=home,
        host=host,
        port=port,
        database_url=database_url,
        allowed_modules=allow_module,
        workers=workers,
        scheduler=scheduler,
        agent_python=agent_python,
    )
    log_as_json()
    jobs.check_agent_python(settings)
    server = WebServer(settings)
    stop_on_sigterm()
    with server.running():
        print(
            f"Serving on {server.url}; the admin token is in {settings.admin_token_file}",
            flush=True,
        )
        wait_until_stopped()


@app.command()
def demo(
    home: Annotated[Path | None, typer.Option(help="[default: a temporary folder]")] = None,
    port: Annotated[int, typer.Option(help="[default: a free one]", show_default=False)] = 0,
    then_exit: Annotated[
        bool, typer.Option("--exit", help="Stop once the board is printed.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Play a whole competition on a real server, then keep serving it."""
    from blindtrial_server.demo.script import play_demo
    from blindtrial_server.serving import WebServer

    stop_on_sigterm()
    with ExitStack() as stack:
        home = home or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="blindtrial-")))
        server = WebServer(read_settings(home=home, port=port, database_url=""))
        stack.enter_context(server.running())
        play_demo(server, as_json=as_json, stays=not then_exit)
        if not then_exit:
            wait_until_stopped()


app.command()(jobs.worker)
app.command()(backups.backup)
app.command()(backups.restore)


def main() -> None:
    run_app(app)
