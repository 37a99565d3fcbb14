import os
import time


def agent(observation):
    for started in range(1, 21):
        if not os.fork():
            time.sleep(20)
            os._exit(0)
        print("started", started)
    raise RuntimeError("nobody stopped me")
