"""Tokens are random and long, so a plain hash is enough to store them by."""

import hashlib
import secrets


def new_token() -> str:
    # The prefix keeps a token from looking like a flag, a number or a spreadsheet's formula.
    return f"bt_{secrets.token_hex(24)}"


def hash_token(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def bearer_hash(authorization: str | None) -> str | None:
    """The hash of the token in an Authorization header, if there is a header."""
    if not authorization:
        return None
    scheme, _, token = authorization.partition(" ")
    return hash_token(token.strip() if scheme.lower() == "bearer" else "")
