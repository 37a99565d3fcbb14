"""Trains PPO from a starter kit, and shows that it scores the same hosted, remotely and locally.

It starts a server of its own, and plays both the organizer and a team. It needs the extra `sb3`
and a machine that can host agents.

python examples/pendulum_from_a_kit.py
python examples/pendulum_from_a_kit.py --requirement stable-baselines3   # in a runtime
"""

import argparse
import re
import subprocess
import sys
import sysconfig
import tempfile
import tomllib
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import blindtrial

COMPETITION = Path(__file__).with_name("pendulum.toml")


@contextmanager
def own_server(home):
    """Yield its address and its organizer's token."""
    program = Path(sysconfig.get_path("scripts"), "blindtrial-server")
    command = [program, "serve", "--home", home, "--port", "0", "--workers", "1"]
    with (
        (log := home.with_suffix(".log")).open("w") as errors,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True) as server,
    ):
        try:
            if not (address := re.search(r"127\.0\.0\.1:\d+", server.stdout.readline())):
                sys.exit(log.read_text())
            yield f"http://{address[0]}", (home / "admin-token").read_text().strip()
        finally:
            server.terminate()


def play_three_ways(organizer, kit, steps, lanes, requirements):
    file = tomllib.loads(COMPETITION.read_text())
    file["validation"]["lanes"] = lanes
    # Without any, agents get the libraries of the server's own Python.
    slug = organizer.create(file | {"hosted": {"requirements": requirements}})["slug"]

    with blindtrial.Client(organizer.url, organizer.add_team(slug, "Swingers")) as team:
        fetched = team.fetch(slug, kit=kit)["path"]
        subprocess.run([sys.executable, kit / "train.py", "--steps", str(steps)], check=True)
        run = team.submit(slug, kit / "agent", stage="validation")["run"]
        hosted = team.result(team.wait(run["id"])["id"])
        remote = team.run(slug, kit / "agent", stage="validation")

    # Only the revealed secret lets anyone play a scored stage's lanes at home.
    organizer.close_competition(slug)
    lanes = {"stage": "validation", "secret": organizer.reveal(slug)["secret"]}
    return {
        "hosted": hosted,
        "remote": remote,
        "local": blindtrial.evaluate(fetched, kit / "agent", **lanes),
        "random": blindtrial.evaluate(fetched, "random", **lanes),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--steps", type=int, default=100_000, help="of training")
    parser.add_argument("--lanes", type=int, default=10)
    parser.add_argument("--requirement", action="append", default=[], help="for hosted agents")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        own_server(Path(folder, "home")) as (url, token),
        blindtrial.Client(url, token) as organizer,
    ):
        kit = Path(folder, "kit")
        results = play_three_ways(organizer, kit, options.steps, options.lanes, options.requirement)
    scores = {route: result.scores["pendulum"] for route, result in results.items()}
    for route, own in scores.items():
        print(f"{route:>6}: mean {own.mean():9.2f}, lanes {own.round(1).tolist()}")
    if not all(np.array_equal(scores["hosted"], scores[other]) for other in ("remote", "local")):
        sys.exit("The scores differ.")
    print("Hosted, remote and local scores are equal to the last bit.")


if __name__ == "__main__":
    main()
