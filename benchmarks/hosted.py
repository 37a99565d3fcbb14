"""Times hosted lanes: what each costs to start, and steps a second beside one remote lane.

    python benchmarks/hosted.py [--steps N] [--repeats N]

Both routes play the same function on one lane of mountain car and record its actions. The remote
one talks to `blindtrial-server serve` over a WebSocket on loopback. Run it on an idle machine.
A saved PPO model's lane is timed too: forked from its template, and started cold.
"""

import argparse
import io
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import gymnasium
import httpx

import blindtrial
from blindtrial_eval.hosted.lane import play_lane
from blindtrial_eval.hosted.sandbox import find_sandbox
from blindtrial_eval.hosted.submission.archive import unpack
from blindtrial_eval.hosted.submission.packing import pack
from blindtrial_eval.spec.draws import Draw, local_secret
from blindtrial_eval.spec.hosted import HostedSpec
from blindtrial_eval.spec.reading import read_competition

AGENT = """
import numpy

def push(observation):
    return 2 if observation[1] >= 0 else 0
"""


SB3_AGENT = """
from stable_baselines3 import PPO

model = PPO.load("model.zip")

def act(observation):
    return model.predict(observation, deterministic=True)[0]
"""


def competition(steps: int) -> dict:
    return {
        "slug": f"steps-{steps}",
        "methodology": "open",
        "tasks": [{"name": "car", "domain": "mountain-car", "steps": steps}],
        "validation": {"lanes": 1, "runs_per_day": 1000},
    }


def timed(work, *arguments) -> float:
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def submitted(source: Path, folder: Path):
    """A function that plays so many steps of a hosted lane."""
    sandbox = find_sandbox()
    folder.with_suffix(".zip").write_bytes(pack(source))
    unpack(folder.with_suffix(".zip"), folder, HostedSpec())

    def hosted(steps: int) -> None:
        draw = Draw(read_competition(competition(steps)), local_secret(0), "validation")
        if error := play_lane(sandbox, folder, draw, "car", 0, log=io.BytesIO()).error:
            sys.exit(error)

    return hosted


def start_sb3(folder: Path, repeats: int) -> None:
    from stable_baselines3 import PPO

    (source := folder / "source").mkdir()
    (source / "agent.py").write_text(SB3_AGENT)
    PPO("MlpPolicy", gymnasium.make("MountainCar-v0")).save(source / "model.zip")
    hosted = submitted(source, folder / "ppo")
    first = timed(hosted, 1)
    forked = statistics.median(timed(hosted, 1) for _ in range(5 * repeats))
    with patch("blindtrial_eval.hosted.templates.fork_lane", return_value=None):
        cold = statistics.median(timed(hosted, 1) for _ in range(repeats))
    print(
        f"starting a hosted lane of an SB3 agent: {forked:.3f} s, {forked / cold:.3f} of a cold "
        f"start's {cold:.2f} s; the first lane, with its template: {first:.2f} s"
    )


def compare(folder: Path, url: str, steps: int, repeats: int) -> None:
    source = folder / "agent.py"
    source.write_text(AGENT)
    hosted = submitted(source, folder / "agent")
    tokens = {}
    admin = {"Authorization": f"Bearer {(folder / 'home' / 'admin-token').read_text().strip()}"}
    with httpx.Client(base_url=f"{url}/api/v1/competitions", headers=admin, timeout=120) as http:
        for count in (1, steps // 10):
            http.post(f"{url}/api/v1/competitions", json=competition(count)).raise_for_status()
            tokens[count] = http.post(f"steps-{count}/teams", json={"name": "a"}).json()["token"]

    def remote(steps: int) -> None:
        with blindtrial.Client(url, tokens[steps]) as client:
            client.run(f"steps-{steps}", f"{source}:push", stage="validation", progress=False)

    hosted(1), remote(1)  # compiles, if the cache is cold
    overhead = statistics.median(timed(hosted, 1) for _ in range(5 * repeats))
    bare = statistics.median(
        timed(subprocess.check_call, [sys.executable, source]) for _ in range(5 * repeats)
    )
    print(f"a lane of one step: {overhead:.2f} s; Python alone on the agent's file: {bare:.2f} s")
    ratios = []
    for _ in range(repeats):
        # Starting is left out of both.
        here = steps / (timed(hosted, steps) - overhead)
        there = steps // 10 / (timed(remote, steps // 10) - timed(remote, 1))
        ratios.append(here / there)
        print(f"steps a second: hosted {here:,.0f}, remote {there:,.0f}: {here / there:.1f}×")
    print(f"median {statistics.median(ratios):.1f}×")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=200_000, help="remote plays a tenth as many")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()

    serve = [Path(sys.executable).with_name("blindtrial-server"), "serve", "--port", "0"]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(
            [*serve, "--home", Path(folder, "home")],
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        ) as server,
    ):
        try:
            if not (url := re.search(r"http://127\.0\.0\.1:\d+", server.stdout.readline())):
                sys.exit("The server did not start; `blindtrial-server serve` will say why.")
            compare(Path(folder), url[0], options.steps, options.repeats)
            start_sb3(Path(folder), options.repeats)
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
