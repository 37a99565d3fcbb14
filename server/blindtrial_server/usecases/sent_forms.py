"""Remembers the reply to each form, so that sending the form again shows it and does nothing.

A reply may hold tokens, so it is encrypted. The key comes from the form's `identity`, which only
the browser that sent it can repeat, and of which the database holds nothing but a hash.
"""

import hmac
import secrets
import zlib
from datetime import datetime
from typing import NamedTuple

from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from sqlalchemy import delete, update
from sqlalchemy.exc import IntegrityError

from blindtrial_server import clock
from blindtrial_server.store.tables import SentFormRow
from blindtrial_server.usecases.sessions import SESSION_LIFE
from blindtrial_server.usecases.user import Context

_NONCE_BYTES = 12


class Earlier(NamedTuple):
    """There is no `reply` while the form is being carried out."""

    sent_at: datetime
    reply: bytes | None


class SentForm:
    def __init__(self, server: Context, identity: bytes) -> None:
        self._database = server.database
        self._id = hmac.digest(identity, b"row", "sha256").hex()
        self._cipher = AESGCM(hmac.digest(identity, b"key", "sha256"))

    def claim(self) -> Earlier | None:
        """None for the one request, on any server, that is to carry the form out."""
        with self._database.read() as session:
            if row := session.get(SentFormRow, self._id):
                return Earlier(row.sent_at, row.reply and self._decrypt(row.reply))
        try:
            with self._database.write(durable=False) as session:
                session.add(SentFormRow(id=self._id))
        except IntegrityError:
            return Earlier(clock.now(), None)
        return None

    def keep(self, reply: bytes) -> None:
        nonce = secrets.token_bytes(_NONCE_BYTES)
        encrypted = nonce + self._cipher.encrypt(nonce, zlib.compress(reply, 1), None)
        with self._database.write() as session:
            session.execute(update(SentFormRow).filter_by(id=self._id).values(reply=encrypted))
            expired = SentFormRow.sent_at < clock.now() - SESSION_LIFE
            session.execute(delete(SentFormRow).where(expired))

    def release(self) -> None:
        """The form was refused, so it may be tried again."""
        with self._database.write(durable=False) as session:
            session.execute(delete(SentFormRow).filter_by(id=self._id))

    def _decrypt(self, encrypted: bytes) -> bytes:
        nonce, rest = encrypted[:_NONCE_BYTES], encrypted[_NONCE_BYTES:]
        return zlib.decompress(self._cipher.decrypt(nonce, rest, None))
