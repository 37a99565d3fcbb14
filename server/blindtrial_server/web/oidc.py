"""The two halves of a sign-in at an OpenID Connect provider: sending a browser, and its return.

The browser keeps one random secret meanwhile, and the state, the nonce and PKCE's verifier are all
derived from it. So the server stores nothing, and any server of a cluster can take the return.
"""

import hmac
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from blindtrial_server.errors import log, refusal
from blindtrial_server.settings import Settings

if TYPE_CHECKING:
    from authlib.integrations.starlette_client import StarletteOAuth2App

_TIMEOUT_SECONDS = 10


@dataclass(frozen=True)
class Attempt:
    redirect_uri: str
    secret: str = field(default_factory=secrets.token_hex)

    def derive(self, purpose: str) -> str:
        return hmac.digest(self.secret.encode(), purpose.encode(), "sha256").hex()


async def authorization_url(settings: Settings, attempt: Attempt) -> str:
    async with _provider(settings) as provider:
        sent = {key: attempt.derive(key) for key in ("state", "nonce", "code_verifier")}
        return str((await provider.create_authorization_url(attempt.redirect_uri, **sent))["url"])


async def vouched_for(settings: Settings, attempt: Attempt, code: str) -> str:
    """The verified address, or the chosen claim, of whoever came back with this code."""
    claim = settings.oidc_claim
    needed = {claim, "email_verified"} if claim == "email" else {claim}
    async with _provider(settings) as provider:
        verifier = attempt.derive("code_verifier")
        token = await provider.fetch_access_token(
            attempt.redirect_uri, code=code, code_verifier=verifier
        )
        claims = await provider.parse_id_token(token, attempt.derive("nonce"))
        if claims is None:
            raise ValueError("no ID token was sent; the scopes must include openid")
        if not needed <= claims.keys() and "userinfo_endpoint" in provider.server_metadata:
            claims = await provider.userinfo(token={**token, "userinfo": claims})
    value = claims.get(claim)
    if type(value) not in (str, int) or not value:
        message = f"Your provider did not say what your {claim!r} is. Ask an organizer."
        raise refusal(403, "claim_missing", message)
    # Amazon Cognito, for one, sends the flag as text.
    if claim == "email" and claims.get("email_verified") not in (True, "true"):
        message = f"Your provider has not verified that {value:.200} is your address."
        raise refusal(403, "address_unverified", message)
    return str(value)


@asynccontextmanager
async def _provider(settings: Settings) -> AsyncIterator["StarletteOAuth2App"]:
    """Its metadata and keys are read for each sign-in, so none is ever stale."""
    if (issuer := settings.oidc_issuer) is None:
        raise refusal(404, "not_found", "This server has no sign-in provider. Use your token.")
    # Imported here, so that a server with no provider never loads them.
    import httpx2
    from authlib.common.errors import AuthlibBaseError
    from authlib.integrations.starlette_client import OAuth
    from joserfc.errors import JoseError

    provider = OAuth().register(
        "provider",
        client_id=settings.oidc_client_id,
        client_secret=settings.oidc_client_secret,
        server_metadata_url=f"{issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={
            "scope": settings.oidc_scopes,
            "code_challenge_method": "S256",
            "timeout": _TIMEOUT_SECONDS,
        },
    )
    try:
        # Authlib holds each token to the issuer that the metadata names.
        if (named := (await provider.load_server_metadata()).get("issuer")) != issuer:
            raise ValueError(f"it calls itself {named!r}, but the configured issuer is {issuer!r}")
        yield provider
    except httpx2.HTTPError as error:
        log.error("The sign-in provider cannot be reached: %r", error)
        message = "The sign-in provider cannot be reached. Try again later, or use your token."
        raise refusal(503, "provider_unreachable", message) from error
    except (AuthlibBaseError, JoseError, ValueError, RuntimeError) as error:
        log.warning("The sign-in provider's answer was refused: %s", error)
        message = f"The provider's answer was refused: {error!s:.300}"
        raise refusal(403, "sign_in_failed", message) from error
