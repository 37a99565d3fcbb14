"""Uploading agents, and playing their jobs by hand or on real workers."""

import json
import re
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

import psutil

from blindtrial_eval.hosted.submission.packing import pack
from blindtrial_server.worker.leases import Leases
from blindtrial_server.worker.play import carry_out
from tests.support.commands import BIN
from tests.support.server import car_competition, ok, wait_until

AGENTS = Path(__file__).with_name("uploads.py")
# A task in which good and bad play score differently.
EASY = {"max_episode_steps": 300, "theta": {"force": {"uniform": [0.002, 0.004]}}}
# The agents in uploads.py do their part at step 20, and from a random start a lane may end sooner.
PAST_STEP_20 = EASY | {"theta": EASY["theta"] | {"start": "fixed"}}


def small(task=(), lanes=2, **sections):
    """Each hosted lane costs a process, so there are few."""
    stages = {"practice": {"thetas": lanes}, "validation": {"lanes": lanes}}
    return car_competition(task, **(stages | {"test": {"lanes": lanes}} | sections))


@cache
def packed(name, seed=0):
    """The zip of one of the agents in uploads.py."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "uploads.py").write_bytes(AGENTS.read_bytes())
        Path(folder, "agent.toml").write_text(f'agent = "uploads.py:{name}"\nseed = {seed}')
        return pack(folder)


def upload(team, agent="push", stage="validation", *, seed=0, **query):
    body = agent if isinstance(agent, bytes) else packed(agent, seed)
    query |= {"stage": stage} if stage else {}
    return team.http.post(f"/competitions/{team.slug}/submissions", params=query, content=body)


def submit(team, agent="push", stage="validation", **options):
    """Return the id of the new run."""
    return ok(upload(team, agent, stage, **options))["run"]["id"]


def view(team, run_id):
    return ok(team.http.get(f"/runs/{run_id}"))


def ended(team, run_id):
    return wait_until(lambda: (run := view(team, run_id))["ended_at"] and run, 120)


def jobs(host, slug, show="all"):
    return ok(host.admin.get("/jobs", params={"competition": slug, "show": show}))["items"]


class ByHand(Leases):
    """A worker that moves only when the test says so, for a server with `workers=0`."""

    def __init__(self, host, name="by hand"):
        super().__init__(host.settings, host.context.database, name)

    def next(self):
        return self.take(hosts=True)

    def play(self, order):
        order.folder.mkdir(parents=True, exist_ok=True)
        order.ticket.touch()
        return carry_out(order)

    def finish(self, order):
        self.hand_in(order, self.play(order))

    def drain(self):
        while order := self.next():
            self.finish(order)


@contextmanager
def program(name, *arguments, announces=None):
    """Run one of the installed programs; with `announces`, once it has printed that."""
    output = subprocess.PIPE if announces else subprocess.DEVNULL
    with subprocess.Popen([BIN / name, *map(str, arguments)], stdout=output, text=True) as process:
        try:
            if announces:
                assert re.search(announces, process.stdout.readline())
            yield process
        finally:
            process.kill()


def worker_process(host, *flags):
    url = host.settings.database.render_as_string(hide_password=False)
    where = "--home", host.settings.home, "--database-url", url
    return program("blindtrial-server", "worker", *where, *flags, announces="Working as")


def descendants(pid):
    return psutil.Process(pid).children(recursive=True)


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@contextmanager
def dask_cluster(folder, workers=2):
    """Yield a real scheduler's address on loopback, and its single-threaded worker processes."""
    file, loopback = folder / "scheduler.json", ("--host", "127.0.0.1", "--no-dashboard")
    loopback += "--dashboard-address", "127.0.0.1:0", "--scheduler-file", file
    with ExitStack() as stack:
        stack.enter_context(program("dask", "scheduler", "--port", 0, *loopback))
        flags = *loopback, "--nthreads", 1, "--no-nanny", "--local-directory", folder
        processes = [stack.enter_context(program("dask", "worker", *flags)) for _ in range(workers)]
        wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        yield json.loads(file.read_text())["address"], processes
