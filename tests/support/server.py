"""Real servers on loopback, and short ways to set up competitions on them."""

import itertools
import os
import re
import subprocess
import time
from contextlib import ExitStack, contextmanager

import httpx
from sqlalchemy import select

import blindtrial
from blindtrial_server.serving import WebServer
from blindtrial_server.settings import Settings
from blindtrial_server.store.database import Database
from blindtrial_server.store.tables import CompetitionRow
from tests.support.commands import BIN
from tests.support.forked_server import ForkedServer
from tests.support.postgres import default_database

_numbers = itertools.count()


def car_competition(task=(), **sections):
    """A small secret competition with a slug of its own. `task` overrides keys of its one task."""
    car = {
        "name": "car",
        "domain": "mountain-car",
        "episodes": 2,
        "max_episode_steps": 60,
        "theta": {
            "force": {"uniform": [0.00081234, 0.00185678]},
            "action_noise": {"uniform": [0.0, 0.28765]},
            "observation_scale": {"log_uniform": [0.54321, 2.34567]},
            "sensor_noise": {"uniform": [0.0001357, 0.0002468]},
        },
        **dict(task),
    }
    return {
        "slug": f"car-{next(_numbers)}",
        "methodology": "secret",
        "tasks": [{key: value for key, value in car.items() if value is not None}],
        "practice": {"thetas": 3},
        "validation": {"lanes": 6},
        "test": {"lanes": 8},
        **sections,
    }


def wait_until(condition, seconds=60):
    """Return the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


def ok(response):
    assert response.is_success, response.text
    return response.json()


def refused(response, status, code):
    """Return the refusal's body, having checked its status and code."""
    assert (response.status_code, response.json().get("code")) == (status, code), response.text
    return response.json()


class Host:
    """A server as tests see it. `admin` and `visitor` are HTTP clients rooted at /api/v1."""

    def __init__(self, url, settings):
        self.url = url
        self.settings = settings
        self.admin_token = settings.admin_token_file.read_text().strip()
        self._closing = ExitStack()
        self.admin = self.http(self.admin_token)
        self.visitor = self.http()

    def close(self):
        self._closing.close()

    def http(self, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        # Loopback needs no certificates, and loading them is slow.
        client = httpx.Client(
            base_url=f"{self.url}/api/v1", headers=headers, timeout=120, verify=False
        )
        return self._closing.enter_context(client)

    def env(self, token=None):
        """The environment in which a command talks to this server, by default as its admin."""
        return {"BLINDTRIAL_URL": self.url, "BLINDTRIAL_TOKEN": token or self.admin_token}

    def create(self, competition=None):
        return ok(self.admin.post("/competitions", json=competition or car_competition()))["slug"]

    def team(self, slug, name=None):
        body = {"name": name or f"team {next(_numbers)}"}
        return Team(self, slug, **ok(self.admin.post(f"/competitions/{slug}/teams", json=body)))

    def close_competition(self, slug):
        return ok(self.admin.post(f"/competitions/{slug}/close"))

    def board(self, slug, stage):
        return ok(self.visitor.get(f"/competitions/{slug}/leaderboard", params={"stage": stage}))

    @contextmanager
    def session(self):
        database = Database(self.settings.model_copy(update={"database_wait_seconds": 60}))
        try:
            with database.write() as session:
                yield session
        finally:
            database.close()

    def secret(self, slug):
        """In hex, as `evaluate` takes it."""
        with self.session() as session:
            return session.scalar(select(CompetitionRow.secret).filter_by(slug=slug)).hex()


class Team:
    def __init__(self, host, slug, name, token):
        self.host, self.slug, self.name, self.token = host, slug, name, token
        self.http = host.http(token)

    def run(self, agent, stage="validation", *, url=None, websocket=True, **options):
        """Play through the SDK."""
        with blindtrial.Client(url or self.host.url, self.token, websocket=websocket) as client:
            return client.run(self.slug, agent, stage=stage, **options)

    def ask(self, stage="validation", **body):
        return self.http.post(f"/competitions/{self.slug}/runs", json={"stage": stage, **body})

    def open(self, stage="validation", **body):
        """Open a run, to be stepped by hand."""
        return JsonRun(self.http, ok(self.ask(stage, **body)))

    def quota(self, stage="validation"):
        return ok(self.http.get(f"/competitions/{self.slug}"))["stages"][stage]["quota"]


class JsonRun:
    """A run's first task, stepped as JSON without the SDK."""

    def __init__(self, http, view):
        self.http, self.id, self.lanes = http, view["id"], view["tasks"][0]["lanes"]
        self.path = f"/runs/{self.id}/tasks/{view['tasks'][0]['name']}"

    def post(self, seq, actions=None, **more):
        """`actions` is a list, or one action for every lane."""
        if actions is not None:
            more["actions"] = actions if isinstance(actions, list) else [actions] * self.lanes
        return self.http.post(f"{self.path}/steps", json={"seq": seq, **more})

    def step(self, seq, actions=None, **more):
        return ok(self.post(seq, actions, **more))

    def play(self, policy, reply=None, until=None):
        """Step on from `reply`, or from the start, to the end or to step `until`."""
        reply = reply or self.step(0)
        while not all(reply["done"]) and reply["seq"] != until:
            reply = self.step(reply["seq"] + 1, [policy(seen) for seen in reply["observations"]])
        return reply

    def view(self):
        return ok(self.http.get(f"/runs/{self.id}"))


@contextmanager
def serving(home, **settings):
    """A server in a thread of this process, so that a test can move its clock."""
    settings.setdefault("database_url", default_database(home))
    web = WebServer(Settings(home=home, port=0, **settings))
    with web.running():
        host = Host(web.url, web.settings)
        host.context, host.streams = web.app.state.context, web.app.state.streams
        try:
            yield host
        finally:
            host.close()


class ServerProcess(Host):
    """`blindtrial-server serve`, which can be killed and started again on the same port."""

    def __init__(self, home, *flags, env=None, database_url=None):
        database_url = database_url or default_database(home)
        flags += ("--database-url", database_url) if database_url else ()
        self._command = [BIN / "blindtrial-server", "serve", "--home", home, *flags]
        self._env = env
        self.log = home.with_suffix(".log")
        self.port = 0
        self.start()
        settings = Settings(home=home, database_url=database_url)
        super().__init__(f"http://127.0.0.1:{self.port}", settings)

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [*self._command, "--port", str(self.port)],
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                env=self._env and {**os.environ, **self._env},
            )
        self._await_serving()

    def restart(self):
        """Kill the server, and bring it back sooner than `start` would."""
        self.kill()
        command = [*self._command, "--port", self.port]
        self.process = ForkedServer(command, {**os.environ, **(self._env or {})}, self.log)
        self._await_serving()

    def _await_serving(self):
        with self.process.stdout as output:
            announced = re.search(r"127\.0\.0\.1:(\d+)", output.readline())
        assert announced, self.log.read_text()
        self.port = int(announced[1])

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        """Send SIGTERM, and return the exit status."""
        self.process.terminate()
        return self.process.wait(60)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()
        self.kill()
