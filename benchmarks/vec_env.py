"""Our VecEnv against Stable-Baselines3's DummyVecEnv on Gymnasium's own environment.

    python benchmarks/vec_env.py [--lanes 16] [--steps 1024]

Ours draws a new theta for every episode. Both keep episode statistics. Times are of the CPU, and
the best of a few rounds.
"""

import argparse
import time
from functools import partial

import gymnasium
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor

import blindtrial

PAIRS = {"mountain-car": ("MountainCar-v0", 200), "acrobot": ("Acrobot-v1", 500)}


def ours(domain, lanes):
    task = {"name": "task", "domain": domain, "episodes": 1, "max_episode_steps": PAIRS[domain][1]}
    task["theta"] = {"action_noise": {"uniform": [0, 0.1]}}
    file = {"slug": "bench", "methodology": "open", "tasks": [task]}
    return blindtrial.make_sb3_vec(file, num_envs=lanes)


def theirs(domain, lanes):
    return VecMonitor(DummyVecEnv([partial(gymnasium.make, PAIRS[domain][0])] * lanes))


def stepping(envs, steps):
    actions = np.random.default_rng(0).integers(3, size=(steps, envs.num_envs))
    envs.reset()
    return lambda: [envs.step(own) for own in actions]


def collecting(envs, steps):
    model = PPO("MlpPolicy", envs, n_steps=steps, seed=0, device="cpu")
    _, callback = model._setup_learn(0)
    return lambda: model.collect_rollouts(model.env, callback, model.rollout_buffer, steps)


def seconds(work):
    began = time.process_time()
    work()
    return time.process_time() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--lanes", type=int, default=16)
    parser.add_argument("--steps", type=int, default=1024)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    torch.set_num_threads(1)
    print(f"{'domain':14}{'work':12}{'ours, steps/s':>15}{'DummyVecEnv':>13}{'ratio':>8}")
    for domain in PAIRS:
        for work in (collecting, stepping):
            both = [work(make(domain, options.lanes), options.steps) for make in (ours, theirs)]
            best = np.min([list(map(seconds, both)) for _ in range(options.rounds)], axis=0)
            own, other = options.lanes * options.steps / best
            print(f"{domain:14}{work.__name__:12}{own:15,.0f}{other:13,.0f}{own / other:7.2f}×")


if __name__ == "__main__":
    main()
