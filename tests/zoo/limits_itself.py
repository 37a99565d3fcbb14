"""The kill that follows is its own doing, which a copy's tracer would not have seen."""

import resource
import socket
import time

assert socket.gethostname() == "sandbox"
resource.setrlimit(resource.RLIMIT_CPU, (1, 1))


def agent(observation):
    while time.process_time() < 5:
        pass
    raise RuntimeError("nobody stopped me")
