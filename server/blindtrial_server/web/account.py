"""Signing in and out, and joining with an invite code."""

import re

from fastapi import Response

from blindtrial_envs.errors import InputError, RefusedError
from blindtrial_server.api import teams
from blindtrial_server.api.competitions import get_competition
from blindtrial_server.contest.callers import identify
from blindtrial_server.contest.tokens import hash_token
from blindtrial_server.errors import as_refusal
from blindtrial_server.usecases import sessions
from blindtrial_server.web.forms import Text, checked
from blindtrial_server.web.visits import (
    COOKIE,
    AnyVisit,
    MemberVisit,
    Visit,
    describe,
    go_to,
    page_router,
    viewer_of,
)

router = page_router()

# A path on this server. Browsers take `//host` and `/\host` for another.
_OWN_PATH = re.compile(r"(/[\w-]+)+", re.ASCII)


@router.get("/sign-in")
def sign_in_page(visit: AnyVisit, next: str = "") -> Response:
    return visit.show("sign_in", next=next, problem=None)


@router.post("/sign-in")
def sign_in(visit: AnyVisit, token: Text = "", link: Text = "", next: Text = "") -> Response:
    try:
        with visit.server.database.write() as session:
            token_hash = sessions.use_link(session, link) if link else hash_token(token.strip())
            home = describe(session, identify(session, token_hash)).home
            sessions.close_session(session, visit.request.cookies.get(COOKIE, ""))
            key = sessions.open_session(session, token_hash)
    except RefusedError as refused:
        return visit.show("sign_in", 403, next=next, problem=refused)
    return _with_cookie(visit, go_to(next if _OWN_PATH.fullmatch(next) else home), key)


@router.post("/sign-out")
def sign_out(visit: MemberVisit) -> Response:
    with visit.server.database.write() as session:
        sessions.close_session(session, visit.request.cookies[COOKIE])
    response = go_to("/")
    response.delete_cookie(COOKIE, httponly=True)
    return response


@router.get("/competitions/{slug}/join")
def join_page(slug: str, visit: AnyVisit) -> Response:
    about = get_competition(slug, visit.caller, visit.server)
    return visit.show("join", about=about, code="", name="", problem=None, token=None)


@router.post("/competitions/{slug}/join")
def join(slug: str, visit: AnyVisit, code: Text = "", name: Text = "") -> Response:
    about = get_competition(slug, visit.caller, visit.server)
    try:
        team = teams.join(slug, checked(teams.Joining, code=code, name=name), visit.server)
    except (InputError, RefusedError) as error:
        refused = as_refusal(error)
        typed = {"code": code, "name": name, "token": None}
        return visit.show("join", refused.status, about=about, problem=refused, **typed)
    with visit.server.database.write() as session:
        key = sessions.open_session(session, hash_token(team.token))
        joined = Visit(visit.request, visit.server, viewer_of(session, key))
    page = joined.show("join", about=about, name=team.name, token=team.token, address=visit.address)
    return _with_cookie(visit, page, key)


def _with_cookie(visit: Visit, response: Response, key: str) -> Response:
    response.set_cookie(
        COOKIE,
        key,
        max_age=int(sessions.SESSION_LIFE.total_seconds()),
        httponly=True,
        samesite="lax",
        # Behind a proxy that ends TLS, only the browser's Origin may say so.
        secure=visit.request.headers.get("origin", visit.address).startswith("https:"),
    )
    return response
