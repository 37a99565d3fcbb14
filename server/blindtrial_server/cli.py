"""The `blindtrial-server` command. Each subcommand imports what it needs, so `--help` is quick."""

import gc
import json
import logging
import signal
import tempfile
import time
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from blindtrial_envs.errors import InputError
from blindtrial_eval.batch.startup import loading_libraries
from blindtrial_eval.protocol.tokens import without_tokens
from blindtrial_eval.terminal.commands import (
    Json,
    new_app,
    print_json,
    run_app,
    warn,
    with_version,
)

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

app = new_app("Host reinforcement-learning competitions.")
app.callback()(with_version)


@app.command()
def serve(
    home: Home = None,
    host: Annotated[str | None, typer.Option(help="[default: 127.0.0.1]")] = None,
    port: Annotated[int | None, typer.Option(help="0 picks a free one. [default: 8000]")] = None,
    database_url: DatabaseUrl = None,
    allow_module: AllowModule = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    agent_python: AgentPython = None,
) -> None:
    """Migrate the database and serve, until Ctrl-C or SIGTERM."""
    with loading_libraries():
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
    check_agent_python(settings)
    server = WebServer(settings)
    # A crowd's requests and rows are many, and live for a moment. Collecting them early, and
    # with them all that the application is made of, took a seventh of the time to open its runs.
    gc.freeze()
    gc.set_threshold(5000)
    stop_on_sigterm()
    with server.running():
        token_file = settings.admin_token_file
        print(f"Serving on {server.url}; the admin token is in {token_file}", flush=True)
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


@app.command()
def worker(
    home: Home = None,
    database_url: DatabaseUrl = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    agent_python: AgentPython = None,
    allow_module: AllowModule = None,
) -> None:
    """Play a server's hosted runs and baselines, until Ctrl-C or SIGTERM."""
    from blindtrial_server.store.database import Database, opening
    from blindtrial_server.worker.worker import Worker

    settings = read_settings(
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
    stop_on_sigterm()
    with closing(database), own.running():
        print(f"Working as {own.name} for {settings.home}", flush=True)
        wait_until_stopped()


@app.command()
def backup(
    file: Annotated[Path, typer.Argument(help="The zip to write.")],
    home: Home = None,
    database_url: DatabaseUrl = None,
    as_json: Json = False,
) -> None:
    """Save the database, action logs, uploads and admin token. Safe while serving."""
    from blindtrial_server.store.backup.archive import back_up

    made = back_up(read_settings(home=home, database_url=database_url), file)
    if as_json:
        return print_json(made)
    print(f"Wrote {file} ({made['bytes']:,} bytes). It holds every secret: keep it private.")


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(help="A zip that backup wrote.")],
    home: Home = None,
    database_url: DatabaseUrl = None,
    as_json: Json = False,
) -> None:
    """Unpack a backup into a new home folder and an empty database."""
    from blindtrial_server.store.backup import archive

    restored = archive.restore(read_settings(home=home, database_url=database_url), file)
    if as_json:
        return print_json(restored)
    made_at = datetime.fromisoformat(restored["made_at"])
    print(f"Restored {restored['home']} as it was at {made_at:%Y-%m-%d %H:%M %Z}.")


def main() -> None:
    run_app(app)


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


class JsonLines(logging.Formatter):
    """A record's `extra={"fields": {...}}` become keys of its line."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        # Nothing logs a token on purpose, but a caller can paste one into an address.
        return without_tokens(json.dumps(line, default=str))


def log_as_json() -> None:
    """One JSON object a line, on standard error."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("blindtrial.server").setLevel(logging.INFO)
