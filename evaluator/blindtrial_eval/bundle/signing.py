"""Ed25519 signatures of bundles and receipts. Keys and signatures are written in hex.

Each competition has a key of its own, which the commitment binds and the reveal does not publish.

>>> key = new_signing_key()
>>> signature = sign(key, "bundle", b"text")
>>> [is_signed(public_key(key), kind, b"text", signature) for kind in ("bundle", "receipt")]
[True, False]
"""

from typing import Literal

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

Kind = Literal["bundle", "receipt"]


def new_signing_key() -> bytes:
    return Ed25519PrivateKey.generate().private_bytes_raw()


def public_key(signing_key: bytes) -> str:
    return Ed25519PrivateKey.from_private_bytes(signing_key).public_key().public_bytes_raw().hex()


def sign(signing_key: bytes, kind: Kind, content: bytes) -> str:
    return Ed25519PrivateKey.from_private_bytes(signing_key).sign(_message(kind, content)).hex()


def is_signed(public_key: str, kind: Kind, content: bytes, signature: str) -> bool:
    try:
        key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(public_key))
        key.verify(bytes.fromhex(signature), _message(kind, content))
    except (InvalidSignature, ValueError):
        return False
    return True


def _message(kind: Kind, content: bytes) -> bytes:
    """The first line keeps a signature of one kind from passing as the other."""
    return f"blindtrial {kind}\n".encode() + content
