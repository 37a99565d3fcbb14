"""What routes take besides their own parameters."""

from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPBearer
from starlette.requests import HTTPConnection

from blindtrial_server.contest.callers import bearer_hash
from blindtrial_server.store.paging import Span
from blindtrial_server.usecases.user import User, find_user

# Puts the scheme in the OpenAPI schema. `bearer_hash` reads the header, for WebSockets too.
BEARER = Depends(HTTPBearer(auto_error=False))

ZIP = {"application/zip": {"schema": {"type": "string", "format": "binary"}}}

Paged = Annotated[Span, Depends()]


def token_hash_of(connection: HTTPConnection) -> str | None:
    return bearer_hash(connection.headers.get("authorization"))


async def _visitor(request: Request) -> User:
    return User(server=request.app.state.context)


async def _anyone(request: Request, _: Annotated[object, BEARER]) -> User:
    return await find_user(request.app.state.context, token_hash_of(request))


# A route that takes a `Visitor` ignores any token.
Visitor = Annotated[User, Depends(_visitor)]
Anyone = Annotated[User, Depends(_anyone)]


async def _organizer(user: Anyone) -> User:
    return user.as_organizer()


async def _staff(user: Anyone) -> User:
    return user.as_staff()


# Use cases check this too. Checking first answers a stranger with 401 or 403, never with 422.
Organizer = Annotated[User, Depends(_organizer)]
Staff = Annotated[User, Depends(_staff)]
