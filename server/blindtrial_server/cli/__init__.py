"""The `blindtrial-server` command."""

import gc
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from blindtrial_eval.terminal.commands import Json, new_app, run_app, with_version
from blindtrial_server.cli.backup import backup, restore
from blindtrial_server.cli.options import (
    AgentPython,
    AllowModule,
    DatabaseUrl,
    Home,
    Scheduler,
    Workers,
    read_settings,
    stop_on_sigterm,
    wait_until_stopped,
)
from blindtrial_server.cli.worker import check_agent_python, worker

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


app.command()(worker)
app.command()(backup)
app.command()(restore)


def main() -> None:
    run_app(app)
