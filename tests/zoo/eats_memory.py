import numpy as np


def agent(observation):
    np.ones(400 * 2**20, np.uint8)
    raise RuntimeError("nobody stopped me")
