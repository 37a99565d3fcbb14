"""Steps a second through the whole product, beside Gymnasium's MountainCar-v0 in process.

    python -m benchmarks.stepping [--lanes 1024] [--steps 5000] [--rounds 3]

Every side plays the same policy, pushing the way the car moves. Ours are whole calls of `evaluate`
and `Client.run`, set-up, rehearsal, checkpoints and results included, on a G with action noise and
distorted observations. Steps that only start an episode are not counted.
"""

import argparse
import re
import statistics
import tempfile
import time
from pathlib import Path

import gymnasium

import blindtrial
from tests.support.agents import PushAll, push
from tests.support.server import ServerProcess, car_competition

THETA = {
    "force": {"uniform": [0.0008, 0.0012]},
    "action_noise": {"uniform": [0.0, 0.3]},
    "observation_scale": {"log_uniform": [0.2, 5.0]},
    "observation_invert": {"bernoulli": 0.5},
    "start": {"choice": ["fixed", "random"]},
}
PEER_STEPS = 100_000


def step_gymnasium():
    env = gymnasium.make("MountainCar-v0")
    observation, _ = env.reset(seed=0)
    for _ in range(PEER_STEPS):
        observation, _, terminated, truncated, _ = env.step(push(observation))
        if terminated or truncated:
            observation, _ = env.reset()


def peak_megabytes(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--lanes", type=int, default=1024)
    parser.add_argument("--steps", type=int, default=5000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    task = {"episodes": None, "steps": options.steps, "max_episode_steps": None, "theta": THETA}
    lanes = {"lanes": options.lanes}
    competition = car_competition(task, validation=lanes, test=lanes)

    with tempfile.TemporaryDirectory() as folder, ServerProcess(Path(folder) / "home") as server:
        slug = server.create(competition)
        ways = {
            "Gymnasium, in process": step_gymnasium,
            "local": lambda: blindtrial.evaluate(competition, PushAll, progress=False),
            "practice, WebSocket": lambda: server.team(slug).run(
                PushAll, "practice", progress=False, **lanes
            ),
            "validation, WebSocket": lambda: server.team(slug).run(PushAll, progress=False),
            "test, WebSocket": lambda: server.team(slug).run(PushAll, "test", progress=False),
            "test, binary POST": lambda: server.team(slug).run(
                PushAll, "test", progress=False, websocket=False
            ),
        }
        # Compiles, or loads the compiled engine, on both sides.
        ways["local"]()
        ways["test, WebSocket"]()
        rates = {name: [] for name in ways}
        for _ in range(options.rounds):
            for name, play in ways.items():
                began = time.perf_counter()
                play()
                steps = PEER_STEPS if play is step_gymnasium else options.lanes * options.steps
                rates[name].append(steps / (time.perf_counter() - began))
        peak = peak_megabytes(server.process.pid)

    peer = statistics.median(rates["Gymnasium, in process"])
    for name, measured in rates.items():
        median, spread = statistics.median(measured), f"{min(measured):,.0f}–{max(measured):,.0f}"
        print(f"{name:24}{median:12,.0f} steps/s {median / peer:8.2f}×   ({spread})")
    print(f"The server's peak memory: {peak:.0f} MB")


if __name__ == "__main__":
    main()
