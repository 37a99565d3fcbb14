"""Browser sessions and sign-in links.

Each is a random key that stands for a token's hash, so it dies when that token is reset, and the
token itself is never in a cookie or an address. The REST routes do not know these keys.
"""

import secrets
from datetime import timedelta

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from blindtrial_server import clock
from blindtrial_server.contest.callers import identify
from blindtrial_server.contest.tokens import hash_token
from blindtrial_server.errors import refusal
from blindtrial_server.store.tables import BrowserKeyRow

SESSION_LIFE = timedelta(days=14)
LINK_LIFE = timedelta(hours=1)
# For each token; past it the oldest go.
MAX_KEYS = 50


def open_session(session: Session, token_hash: str) -> str:
    return _add_key(session, token_hash, "session", SESSION_LIFE)


def new_link(session: Session, token: str) -> str:
    """A path that signs a browser in once. Browsers send no fragment, so no log holds its key."""
    return f"/sign-in#{_add_key(session, hash_token(token), 'link', LINK_LIFE)}"


def use_link(session: Session, key: str) -> str:
    """Spend the link, and return the hash of its token."""
    link = BrowserKeyRow.key_hash == hash_token(key), BrowserKeyRow.kind == "link"
    live = select(BrowserKeyRow.token_hash).where(*link, BrowserKeyRow.expires_at > clock.now())
    # Not DELETE … RETURNING, which SQLite has only from 3.35.
    if token_hash := session.scalar(live.with_for_update()):
        session.execute(delete(BrowserKeyRow).where(*link))
        return token_hash
    message = "That link has been used or has expired. Sign in with your token instead."
    raise refusal(401, "link_spent", message)


def token_hash_of(session: Session, key: str) -> str | None:
    query = select(BrowserKeyRow.token_hash).filter_by(key_hash=hash_token(key), kind="session")
    return session.scalar(query.where(BrowserKeyRow.expires_at > clock.now()))


def close_session(session: Session, key: str) -> None:
    session.execute(delete(BrowserKeyRow).filter_by(key_hash=hash_token(key)))


def _add_key(session: Session, token_hash: str, kind: str, life: timedelta) -> str:
    identify(session, token_hash)
    own = select(BrowserKeyRow.key_hash).filter_by(token_hash=token_hash)
    surplus = own.order_by(BrowserKeyRow.expires_at.desc()).offset(MAX_KEYS - 1)
    stale = (BrowserKeyRow.expires_at <= clock.now()) | BrowserKeyRow.key_hash.in_(surplus)
    session.execute(delete(BrowserKeyRow).where(stale))
    key, expires_at = secrets.token_urlsafe(32), clock.now() + life
    session.add(
        BrowserKeyRow(
            key_hash=hash_token(key), token_hash=token_hash, kind=kind, expires_at=expires_at
        )
    )
    return key
