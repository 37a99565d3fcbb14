"""Times hosted runs through a real server: one worker beside two, and the cost of a long queue.

    python benchmarks/workers.py [--lanes N] [--steps N] [--teams N] [--database-url URL]

Each worker is `blindtrial-server worker --workers 1`. A run is timed from its upload to its result,
after one that warms the workers up. Run it on an idle machine with two cores or more. A database
that is named must be empty.
"""

import argparse
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import httpx

from blindtrial_server.settings import Settings
from blindtrial_server.store.database import Database
from blindtrial_server.worker.leases import Leases
from blindtrial_server.worker.play import carry_out

AGENT = b"import numpy\n\ndef push(observation):\n    return 2 if observation[1] >= 0 else 0\n"


@contextmanager
def program(settings: Settings, *words: str) -> Iterator[str]:
    """Run `blindtrial-server`, and yield the line that says it is ready."""
    command = [Path(sys.executable).with_name("blindtrial-server"), *words]
    url = settings.database.render_as_string(hide_password=False)
    command += ["--home", settings.home, "--database-url", url]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as process:
        try:
            yield process.stdout.readline()
        finally:
            process.terminate()


class Organizer:
    def __init__(self, http: httpx.Client) -> None:
        self.http = http
        self.count = 0

    def ask(self, method: str, path: str, **options) -> dict:
        while (response := self.http.request(method, path, **options)).status_code == 429:
            time.sleep(1)
        return response.raise_for_status().json()

    def create(self, lanes: int, steps: int) -> str:
        self.count += 1
        task = {"name": "car", "domain": "mountain-car", "steps": steps}
        stages = {"practice": {"thetas": lanes}, "test": {"lanes": lanes}}
        file = {"slug": f"car-{self.count}", "methodology": "open", "tasks": [task], **stages}
        return self.ask("POST", "/competitions", json=file)["slug"]

    def submit(self, slug: str, team: str, stage: str) -> str:
        token = self.ask("POST", f"/competitions/{slug}/teams", json={"name": team})["token"]
        return self.ask(
            "POST",
            f"/competitions/{slug}/submissions",
            params={"stage": stage, "name": "agent.py"},
            headers={"Authorization": f"Bearer {token}"},
            content=AGENT,
        )["run"]["id"]

    def time_run(self, lanes: int, steps: int, stage: str = "test") -> float:
        slug, began = self.create(lanes, steps), time.perf_counter()
        run_id = self.submit(slug, "a", stage)
        while self.ask("GET", f"/runs/{run_id}/queue")["status"] in ("queued", "running"):
            time.sleep(0.2)
        took, run = time.perf_counter() - began, self.ask("GET", f"/runs/{run_id}")
        if run["status"] != "finished" or run["failures"]["car"]:
            sys.exit(f"The run failed: {run['reason'] or run['failures']}")
        return took


def compare_workers(organizer: Organizer, settings: Settings, lanes: int, steps: int) -> None:
    seconds = []
    with ExitStack() as stack:
        for workers in (1, 2):
            stack.enter_context(program(settings, "worker", "--workers", "1"))
            organizer.time_run(4 * workers, 10)
            if workers == 1:
                each = organizer.time_run(lanes, 1, "practice") / lanes
                print(f"A lane of one step, from upload to result: {each:.2f} s")
            seconds.append(organizer.time_run(lanes, steps))
            rate = lanes * steps / seconds[-1]
            print(f"{workers} worker(s): {seconds[-1]:.1f} s, {rate:,.0f} steps a second")
    print(f"Two workers over one: {seconds[0] / seconds[1]:.2f}×")
    logs = max(settings.action_logs.glob("*/*.gz"), key=lambda path: path.stat().st_size)
    print(f"Action log: {logs.stat().st_size / (lanes * steps):.2f} bytes for a lane's step")


def time_queue(organizer: Organizer, settings: Settings, teams: int) -> None:
    """Take and hand in lanes without playing them, while every team has a run in the queue."""
    slug = organizer.create(100, 1)
    for team in range(teams):
        organizer.submit(slug, f"team {team}", "practice")
    with closing(Database(settings)) as database:
        leases = Leases(settings, database, "benchmark")
        order = leases.take(hosts=True)
        order.folder.mkdir(parents=True, exist_ok=True)
        order.ticket.touch()
        played, began = carry_out(order), time.perf_counter()
        for _ in range(100):
            leases.hand_in(leases.take(hosts=True), played)
        each = (time.perf_counter() - began) / 100
    print(f"With {teams:,} runs queued, taking and handing in a lane: {each * 1000:.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--lanes", type=int, default=30)
    parser.add_argument("--steps", type=int, default=50_000, help="in each lane; 0 skips this")
    parser.add_argument("--teams", type=int, default=1000, help="in the queue; 0 skips this")
    parser.add_argument("--database-url")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings(home=Path(folder, "home"), database_url=options.database_url)
        with program(settings, "serve", "--port", "0", "--workers", "0") as announced:
            url = re.search(r"http://[\d.:]+", announced)[0]
            admin = {"Authorization": f"Bearer {settings.admin_token_file.read_text().strip()}"}
            with httpx.Client(base_url=f"{url}/api/v1", headers=admin, timeout=120) as http:
                organizer = Organizer(http)
                if options.steps:
                    compare_workers(organizer, settings, options.lanes, options.steps)
                if options.teams:
                    time_queue(organizer, settings, options.teams)


if __name__ == "__main__":
    main()
