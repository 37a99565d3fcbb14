"""Adds the pages to the application."""

from fastapi import FastAPI, Request, Response
from fastapi.staticfiles import StaticFiles
from starlette.concurrency import run_in_threadpool

from blindtrial_server.errors import refusal
from blindtrial_server.replies import error_response
from blindtrial_server.web import account, actions, creating, organizer, public, team
from blindtrial_server.web.cache import PageCache
from blindtrial_server.web.page_request import error_page
from blindtrial_server.web.rendering import STATIC


def add_pages(app: FastAPI) -> None:
    app.state.pages = PageCache()
    # `public` comes last: it takes any word after a competition's slug for the name of a view.
    for pages in (account, team, actions, organizer, creating, public):
        app.include_router(pages.router)
    app.mount("/static", StaticFiles(directory=STATIC))
    app.add_exception_handler(404, _not_found)


async def _not_found(request: Request, error: Exception) -> Response:
    if request.url.path.startswith("/api/") or "text/html" not in request.headers.get("accept", ""):
        return error_response(error)
    missing = refusal(404, "not_found", "There is no such page.")
    return await run_in_threadpool(error_page, request, missing)
