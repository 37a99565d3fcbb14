"""One request for a page: who makes it, whether its form is ours, and how it is answered."""

import hmac
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import RedirectResponse
from fastapi.routing import APIRoute
from starlette.concurrency import run_in_threadpool

from blindtrial_server.errors import STORAGE_FAULTS, refusal
from blindtrial_server.replies import as_refusal, error_response
from blindtrial_server.store.paging import Span
from blindtrial_server.usecases.competitions import get_competition
from blindtrial_server.usecases.sessions import Viewer, find_viewer, form_key_of
from blindtrial_server.usecases.user import User
from blindtrial_server.web.rendering import Html, render

COOKIE = "blindtrial_session"

Paged = Annotated[Span, Depends()]


@dataclass(frozen=True)
class PageRequest:
    http: Request
    viewer: Viewer

    @property
    def user(self) -> User:
        caller = self.viewer.caller
        return User(caller.organizer, caller.team_id, server=self.http.app.state.context)

    @property
    def address(self) -> str:
        return str(self.http.base_url).rstrip("/")

    def show(self, template: str, status: int = 200, /, **values: Any) -> Response:
        page = Html(render(template, viewer=self.viewer, **values))
        private = self.viewer.name is not None or self.http.method != "GET"
        return page.reply(self.http, status, private=private)

    def show_in(self, slug: str, template: str, status: int = 200, /, **values: Any) -> Response:
        """Show a page under its competition's heading and tabs."""
        return self.show(template, status, about=get_competition(self.user, slug), **values)


def page_request(http: Request) -> PageRequest:
    return PageRequest(http, find_viewer(http.app.state.context, http.cookies.get(COOKIE)))


Anyone = Annotated[PageRequest, Depends(page_request)]


async def check_form_key(request: Request) -> None:
    """The form must come from a page that was made for this session."""
    sent = str((await request.form()).get("form_key", "")).encode(errors="replace")
    if not hmac.compare_digest(sent, form_key_of(request.cookies.get(COOKIE, "")).encode()):
        message = "This form is from another session. Go back, reload the page and send it again."
        raise refusal(403, "stale_form", message)


async def _signed_in(request: Anyone) -> PageRequest:
    if request.user.is_visitor:
        raise refusal(401, "signed_out", "Sign in to see this page.")
    if request.http.method == "POST":
        await check_form_key(request.http)
    return request


SignedIn = Annotated[PageRequest, Depends(_signed_in)]


async def _organizer(request: SignedIn) -> PageRequest:
    """Use cases check this too, but some of an organizer's forms call none until they are sent."""
    request.user.as_organizer()
    return request


Organizer = Annotated[PageRequest, Depends(_organizer)]


def go_to(path: str, **query: str) -> Response:
    return RedirectResponse(f"{path}?{urlencode(query)}" if query else path, 303)


def _refuse_other_sites(request: Request) -> None:
    """Browsers say where a form was posted from, in the first header or else in the second."""
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    same_host = origin is None or origin.partition("://")[2] == request.headers.get("host")
    if not (site in ("same-origin", "none") if site else same_host):
        raise refusal(403, "cross_site", "This form was sent from another site, and was ignored.")


def error_page(request: Request, error: Exception) -> Response:
    refused = as_refusal(error)
    if refused.code == "signed_out":
        return go_to("/sign-in", **({"next": request.url.path} if request.method == "GET" else {}))
    try:
        failed = page_request(request)
    except STORAGE_FAULTS:
        failed = PageRequest(request, Viewer())
    return failed.show("error", refused.status, refused=refused)


class _PageRoute(APIRoute):
    """Refuses other sites' forms, and answers an error with a page instead of JSON."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            try:
                if request.method == "POST":
                    _refuse_other_sites(request)
                return await handle(request)
            except Exception as error:
                return await run_in_threadpool(error_page, request, error)

        return guarded


def page_router(prefix: str = "") -> APIRouter:
    return APIRouter(prefix=prefix, route_class=_PageRoute, include_in_schema=False)


async def not_found(request: Request, error: Exception) -> Response:
    """An address that no route takes is a page for a browser, and JSON for anyone else."""
    if request.url.path.startswith("/api/") or "text/html" not in request.headers.get("accept", ""):
        return error_response(error)
    missing = refusal(404, "not_found", "There is no such page.")
    return await run_in_threadpool(error_page, request, missing)
