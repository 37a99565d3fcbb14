"""Browser sessions and sign-in links.

Each is a random key that stands for a token's hash, so it dies when that token is reset, and the
token itself is never in a cookie or an address. The REST routes do not know these keys.
"""

import secrets
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from blindtrial_envs.errors import RefusedError
from blindtrial_server import clock
from blindtrial_server.contest.callers import VISITOR, Caller, hash_token, identify
from blindtrial_server.errors import refusal
from blindtrial_server.store.tables import BrowserKeyRow, SeriesTeamRow
from blindtrial_server.usecases.user import Context

SESSION_LIFE = timedelta(days=14)
LINK_LIFE = timedelta(hours=1)
# For each token; past it the oldest go.
MAX_KEYS = 50


@dataclass(frozen=True)
class Viewer:
    """Whom a browser is signed in as. A team has its `series`, or else its competition's `slug`."""

    caller: Caller = VISITOR
    name: str | None = None
    slug: str | None = None
    form_key: str = ""
    series: str | None = None
    makes_own_token: bool = False

    def plays_in(self, slug: str, series: str | None) -> bool:
        return self.series == series if series else self.slug == slug

    @property
    def home(self) -> str:
        if self.series:
            return f"/series/{self.series}"
        return f"/competitions/{self.slug}/team" if self.slug else "/"


def sign_in(server: Context, *, token: str, link: str = "", old_key: str = "") -> str:
    """Open a session with a link's key or else a token, and return the session's key."""
    with server.database.write() as session:
        token_hash = use_link(session, link) if link else hash_token(token.strip())
        _delete_key(session, old_key)
        return _add_key(session, token_hash, "session", SESSION_LIFE)


def sign_out(server: Context, key: str) -> None:
    with server.database.write() as session:
        _delete_key(session, key)


def find_viewer(server: Context, key: str | None) -> Viewer:
    """A session that has expired, or whose token was reset, is a visitor's."""
    if not key:
        return Viewer()
    query = select(BrowserKeyRow.token_hash).filter_by(key_hash=hash_token(key), kind="session")
    with server.database.read() as session:
        token_hash = session.scalar(query.where(BrowserKeyRow.expires_at > clock.now()))
        if token_hash is None:
            return Viewer()
        try:
            caller = identify(session, token_hash)
        except RefusedError:
            return Viewer()
        # Of the token and not the session, so that a form still works after signing in again.
        form_key = hash_token(f"form {token_hash}")
        if caller.series_team_id is None:
            return Viewer(caller, caller.staff, None, form_key)
        team = session.get_one(SeriesTeamRow, caller.series_team_id)
        own = bool(caller.person_id and server.settings.oidc_issuer)
        slug = None if team.series.name else team.series.competitions[0].slug
        return Viewer(caller, team.name, slug, form_key, team.series.name, own)


def new_link(session: Session, token: str) -> str:
    """A path that signs a browser in once. Browsers send no fragment, so no log holds its key."""
    return f"/sign-in#{link_key(session, hash_token(token))}"


def link_key(session: Session, token_hash: str) -> str:
    return _add_key(session, token_hash, "link", LINK_LIFE)


def carry_over(session: Session, key: str, token: str) -> None:
    """Let this one session outlive its token, as a session of the new one."""
    own = update(BrowserKeyRow).filter_by(key_hash=hash_token(key), kind="session")
    session.execute(own.values(token_hash=hash_token(token)))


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


def _delete_key(session: Session, key: str) -> None:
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
