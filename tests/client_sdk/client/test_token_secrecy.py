"""A token goes to its server and nowhere else. Every proxy and server here is on loopback."""

import json
import os
import pickle
import re
import socket
import socketserver
import subprocess
import sys
import threading
import traceback
from contextlib import closing, contextmanager
from pathlib import Path

import gymnasium
import pytest

import blindtrial
from blindtrial._client.api import Api
from blindtrial._client.websocket import WebSocket
from tests.support import commands
from tests.support.server import car_competition

ID = "blindtrial.gym:Blindtrial-v0"
TOKEN = "bt_" + "0123456789abcdef" * 3
PROXIES = ("http_proxy", "https_proxy", "all_proxy")


@contextmanager
def listener():
    """Yield its port and the start of each request, all of which it refuses."""
    heard = []

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            heard.append(self.request.recv(65536))
            self.request.sendall(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")

    with socketserver.TCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server.server_address[1], heard
        finally:
            server.shutdown()


@pytest.fixture
def proxied(monkeypatch, request):
    """What the proxy has heard."""
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    with listener() as (port, heard):
        for name in getattr(request, "param", None) or PROXIES:
            monkeypatch.setenv(name, f"http://127.0.0.1:{port}")
        yield heard


@pytest.fixture
def team(server):
    return server.team(server.create(car_competition()))


@pytest.mark.parametrize(
    "proxied", [["HTTP_PROXY"], ["http_proxy"], ["ALL_PROXY"], ["All_Proxy"]], indirect=True
)
def test_a_run_on_loopback_passes_the_proxy_by(team, proxied):
    url = team.host.url.removeprefix("http://")
    with blindtrial.Client(url, team.token, patience=1) as client:
        assert len(client.run(team.slug, lambda observation: 1).scores["car"]) == 3
    run = team.open("practice")
    stream = f"{team.host.url}/api/v1{run.path}/stream"
    WebSocket(stream, {"Authorization": f"Bearer {team.token}"}).close()
    assert proxied == []


@pytest.mark.parametrize("scheme", ["", "http://", "https://"])
@pytest.mark.parametrize(
    "host", ["localhost", "LOCALHOST.", "app.localhost", "127.0.0.1", "127.1", "0.0.0.0"]
)
def test_every_name_of_this_machine_is_reached_directly(scheme, host, proxied, monkeypatch):
    resolve = socket.getaddrinfo

    def without_dns(name, *arguments):
        assert name == "localhost" or name[0].isdigit()
        return resolve(name, *arguments)

    monkeypatch.setattr(socket, "getaddrinfo", without_dns)
    with (
        listener() as (port, heard),
        blindtrial.Client(f"{scheme}{host}:{port}", TOKEN) as client,
        pytest.raises(blindtrial.UnreachableError),
    ):
        client.competition("car")
    assert proxied == []
    [request] = heard
    assert (f"host: {host}:{port}".lower().encode() in request.lower()) == (scheme != "https://")


@pytest.mark.parametrize("host", ["127.8.9.10", "[::1]", "[::]", "[::ffff:127.0.0.1]"])
def test_other_loopback_addresses_pass_the_proxy_by(host, proxied, monkeypatch):
    asked = []

    def refuse(address, *arguments, **options):
        asked.append(address)
        raise ConnectionRefusedError

    monkeypatch.setattr(socket, "create_connection", refuse)
    with (
        blindtrial.Client(f"{host}:8000", TOKEN) as client,
        pytest.raises(blindtrial.UnreachableError, match="Cannot reach http://"),
    ):
        client.competition("car")
    assert asked == [(host.strip("[]"), 8000)]


def test_an_export_and_the_images_health_check_pass_the_proxy_by(team, proxied, tmp_path):
    options = "--stage", "validation", "--out", tmp_path
    commands.blindtrial("export", team.slug, *options, env=team.host.env())
    assert (tmp_path / "standings.csv").exists()
    image = (Path(__file__).parents[3] / "Dockerfile").read_text().replace("\\\n", "")
    _, *check = json.loads(re.search(r"HEALTHCHECK .* CMD (.*)", image)[1])
    port = {"BLINDTRIAL_PORT": team.host.url.rpartition(":")[2]}
    subprocess.run([sys.executable, *check], env=os.environ | port, check=True)
    assert proxied == []


def test_a_proxy_that_httpx_cannot_use_does_not_matter_for_loopback(team, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks4://127.0.0.1:1")
    with blindtrial.Client(team.host.url, team.token) as client:
        assert client.competition(team.slug)["slug"] == team.slug


@pytest.mark.parametrize("host", ["contest.invalid", "localhost.invalid", "127.0.0.1.invalid"])
def test_an_address_without_a_scheme_means_https(host, proxied):
    """The proxy refuses the tunnel, so nothing looks the name up."""
    with (
        blindtrial.Client(f"{host}:8000/competitions/car", TOKEN) as client,
        pytest.raises(blindtrial.UnreachableError, match=f"plain HTTP.* write http://{host}:8000$"),
    ):
        client.competition("car")
    [request] = proxied
    assert request.startswith(f"CONNECT {host}:8000 ".encode())
    assert TOKEN.encode() not in request


def test_plain_http_can_be_asked_for_and_then_uses_the_proxy(proxied):
    done = commands.blindtrial("board", "car", "--url", "http://contest.invalid", status=1)
    assert proxied[0].startswith(b"GET http://contest.invalid/api/v1/")
    assert "scheme" not in done.stderr


@pytest.mark.parametrize("url", [TOKEN, f"http://{TOKEN}@localhost", f"ftp://host?token={TOKEN}"])
def test_a_token_given_as_the_address_is_neither_looked_up_nor_quoted(url):
    with pytest.raises(blindtrial.InputError) as refused:
        Api(url, None)
    assert TOKEN not in str(refused.value)


MAKERS = {
    "make": lambda slug, **where: blindtrial.make(slug, **where),
    "make_vec": lambda slug, **where: blindtrial.make_vec(slug, num_envs=2, **where),
    "gymnasium.make": lambda slug, **where: gymnasium.make(ID, competition=slug, **where),
    **{
        f"gymnasium.make_vec {mode}": lambda slug, mode=mode, **where: gymnasium.make_vec(
            ID, 2, mode, competition=slug, **where
        )
        for mode in (None, "sync")
    },
}


@pytest.mark.parametrize("maker", MAKERS)
def test_a_spec_holds_no_token_and_still_makes_the_environment(maker, team, caplog):
    caplog.set_level("DEBUG", "httpx")
    with closing(MAKERS[maker](team.slug, url=team.host.url, token=team.token)) as env:
        env.reset(seed=1)
        for spec in (env.spec, env.unwrapped.spec, *(e.spec for e in getattr(env, "envs", ()))):
            written = [repr(env), repr(spec), spec.to_json(), repr(pickle.dumps(spec)), caplog.text]
            assert team.token not in "".join(written)
        remake = gymnasium.make_vec if "vec" in maker else gymnasium.make
        with closing(remake(env.spec)) as again:
            again.reset(seed=1)


@pytest.mark.parametrize("make", [gymnasium.make, gymnasium.make_vec])
@pytest.mark.parametrize("mistake", [{"render_mode": "rgb_array"}, {"lain": 1}])
def test_an_error_from_gymnasium_quotes_no_token(make, mistake):
    with pytest.raises(TypeError) as error:
        make(ID, competition="car", url="localhost", token=TOKEN, **mistake)
    assert TOKEN not in "".join(traceback.format_exception(error.value))


def test_another_process_needs_the_token_from_its_environment(team):
    with closing(blindtrial.make(team.slug, url=team.host.url, token=team.token)) as env:
        spec = env.spec.to_json()
    code = f"""
import gymnasium, os, blindtrial
spec = gymnasium.envs.registration.EnvSpec.from_json({spec!r})
try: spec.make()
except blindtrial.InputError as error: print(error)
os.environ["BLINDTRIAL_TOKEN"] = {team.token!r}
print(spec.make().reset()[0].shape)
"""
    refusal, shape = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    assert ("Set BLINDTRIAL_TOKEN" in refusal, shape) == (True, "(2,)")
