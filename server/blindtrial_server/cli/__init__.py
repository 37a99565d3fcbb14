"""The `blindtrial-server` command."""

import gc
import tempfile
from contextlib import ExitStack, closing
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from blindtrial_envs.errors import InputError
from blindtrial_eval.terminal.commands import Json, new_app, print_json, run_app, warn, with_version
from blindtrial_server.cli.options import (
    AgentPython,
    AllowModule,
    DatabaseUrl,
    Home,
    Scheduler,
    Workers,
    check_agent_python,
    read_settings,
    stop_on_sigterm,
    wait_until_stopped,
)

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
    from blindtrial_server.cli.logs import log_as_json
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
    gc.freeze()  # or each full collection would stop everything to walk the libraries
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
    from blindtrial_server.cli.logs import log_as_json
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
