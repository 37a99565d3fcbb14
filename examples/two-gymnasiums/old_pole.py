"""CartPole without its velocities, as a lab wrote it for Gymnasium 0.29 and NumPy 1.

Gymnasium 1.0 removed `FrameStack`, and NumPy 2 removed `np.float_`.
"""

import gymnasium
import numpy as np
from gymnasium.envs.classic_control import CartPoleEnv
from gymnasium.wrappers import FlattenObservation, FrameStack


class Positions(gymnasium.ObservationWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.observation_space = gymnasium.spaces.Box(-5.0, 5.0, (2,), np.float_)

    def observation(self, observation):
        return observation[::2].astype(np.float_)


def stacked_pole(gravity=9.8, render_mode=None):
    env = CartPoleEnv(render_mode=render_mode)
    env.gravity = gravity
    return FlattenObservation(FrameStack(Positions(env), 2))


stacked_pole.metadata = CartPoleEnv.metadata
gymnasium.register("StackedPole-v0", entry_point=stacked_pole, max_episode_steps=200)
