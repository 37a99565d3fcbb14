"""One request for a page: who makes it, whether its form is ours, and how it is answered."""

import hmac
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import RedirectResponse
from fastapi.routing import APIRoute
from sqlalchemy.orm import Session
from starlette.concurrency import run_in_threadpool

from blindtrial_envs.errors import RefusedError
from blindtrial_server.contest.callers import VISITOR, Caller, identify
from blindtrial_server.contest.tokens import hash_token
from blindtrial_server.errors import STORAGE_FAULTS, as_refusal, refusal
from blindtrial_server.store.tables import TeamRow
from blindtrial_server.usecases.context import Context, context_of
from blindtrial_server.usecases.sessions import token_hash_of
from blindtrial_server.web.rendering import Page, render

COOKIE = "blindtrial_session"


@dataclass(frozen=True)
class Viewer:
    """A team has the `slug` of its competition."""

    caller: Caller = VISITOR
    name: str | None = None
    slug: str | None = None
    form_key: str = ""

    @property
    def home(self) -> str:
        return f"/competitions/{self.slug}/team" if self.slug else "/"


def describe(session: Session, caller: Caller, form_key: str = "") -> Viewer:
    if team := session.get(TeamRow, caller.team_id) if caller.team_id else None:
        return Viewer(caller, team.name, team.competition.slug, form_key)
    return Viewer(caller, caller.organizer, None, form_key)


def viewer_of(session: Session, key: str) -> Viewer:
    """A session that has expired, or whose token was reset, is a visitor's."""
    try:
        return describe(session, identify(session, token_hash_of(session, key)), _form_key(key))
    except RefusedError:
        return Viewer()


def find_viewer(request: Request) -> Viewer:
    if not (key := request.cookies.get(COOKIE)):
        return Viewer()
    with context_of(request).database.read() as session:
        return viewer_of(session, key)


def _form_key(session_key: str) -> str:
    return hash_token(f"form {session_key}")


@dataclass(frozen=True)
class Visit:
    request: Request
    server: Context
    viewer: Viewer

    @property
    def caller(self) -> Caller:
        return self.viewer.caller

    @property
    def organizer(self) -> str:
        return self.caller.require_organizer()

    @property
    def address(self) -> str:
        return str(self.request.base_url).rstrip("/")

    def show(self, template: str, status: int = 200, /, **values: Any) -> Response:
        page = Page(render(template, viewer=self.viewer, **values))
        private = self.viewer.name is not None or self.request.method != "GET"
        return page.reply(self.request, status, private=private)


def _visit(request: Request) -> Visit:
    return Visit(request, context_of(request), find_viewer(request))


AnyVisit = Annotated[Visit, Depends(_visit)]


async def check_form_key(request: Request) -> None:
    """The form must come from a page that was made for this session."""
    sent = str((await request.form()).get("form_key", "")).encode(errors="replace")
    if not hmac.compare_digest(sent, _form_key(request.cookies.get(COOKIE, "")).encode()):
        message = "This form is from another session. Go back, reload the page and send it again."
        raise refusal(403, "stale_form", message)


async def _member(visit: AnyVisit) -> Visit:
    if visit.caller == VISITOR:
        raise refusal(401, "signed_out", "Sign in to see this page.")
    if visit.request.method == "POST":
        await check_form_key(visit.request)
    return visit


MemberVisit = Annotated[Visit, Depends(_member)]


async def _organizer(visit: MemberVisit) -> Visit:
    visit.caller.require_organizer()
    return visit


OrganizerVisit = Annotated[Visit, Depends(_organizer)]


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
        viewer = find_viewer(request)
    except STORAGE_FAULTS:
        viewer = Viewer()
    visit = Visit(request, context_of(request), viewer)
    return visit.show("error", refused.status, refused=refused)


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
