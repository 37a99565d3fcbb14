"""An agent that ends its process at its first step, so that the start can be timed."""

import os


def act(observation):
    os._exit(0)
