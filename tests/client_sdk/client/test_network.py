"""Proxies and certificates. Every connection goes to a listener that the test has made."""

import os
import socket
import ssl
import subprocess
from contextlib import suppress

import httpx
import pytest
from truststore import _openssl

import blindtrial
from blindtrial._client import network
from blindtrial._client.address import http_client
from blindtrial._client.api import DroppedError
from blindtrial._client.websocket import WebSocket
from tests.support.proxy import Proxy

DISTANT = "contest.invalid"


@pytest.fixture(autouse=True)
def _plain_machine(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith("SSL_CERT_"):
            monkeypatch.delenv(name)
    network._certificates.cache_clear()
    yield
    network._certificates.cache_clear()


class Socks(Proxy):
    """Leads to its one port, whatever it is asked for."""

    def _serve(self, client):
        client.recv(3, socket.MSG_WAITALL)
        client.sendall(b"\x05\x00")
        self.asked = client.recv(300)
        client.sendall(b"\x05\x00\x00\x01" + bytes(6))
        super()._serve(client)


class Mute(Proxy):
    def _serve(self, client):
        with client:
            client.recv(300)


class Tls(Proxy):
    """Shakes hands, and answers everything with 418."""

    def __init__(self, *files):
        self._context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._context.load_cert_chain(*files)
        super().__init__()

    def _serve(self, client):
        with client, suppress(OSError), self._context.wrap_socket(client, True) as secure:
            secure.recv(2**16)
            secure.sendall(b"HTTP/1.1 418 Teapot\r\nContent-Length: 0\r\n\r\n")


@pytest.mark.parametrize("scheme", ["socks5", "socks5h", "socks"])
def test_a_run_goes_through_a_socks_proxy(scheme, server, monkeypatch):
    team = server.team(server.create())
    with Socks(httpx.URL(server.url).port) as proxy:
        monkeypatch.setenv("ALL_PROXY", proxy.url.replace("http", scheme))
        monkeypatch.setenv("NO_PROXY", "[::1],fd00::/8, *.local;<local>,a:b:c,é")
        assert len(team.run(lambda seen: 1, "practice", url=f"http://{DISTANT}").scores["car"]) == 3
    assert DISTANT.encode() in proxy.asked
    assert proxy.upgrades and not proxy.posted_steps


def test_a_proxy_that_is_no_socks_proxy_is_named(monkeypatch):
    with Mute() as proxy:
        monkeypatch.setenv("ALL_PROXY", proxy.url.replace("http", "socks5"))
        with (
            blindtrial.Client(f"http://{DISTANT}") as client,
            pytest.raises(blindtrial.UnreachableError, match="does not speak SOCKS"),
        ):
            client.competition("car")


def test_a_socks_proxy_that_stays_silent_is_given_up(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{silent.getsockname()[1]}")
        with (
            http_client(url := f"http://{DISTANT}", timeout=0.1) as http,
            pytest.raises(httpx.ConnectTimeout, match="SOCKS proxy does not answer"),
        ):
            http.get(url)


@pytest.mark.parametrize("named", ["socks4://me:secret@127.0.0.1:1", "me:secret@:1", "x:y"])
def test_a_proxy_that_cannot_be_used_matters_only_where_it_applies(named, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", named)
    with pytest.raises(blindtrial.InputError, match="HTTPS_PROXY is not") as raised:
        blindtrial.Client(DISTANT)
    assert "secret" not in str(raised.value)
    assert network.proxy_for(httpx.URL(f"http://{DISTANT}")) is None
    monkeypatch.setenv("NO_PROXY", "fd00::/8,.invalid")
    assert network.proxy_for(httpx.URL(f"https://{DISTANT}")) is None


def test_a_missing_file_of_certificates_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "gone.pem"))
    with pytest.raises(blindtrial.InputError, match=r"SSL_CERT_FILE names .*gone\.pem"):
        blindtrial.Client(DISTANT)


@pytest.mark.parametrize("trusted_by", ["nobody", "variable", "system"])
def test_requests_and_streams_trust_the_same_certificates(trusted_by, tmp_path, monkeypatch):
    own, key = str(tmp_path / "own.pem"), str(tmp_path / "key.pem")
    making = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext"
    files = ["subjectAltName=IP:127.0.0.1", "-out", own, "-keyout", key]
    subprocess.run([*making.split(), *files], check=True, capture_output=True)
    if trusted_by == "variable":
        monkeypatch.setenv("SSL_CERT_FILE", own)
    elif trusted_by == "system":
        monkeypatch.setattr(
            ssl, "get_default_verify_paths", lambda: ssl.DefaultVerifyPaths(*[None] * 6)
        )
        monkeypatch.setattr(_openssl, "_CA_FILE_CANDIDATES", [own])
    outcome = "CERTIFICATE_VERIFY_FAILED" if trusted_by == "nobody" else "418"
    with Tls(own, key) as listener:
        url = listener.url.replace("http", "https")
        with (
            blindtrial.Client(url) as client,
            pytest.raises(blindtrial.UnreachableError, match=outcome),
        ):
            client.competition("car")
        with pytest.raises(DroppedError, match=outcome):
            WebSocket(url, {})
