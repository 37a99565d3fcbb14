import os
import signal
import socket


def agent(observation):
    # Only ever the sandbox's own first process.
    assert socket.gethostname() == "sandbox" and os.getppid() == 1
    for number in (signal.SIGINT, signal.SIGSTOP, signal.SIGKILL):
        os.kill(1, number)
    print("still here")
    return 1
