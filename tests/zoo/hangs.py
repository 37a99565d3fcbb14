import time


def agent(observation):
    time.sleep(30)
    raise RuntimeError("nobody stopped me")
