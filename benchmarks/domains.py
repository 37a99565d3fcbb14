"""Every domain's steps a second in process, with and without noise, beside Gymnasium's.

    python benchmarks/domains.py [--lanes 1024] [--seconds 1]

Actions are drawn beforehand on both sides, and steps that only start an episode are not counted.
Each figure is the best of three spells of CPU time.
"""

import argparse
import itertools
import os
import subprocess
import sys
import time

import gymnasium
import numpy as np

from blindtrial_envs.registry import domain_names
from blindtrial_eval.spec.draws import Draw, local_secret
from blindtrial_eval.spec.reading import parse_competition

PEERS = {
    "acrobot": "Acrobot-v1",
    "mountain-car": "MountainCar-v0",
    "gym:CartPole-v1": "CartPole-v1",
}
NOISE = {"action_noise": 0.1, "sensor_noise": 0.01}
METRIC = {"name": "reach", "info": "position", "episode": "max"}
FIRST_STEP = """
import blindtrial
task = {"name": "a", "domain": "acrobot", "steps": 1}
blindtrial.evaluate({"slug": "a", "methodology": "open", "tasks": [task]}, lambda _: 0, lanes=1024)
"""


def best_rate(take_steps, seconds):
    take_steps()
    rates = []
    for _ in range(3):
        steps, began = 0, time.process_time()
        while (spent := time.process_time() - began) < seconds / 3:
            steps += take_steps()
        rates.append(steps / spent)
    return max(rates)


def our_rate(domain, theta, lanes, seconds, **more):
    task = {"name": "a", "domain": domain, "steps": 10**9, "theta": theta, **more}
    competition = parse_competition({"slug": "a", "methodology": "open", "tasks": [task]})
    engine = Draw(competition, local_secret(0), "local").open(competition.tasks[0], range(lanes))
    space = engine.domain.action_space
    space.seed(0)
    batches = itertools.cycle(
        [
            engine.domain.action_layout.check_actions([space.sample() for _ in range(lanes)], lanes)
            for _ in range(16)
        ]
    )
    return best_rate(lambda: lanes - np.count_nonzero(engine.step(next(batches)).first), seconds)


def gymnasium_rate(name, seconds):
    env = gymnasium.make(name)
    env.reset(seed=0)
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(500)]

    def take_steps():
        for action in actions:
            if any(env.step(action)[2:4]):
                env.reset()
        return len(actions)

    return best_rate(take_steps, seconds)


def seconds_to_first_step():
    """From a new interpreter to the end of a one-step evaluation, with the loop cached.

    Returns wall and CPU seconds; on a busy machine only the second means much.
    """
    times = []
    for _ in range(3):
        began, used = time.perf_counter(), sum(os.times()[2:4])
        subprocess.run([sys.executable, "-c", FIRST_STEP], check=True)
        times.append((time.perf_counter() - began, sum(os.times()[2:4]) - used))
    return min(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--lanes", type=int, default=1024)
    parser.add_argument("--seconds", type=float, default=1.0, help="for each figure")
    options = parser.parse_args()
    print("| Domain | Steps a second | With action and sensor noise | Gymnasium | Ratio |")
    print("|---|--:|--:|--:|--:|")
    for domain in [*domain_names(), "gym:CartPole-v1"]:
        plain, noisy = (our_rate(domain, x, options.lanes, options.seconds) for x in ({}, NOISE))
        peer = gymnasium_rate(PEERS[domain], options.seconds) if domain in PEERS else None
        beside = f"{peer:,.0f} | {plain / peer:,.1f}×" if peer else " | "
        print(f"| {domain} | {plain:,.0f} | {noisy:,.0f} | {beside} |", flush=True)
    without, measured = (
        our_rate("mountain-car", {}, options.lanes, options.seconds, **more)
        for more in ({}, {"metrics": [METRIC]})
    )
    print("\n| Domain | Steps a second | With a metric | Ratio |\n|---|--:|--:|--:|")
    print(f"| mountain-car | {without:,.0f} | {measured:,.0f} | {measured / without:.2f}× |")
    wall, cpu = seconds_to_first_step()
    print(f"\nA cached start takes {wall:.2f} s to the first step, and {cpu:.2f} s of CPU.")


if __name__ == "__main__":
    main()
