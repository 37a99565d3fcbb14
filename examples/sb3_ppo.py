"""Stable-Baselines3's PPO, in the two ways that it can compete.

    pip install '.[sb3]'

Train it at home, on a new theta in every episode, and score the trained model:

    python examples/sb3_ppo.py examples/pole.toml

Or have each lane train a model of its own, within the lane's budget:

    blindtrial evaluate examples/pole.toml examples/sb3_ppo.py:train random
    blindtrial run pole examples/sb3_ppo.py:train --stage validation
"""

import sys

import torch
from stable_baselines3 import PPO

import blindtrial

# The networks are tiny, and each lane would otherwise keep a pool of threads.
torch.set_num_threads(1)


def train(env, seed, learning_rate=1e-3, n_steps=512):
    model = PPO("MlpPolicy", env, learning_rate=learning_rate, n_steps=n_steps, seed=seed)
    env.set_policy(model)  # plays the probes, without exploring
    model.learn(total_timesteps=10**9)  # until the lane's budget is spent


def main(competition, steps=30_000):
    envs = blindtrial.make_sb3_vec(competition, num_envs=16)
    model = PPO("MlpPolicy", envs, learning_rate=1e-3, n_steps=64, batch_size=256, seed=0)
    model.learn(int(steps))
    envs.close()
    print(blindtrial.evaluate(competition, model, lanes=8))


if __name__ == "__main__":
    main(*sys.argv[1:])
