"""Signing in and out, and joining with an invite code."""

import re

from fastapi import Response
from starlette.concurrency import run_in_threadpool

from blindtrial_envs.errors import InputError, RefusedError
from blindtrial_server.replies import as_refusal
from blindtrial_server.usecases import enrolment, sessions
from blindtrial_server.web.forms import Text, checked
from blindtrial_server.web.page_request import (
    COOKIE,
    Anyone,
    PageRequest,
    check_form_key,
    go_to,
    page_router,
)

router = page_router()

# A path on this server. Browsers take `//host` and `/\host` for another.
_OWN_PATH = re.compile(r"(/[\w-][\w.-]*)+(\?[\w%=&+.~*-]*)?", re.ASCII)


@router.get("/sign-in")
def sign_in_page(request: Anyone, next: str = "") -> Response:
    return request.show("sign_in", next=next, problem=None)


@router.post("/sign-in")
def sign_in(request: Anyone, token: Text = "", link: Text = "", next: Text = "") -> Response:
    server, old_key = request.user.server, request.http.cookies.get(COOKIE, "")
    try:
        key = sessions.sign_in(server, token=token, link=link, old_key=old_key)
    except RefusedError as refused:
        return request.show("sign_in", 403, next=next, problem=refused)
    path = next if _OWN_PATH.fullmatch(next) else sessions.find_viewer(server, key).home
    return _with_cookie(request, go_to(path), key)


@router.post("/sign-out")
async def sign_out(request: Anyone) -> Response:
    if not request.user.is_visitor:
        await check_form_key(request)
        await run_in_threadpool(
            sessions.sign_out, request.user.server, request.http.cookies[COOKIE]
        )
    response = go_to("/")
    response.delete_cookie(COOKIE, httponly=True)
    return response


@router.get("/competitions/{slug}/join")
def join_page(slug: str, request: Anyone) -> Response:
    return request.show_in(slug, "join", code="", name="", problem=None, token=None)


@router.post("/competitions/{slug}/join")
def join(slug: str, request: Anyone, code: Text = "", name: Text = "") -> Response:
    try:
        body = checked(enrolment.Joining, code=code, name=name)
        team = enrolment.join(request.user, slug, body.code, body.name)
    except (InputError, RefusedError) as error:
        refused = as_refusal(error)
        typed = {"code": code, "name": name, "token": None}
        return request.show_in(slug, "join", refused.status, problem=refused, **typed)
    key = sessions.sign_in(request.user.server, token=team.token)
    joined = PageRequest(request.http, sessions.find_viewer(request.user.server, key))
    page = joined.show_in(slug, "join", name=team.name, token=team.token, address=request.address)
    return _with_cookie(request, page, key)


def _with_cookie(request: PageRequest, response: Response, key: str) -> Response:
    origin = request.http.headers.get("origin", "")
    response.set_cookie(
        COOKIE,
        key,
        max_age=int(sessions.SESSION_LIFE.total_seconds()),
        httponly=True,
        samesite="lax",
        # Behind a proxy that ends TLS, only the browser's Origin may say so.
        secure=any(own.startswith("https:") for own in (origin, request.address)),
    )
    return response
