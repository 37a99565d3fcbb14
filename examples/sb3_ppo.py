"""Stable-Baselines3's PPO as an agent. Each lane trains a model of its own.

pip install '.[sb3]'
blindtrial evaluate examples/pole.toml examples/sb3_ppo.py:train random
blindtrial run pole examples/sb3_ppo.py:train --stage validation
"""

import torch
from stable_baselines3 import PPO

# The networks are tiny, and each lane would otherwise keep a pool of threads.
torch.set_num_threads(1)


def train(env, seed, learning_rate=1e-3, n_steps=512):
    model = PPO("MlpPolicy", env, learning_rate=learning_rate, n_steps=n_steps, seed=seed)
    env.set_policy(model)  # plays the probes, without exploring
    model.learn(total_timesteps=10**9)  # until the lane's budget is spent
