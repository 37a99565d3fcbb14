import time


def agent(observation):
    while time.process_time() < 5:
        pass
    raise RuntimeError("nobody stopped me")
