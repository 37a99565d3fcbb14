"""What the machine says about reaching a server: its proxies, and whom it trusts."""

import ipaddress
import os
import re
import ssl
from contextlib import suppress
from functools import cache
from urllib.request import getproxies

import certifi
import httpx
import truststore

from blindtrial_envs.errors import InputError

_PROXY_SCHEMES = ("http", "https", "socks5", "socks5h")
_NO_PROXY_ENTRY = re.compile(r"(?:(\w+)://)?[*.]*\[?(.*?)\]?(?::(\d{1,5}))?/?")


def certificates() -> ssl.SSLContext:
    """Those that SSL_CERT_FILE or SSL_CERT_DIR names, or else the system's and Mozilla's."""
    return _certificates(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))


@cache  # they are slow to load
def _certificates(file: str | None, folder: str | None) -> ssl.SSLContext:
    if not (file or folder):
        context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(certifi.where())  # a slim container has none of its own
        return context
    try:
        return ssl.create_default_context(cafile=file or None, capath=None if file else folder)
    except OSError as error:
        raise InputError(
            f"SSL_CERT_FILE names {file}, from which no certificates can be read: "
            f"{error.strerror}. Correct it, or unset it to trust the system's."
        ) from None


def proxy_for(server: httpx.URL) -> httpx.Proxy | None:
    """httpx would refuse any setting that it cannot read, even one meant for other servers."""
    settings = getproxies()
    kind = server.scheme if settings.get(server.scheme) else "all"
    exceptions = settings.get("no", "").lower().replace(",", " ").split()
    if not (named := settings.get(kind)) or any(_covers(own, server) for own in exceptions):
        return None
    named = re.sub("^socks://", "socks5://", named if "://" in named else f"http://{named}")
    with suppress(httpx.InvalidURL, UnicodeError):
        url = httpx.URL(named)
        if url.scheme in _PROXY_SCHEMES and url.host and (url.port or 0) < 2**16:
            return httpx.Proxy(url, ssl_context=certificates() if url.scheme == "https" else None)
    # Its value is not shown, since it may hold a password.
    raise InputError(
        f"{kind.upper()}_PROXY is not a proxy's address, such as http://HOST:PORT or "
        f"socks5://HOST:PORT. Correct it, or add {server.host} to NO_PROXY."
    )


def _covers(entry: str, server: httpx.URL) -> bool:
    """Whether an entry of NO_PROXY means this server.

    >>> server = httpx.URL("https://rl.example.org")
    >>> [_covers(own, server) for own in ("*", "*.example.org", "example.org:443", "ample.org")]
    [True, True, True, False]
    >>> [_covers(own, httpx.URL("http://[fd00::1]")) for own in ("fd00::/8", "[fd00::1]", "::1")]
    [True, True, False]
    """
    with suppress(ValueError):
        return ipaddress.ip_address(server.host) in ipaddress.ip_network(entry, strict=False)
    parts = _NO_PROXY_ENTRY.fullmatch(entry)
    assert parts  # every part is optional
    scheme, host, port = parts.groups()
    own_port = server.port or (443 if server.scheme == "https" else 80)
    return entry == "*" or (
        f".{server.host}".endswith(f".{host}")
        and scheme in (None, "all", server.scheme)
        and int(port or own_port) == own_port
    )
