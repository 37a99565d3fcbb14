"""One request for a page: who makes it, whether its form is ours, and how it is answered."""

import hmac
import re
import secrets
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import RedirectResponse
from fastapi.routing import APIRoute
from starlette.concurrency import run_in_threadpool

from blindtrial_envs.errors import RefusedError
from blindtrial_eval.protocol.frames import MAX_FRAME_BYTES
from blindtrial_server.errors import STORAGE_FAULTS, refusal
from blindtrial_server.replies import as_refusal, error_response
from blindtrial_server.store.paging import Span
from blindtrial_server.usecases.competitions import get_competition
from blindtrial_server.usecases.sessions import Viewer, find_viewer
from blindtrial_server.usecases.user import User
from blindtrial_server.web.once import ID_LENGTH, send_once
from blindtrial_server.web.rendering import Html, render

COOKIE = "blindtrial_session"

_COMPETITION = re.compile(r"/competitions/[\w-]+", re.ASCII)

Paged = Annotated[Span, Depends()]


@dataclass(frozen=True)
class PageRequest:
    http: Request
    viewer: Viewer

    @property
    def user(self) -> User:
        return User(**vars(self.viewer.caller), server=self.http.app.state.context)

    @property
    def address(self) -> str:
        return str(self.http.base_url).rstrip("/")

    def show(self, template: str, status: int = 200, /, **values: Any) -> Response:
        form_id = secrets.token_hex(ID_LENGTH // 2)
        posted = self.http.method != "GET"
        page = Html(render(template, viewer=self.viewer, form_id=form_id, posted=posted, **values))
        private = self.viewer.name is not None or posted or form_id in page.html
        return page.reply(self.http, status, private=private)

    def show_in(self, slug: str, template: str, status: int = 200, /, **values: Any) -> Response:
        """Show a page under its competition's heading and tabs."""
        return self.show(template, status, about=get_competition(self.user, slug), **values)


def page_request(http: Request) -> PageRequest:
    return PageRequest(http, find_viewer(http.app.state.context, http.cookies.get(COOKIE)))


Anyone = Annotated[PageRequest, Depends(page_request)]


def require_session(request: PageRequest) -> None:
    if request.user.is_visitor:
        raise refusal(401, "signed_out", "Sign in to see this page.")


async def check_form_key(request: PageRequest) -> None:
    """The form must come from a page that was made for whoever is signed in."""
    sent = str((await request.http.form()).get("form_key", "")).encode(errors="replace")
    if not hmac.compare_digest(sent, request.viewer.form_key.encode()):
        message = (
            "This form was opened with another token than the one that is signed in now, so "
            "nothing was done. Sign in with that token to send it, or go back and reload its page."
        )
        raise refusal(403, "stale_form", message)


async def _signed_in(request: Anyone) -> PageRequest:
    require_session(request)
    if request.http.method == "POST":
        await check_form_key(request)
    return request


SignedIn = Annotated[PageRequest, Depends(_signed_in)]


def _staff(slug: str, request: SignedIn) -> PageRequest:
    request.user.as_staff().require_competition(slug)
    return request


def _organizer(request: SignedIn) -> PageRequest:
    """Use cases check this too, but some of an organizer's forms call none until they are sent."""
    organizer = request.user.as_organizer()
    if slug := request.http.path_params.get("slug"):
        organizer.require_competition(slug)
    return request


Staff = Annotated[PageRequest, Depends(_staff)]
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
    if refused.code == "signed_out" and request.method == "GET":
        return go_to("/sign-in", next=_asked_for(request))
    try:
        failed = page_request(request)
    except STORAGE_FAULTS:
        failed = PageRequest(request, Viewer())
    if refused.code in ("signed_out", "stale_form"):
        provider = failed.user.server.settings.oidc_issuer is not None
        return failed.show("unsent", 403, refused=refused, provider=provider)
    return _show_error(failed, refused)


def _asked_for(request: Request) -> str:
    return f"{request.url.path}?{request.url.query}".removesuffix("?")


def _show_error(request: PageRequest, refused: RefusedError) -> Response:
    http = request.http
    inside = refused.code != "competition_not_found" and _COMPETITION.match(http.url.path)
    return request.show(
        "error",
        refused.status,
        refused=refused,
        root=inside[0] if inside else None,
        next=_asked_for(http) if http.method == "GET" else "",
    )


def _wants_page(request: Request) -> bool:
    is_route = request.url.path.startswith("/api/")
    return not is_route and "text/html" in request.headers.get("accept", "")


async def no_route(request: Request, error: Exception) -> Response:
    """A request that no route takes gets a page if it is a browser's, and else JSON."""
    if not _wants_page(request):
        return error_response(error, request)
    refused = refusal(404, "not_found", "There is no such page.")
    if as_refusal(error).status == 405:
        message = "This address belongs to a form, and opening it does nothing."
        refused = refusal(405, "method_not_allowed", message)
    return await run_in_threadpool(error_page, request, refused)


def over_limit(request: Request, error: Exception) -> Response:
    """Likewise, but without asking the database who it is, since the limits protect that."""
    if not _wants_page(request):
        return error_response(error)
    return _show_error(PageRequest(request, Viewer()), as_refusal(error))


class PageRoute(APIRoute):
    """Refuses other sites' forms, carries each form out once, and answers an error with a page."""

    def check_head(self, request: PageRequest) -> None:
        """Refuse a form before its body is read."""
        _refuse_other_sites(request.http)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def take_form(http: Request) -> Response:
            request = await run_in_threadpool(page_request, http)
            await run_in_threadpool(self.check_head, request)
            try:
                form = await http.form(max_part_size=MAX_FRAME_BYTES)
            except (ValueError, LookupError):
                raise refusal(400, "bad_request", "The form cannot be read.") from None
            response = await send_once(request.user, http.url.path, form, partial(handle, http))
            await run_in_threadpool(_refuse_ended_session, request, response)
            return response

        async def guarded(request: Request) -> Response:
            try:
                return await (take_form if request.method == "POST" else handle)(request)
            except Exception as error:
                return await run_in_threadpool(error_page, request, error)
            finally:
                await request.close()

        return guarded


def _refuse_ended_session(request: PageRequest, response: Response) -> None:
    """After signing out, the Back button must not show the token that joining gave."""
    opened = re.match(rf"{COOKIE}=([\w-]+)", response.headers.get("set-cookie", ""))
    if opened and find_viewer(request.user.server, opened[1]).name is None:
        message = "This form was used, and the session that it opened has ended."
        raise refusal(403, "form_spent", message)


def page_router(prefix: str = "") -> APIRouter:
    return APIRouter(prefix=prefix, route_class=PageRoute, include_in_schema=False)
