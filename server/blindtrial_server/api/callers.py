"""An endpoint names who may call it by taking one of these."""

from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPBearer

from blindtrial_server.contest.callers import VISITOR, Caller, identify
from blindtrial_server.contest.tokens import bearer_hash
from blindtrial_server.usecases.context import Server

# Puts the scheme in the OpenAPI schema. `bearer_hash` reads the header, for WebSockets too.
BEARER = Depends(HTTPBearer(auto_error=False))


def _anyone(request: Request, server: Server, _: Annotated[object, BEARER]) -> Caller:
    token_hash = bearer_hash(request.headers.get("authorization"))
    if token_hash is None:
        return VISITOR
    with server.database.read() as session:
        return identify(session, token_hash)


Anyone = Annotated[Caller, Depends(_anyone)]


async def _organizer(caller: Anyone) -> str:
    return caller.require_organizer()


# The organizer's name.
Organizer = Annotated[str, Depends(_organizer)]
