"""No one child is over the limit."""

import os
import time


def agent(observation):
    for _ in range(4):
        if not os.fork():
            held = b"x" * (80 * 2**20)
            time.sleep(20)
            os._exit(len(held) == 0)
    time.sleep(20)
    raise RuntimeError("nobody stopped me")
