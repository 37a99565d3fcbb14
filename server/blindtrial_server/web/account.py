"""Signing in and out, with a token or through a provider, and joining with an invite code."""

import hmac
import re
from urllib.parse import parse_qsl, urlencode

from fastapi import Response
from starlette.concurrency import run_in_threadpool

from blindtrial_envs.errors import InputError, RefusedError
from blindtrial_server.errors import refusal
from blindtrial_server.replies import as_refusal
from blindtrial_server.usecases import enrolment, identities, sessions
from blindtrial_server.web import oidc
from blindtrial_server.web.forms import Text, checked
from blindtrial_server.web.page_request import (
    COOKIE,
    Anyone,
    PageRequest,
    SignedIn,
    check_form_key,
    go_to,
    page_router,
)

router = page_router()

# A path on this server. Browsers take `//host` and `/\host` for another.
_OWN_PATH = re.compile(r"(/[\w-][\w.-]*)+(\?[\w%=&+.~*-]*)?", re.ASCII)
_RETURN = "/sign-in/return"
_ATTEMPT_SECONDS = 15 * 60


@router.get("/sign-in")
def sign_in_page(request: Anyone, next: str = "") -> Response:
    return _sign_in_form(request, next)


def _sign_in_form(request: PageRequest, next: str, problem: RefusedError | None = None) -> Response:
    status = 200 if problem is None else max(problem.status, 403)
    provider = request.user.server.settings.oidc_issuer is not None
    return request.show("sign_in", status, next=next, problem=problem, provider=provider)


@router.post("/sign-in")
def sign_in(request: Anyone, token: Text = "", link: Text = "", next: Text = "") -> Response:
    server, old_key = request.user.server, request.http.cookies.get(COOKIE, "")
    try:
        key = sessions.sign_in(server, token=token, link=link, old_key=old_key)
    except RefusedError as refused:
        return _sign_in_form(request, next, refused)
    path = next if _OWN_PATH.fullmatch(next) else sessions.find_viewer(server, key).home
    return _with_cookie(request, go_to(path), key)


@router.get("/sign-in/provider")
async def go_to_provider(request: Anyone, next: str = "") -> Response:
    """A link and not a form, because the pages' policy lets no form lead to another site."""
    settings = request.user.server.settings
    attempt = oidc.Attempt(settings.oidc_redirect_uri or f"{request.address}{_RETURN}")
    try:
        response = go_to(await oidc.authorization_url(settings, attempt))
    except RefusedError as refused:
        return _sign_in_form(request, next, refused)
    response.set_cookie(
        _attempt_cookie(attempt.derive("state")),
        urlencode({"secret": attempt.secret, "next": next[:500]}),
        max_age=_ATTEMPT_SECONDS,
        path=_RETURN,
        httponly=True,
        samesite="lax",
        secure=attempt.redirect_uri.startswith("https:"),
    )
    return response


def _attempt_cookie(state: str) -> str:
    """One for each attempt, so that two tabs do not spoil each other's."""
    return f"blindtrial_attempt_{state[:8]}"


@router.get(_RETURN)
async def return_from_provider(
    request: Anyone, state: str = "", code: str = "", error: str = ""
) -> Response:
    server = request.user.server
    kept = dict(parse_qsl(request.http.cookies.get(_attempt_cookie(state), "")))
    uri = server.settings.oidc_redirect_uri or f"{request.address}{_RETURN}"
    attempt, next = oidc.Attempt(uri, kept.get("secret", "")), kept.get("next", "")
    if not (
        attempt.secret and hmac.compare_digest(state.encode(), attempt.derive("state").encode())
    ):
        message = "This sign-in was not begun in this browser, or took too long. Begin again."
        return _sign_in_form(request, "", refusal(403, "sign_in_failed", message))
    try:
        if not code:
            message = f"The provider did not sign you in: {error or 'it sent no code':.100}."
            raise refusal(403, "sign_in_failed", message)
        value = await oidc.vouched_for(server.settings, attempt, code)
        first, *others = found = await run_in_threadpool(identities.find_identities, server, value)
    except RefusedError as refused:
        response = _sign_in_form(request, next, refused)
    else:
        if others:
            response = request.show("identities", identities=found, next=next)
        else:
            response = await run_in_threadpool(sign_in, request, link=first.link, next=next)
    response.delete_cookie(_attempt_cookie(state), path=_RETURN, httponly=True)
    return response


@router.get("/token")
def own_token_page(request: SignedIn) -> Response:
    identities.require_own_token(request.user)
    return request.show("own_token", token=None)


@router.post("/token")
def make_own_token(request: SignedIn) -> Response:
    key = request.http.cookies[COOKIE]
    token = identities.make_own_token(request.user, key)
    renewed = PageRequest(request.http, sessions.find_viewer(request.user.server, key))
    return renewed.show("own_token", token=token, address=request.address)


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
    returns_to = request.user.server.settings.oidc_redirect_uri or ""
    response.set_cookie(
        COOKIE,
        key,
        max_age=int(sessions.SESSION_LIFE.total_seconds()),
        httponly=True,
        samesite="lax",
        # Behind a proxy that ends TLS, only the browser's Origin may say so.
        secure=any(own.startswith("https:") for own in (origin, request.address, returns_to)),
    )
    return response
