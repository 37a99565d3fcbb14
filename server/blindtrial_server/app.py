"""Builds the application: its routes and pages, what they share, and its background chores."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, nullcontext, suppress
from functools import partial
from importlib.metadata import version

from anyio.to_thread import current_default_thread_limiter
from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles
from starlette.concurrency import run_in_threadpool

from blindtrial_server.api import (
    admin,
    boards,
    competitions,
    jobs,
    people,
    runs,
    runtime_files,
    series,
    steps,
    submissions,
    teams,
)
from blindtrial_server.api.streams import Streams
from blindtrial_server.contest.boards import BoardCache
from blindtrial_server.contest.callers import ensure_admin
from blindtrial_server.contest.deadlines import Sweeper, forgive_downtime
from blindtrial_server.contest.jobs import tidy_jobs
from blindtrial_server.contest.submissions import play_nominations
from blindtrial_server.errors import log
from blindtrial_server.middleware import add_middleware
from blindtrial_server.remote.leases import free_all_leases
from blindtrial_server.remote.live_tasks import LiveTasks
from blindtrial_server.replies import ErrorView, handle_errors
from blindtrial_server.settings import Settings
from blindtrial_server.store.action_logs import discard_spent_logs
from blindtrial_server.store.database import Database
from blindtrial_server.store.disk import make_home
from blindtrial_server.store.videos import Videos
from blindtrial_server.usecases.user import Context
from blindtrial_server.web import (
    account,
    actions,
    amending,
    creating,
    grades,
    organizer,
    people_actions,
    public,
    team,
    team_actions,
)
from blindtrial_server.web.page_request import no_route
from blindtrial_server.web.rendering import STATIC
from blindtrial_server.web.site import write_site
from blindtrial_server.worker.hidden_modules import record_modules
from blindtrial_server.worker.worker import Worker

# More would only queue for the interpreter, and make the event loop queue behind them all.
_REQUEST_THREADS = 8

# In the order of the API's reference. They are tried in turn, so the busiest come early.
_ROUTES = (
    *(competitions, runs, steps, submissions, boards),
    *(series, runtime_files, teams, people, jobs, admin),
)
# `public` comes last: it takes any word after a competition's slug for the name of a view.
PAGES = (
    *(account, team, team_actions),
    *(actions, people_actions, amending, organizer, creating, grades, public),
)


def create_app(settings: Settings) -> FastAPI:
    """Prepare the home folder and the database, and return the application."""
    database = _prepare(settings)
    live_tasks = LiveTasks(settings, database)
    app = FastAPI(
        title="Blindtrial",
        version=version("blindtrial"),
        summary="Reinforcement-learning competitions on hidden distributions of environments.",
        lifespan=_lifespan,
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    worker = Worker(settings, database) if settings.plays_jobs else None
    cache, videos = BoardCache(database), Videos(settings.home / "videos")
    app.state.context = Context(settings, database, live_tasks, cache, worker, videos)
    app.state.streams = Streams(live_tasks)
    app.state.pages = public.PageCache()
    app.state.write_site = write_site  # the one thing that a route needs of the pages
    for module in _ROUTES:
        app.include_router(
            module.router,
            prefix="/api/v1",
            responses={"4XX": {"model": ErrorView}, 503: {"model": ErrorView}},
        )
    for module in PAGES:
        app.include_router(module.router)
    app.mount("/static", StaticFiles(directory=STATIC))
    handle_errors(app)
    for status in (404, 405):
        app.add_exception_handler(status, no_route)
    add_middleware(app)
    return app


def _prepare(settings: Settings) -> Database:
    make_home(settings.home)
    record_modules(settings.home, settings.allowed_modules)
    database = Database(settings)
    database.migrate()
    with database.write() as session:
        database.start_alone(session.connection())
        ensure_admin(session, settings.admin_token_file)
        forgive_downtime(session)
        if database.is_sqlite:
            free_all_leases(session)
    return database


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    context: Context = app.state.context
    current_default_thread_limiter().total_tokens = _REQUEST_THREADS
    stopping, sweeper = asyncio.Event(), Sweeper(context.database)
    chores = [
        context.live_tasks.tidy,
        app.state.streams.tidy,
        lambda: run_in_threadpool(sweeper.sweep),
        lambda: run_in_threadpool(play_nominations, context.database),
        lambda: run_in_threadpool(tidy_jobs, context.database, context.settings.jobs),
    ]
    async with asyncio.TaskGroup() as group:
        for chore in chores:
            group.create_task(_repeat(chore, stopping))
        discard = partial(discard_spent_logs, context.database, context.settings.action_logs)
        group.create_task(_repeat(lambda: run_in_threadpool(discard), stopping, 600))
        with context.worker.running() if context.worker else nullcontext():
            yield
        stopping.set()
    await context.live_tasks.close()
    context.boards.close()
    context.database.close()


async def _repeat(
    chore: Callable[[], Awaitable[None]], stopping: asyncio.Event, seconds: float = 0.5
) -> None:
    """Do a chore again and again. It is never cancelled, so it need not be safe to interrupt."""
    while not stopping.is_set():
        try:
            await chore()
        except Exception:
            log.exception("A chore failed, and will be tried again")
        with suppress(TimeoutError):
            await asyncio.wait_for(stopping.wait(), seconds)
