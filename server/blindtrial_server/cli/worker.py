"""`blindtrial-server worker`."""

from contextlib import closing
from typing import TYPE_CHECKING

from blindtrial_envs.errors import InputError
from blindtrial_eval.terminal.commands import warn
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

if TYPE_CHECKING:
    from blindtrial_server.settings import Settings


def check_agent_python(settings: "Settings") -> None:
    """A server tries its sandbox at the first upload, but a mistyped path should show at once."""
    from blindtrial_server.worker.play import sandbox_for

    if settings.agent_python and settings.plays_jobs and not settings.scheduler:
        sandbox_for(settings.agent_python, settings.hidden_from_agents)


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
