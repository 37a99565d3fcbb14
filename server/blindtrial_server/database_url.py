"""The one reading of `--database-url`, for the server, its backups and its sandbox."""

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from blindtrial_envs.errors import InputError


def read_url(text: str) -> URL:
    """Take a PostgreSQL URL as any provider writes it. An SQLite one must name a file."""
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise _unopenable() from None  # their words could quote a password
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if not is_sqlite(url) or url.database in (None, "", ":memory:") or url.query:
        raise _unopenable()
    return url.set(drivername="sqlite")


def is_sqlite(url: URL) -> bool:
    return url.get_backend_name() == "sqlite"


def _unopenable() -> InputError:
    return InputError(
        "Cannot open the database: its URL must start with postgresql:// or sqlite:///, "
        "as in postgresql://USER@HOST/DATABASE or sqlite:///FILE."
    )
