"""No one child is over the limit, and none is waited for."""

import os
import signal
import time


def agent(observation):
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    for _ in range(15):
        ended, alive = os.pipe()
        if not os.fork():
            while time.process_time() < 0.3:
                pass
            os._exit(0)
        os.close(alive)
        os.read(ended, 1)
    raise RuntimeError("nobody stopped me")
