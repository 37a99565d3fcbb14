"""A server's address: reading it as it was typed, and connecting to it without exposing a token."""

import ipaddress
import re
import socket
from contextlib import suppress
from functools import cache, partial
from importlib.metadata import version
from typing import Any

import httpcore
import httpx
from socksio import SOCKSError

from blindtrial._client.network import certificates, proxy_for
from blindtrial_envs.errors import InputError
from blindtrial_eval.protocol.tokens import without_tokens

DEFAULT_URL = "http://127.0.0.1:8000"


def server_url(typed: str) -> str:
    """Accept a server's address as it is typed, or copied from a page.

    >>> server_url("example.org:8000/competitions/car")
    'https://example.org:8000'
    >>> server_url("localhost:8000")
    'http://localhost:8000'
    """
    address = typed.strip() if "://" in typed else f"https://{typed.strip()}"
    address = re.sub(
        r"(/api/v1|/docs)?(/competitions(/[\w-]+)?)?/*([?#].*)?$", "", address, count=1
    )
    if without_tokens(address) != address:
        raise InputError("The server's address holds a token. Give the two separately.")
    with suppress(httpx.InvalidURL):
        url = httpx.URL(address)
        if "://" not in typed and is_loopback(url.host):
            url = httpx.URL(address.replace("https", "http", 1))
        if url.scheme in ("http", "https") and url.host and (url.port or 0) < 2**16:
            return str(url)
    raise InputError(f"{without_tokens(typed)!r} is not a server's address, such as {DEFAULT_URL}.")


def is_loopback(host: str) -> bool:
    """Whether the name or address can only mean this machine.

    >>> [is_loopback(host) for host in ("app.localhost", "127.1", "::", "localhost.example.org")]
    [True, True, True, False]
    """
    if _is_localhost(host):
        return True
    with suppress(OSError, ValueError):  # the system also takes short forms of IPv4
        host = socket.inet_ntoa(socket.inet_aton(host))
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return False
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified


def http_client(url: str, **options: Any) -> httpx.Client:
    """A client for that server. It heeds the environment's proxies, except for loopback."""
    address = httpx.URL(url)
    # Redirects are not followed, so plain HTTP never meets a certificate.
    verify = certificates() if address.scheme == "https" else False
    if is_loopback(address.host):
        client = httpx.Client(transport=_Loopback(verify), **options)
    else:
        client = httpx.Client(transport=_Distant(verify, proxy=proxy_for(address)), **options)
    client.headers["User-Agent"] = _user_agent()
    return client


@cache
def _user_agent() -> str:
    return f"blindtrial/{version('blindtrial')}"


class _Distant(httpx.HTTPTransport):
    """httpx lets the errors of its SOCKS library through, and gives that handshake no deadline."""

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        request.extensions["trace"] = _SocksDeadline(request.extensions["timeout"]["connect"])
        try:
            return super().handle_request(request)
        except SOCKSError as error:
            raise httpx.ProxyError(f"the proxy does not speak SOCKS 5: {error}") from error


class _SocksDeadline:
    """A callback for httpcore's `trace` extension, which shows it the handshake's stream."""

    def __init__(self, seconds: float | None) -> None:
        self._seconds = seconds

    def __call__(self, event: str, details: dict[str, Any]) -> None:
        if event == "socks.setup_socks5_connection.started":
            self._stream = details["stream"]
            self._stream.read = partial(self._stream.read, timeout=self._seconds)
        elif event == "socks.setup_socks5_connection.complete":
            del self._stream.read
        elif event == "socks.setup_socks5_connection.failed":
            self._stream.close()
            if isinstance(details["exception"], httpcore.ReadTimeout):
                raise httpcore.ConnectTimeout("the SOCKS proxy does not answer")


class _Loopback(httpx.HTTPTransport):
    """Uses `localhost` for `name.localhost`: some resolvers would ask the network about it."""

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        if _is_localhost(host := request.url.host):
            request.extensions = {**request.extensions, "sni_hostname": host}
            request.url = request.url.copy_with(host="localhost")
        return super().handle_request(request)


def _is_localhost(host: str) -> bool:
    return f".{host.lower().removesuffix('.')}".endswith(".localhost")
