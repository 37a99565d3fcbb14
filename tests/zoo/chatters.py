import ctypes
import subprocess
import sys

said = []


def agent(observation):
    if not said:
        said.append(sys.stdin.read())
        print("from Python")
        ctypes.CDLL(None).write(1, b"from C\n", 7)
        subprocess.run(["echo", "from a child"], check=True)
    return 2 if observation[1] >= 0 else 0
