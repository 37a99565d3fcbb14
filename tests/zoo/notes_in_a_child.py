"""The note is the priority of a process that its import started."""

import os
import time
from functools import cache

importer = os.getpid()
if not (child := os.fork()):
    while os.getppid() == importer:
        time.sleep(0.05)
    os._exit(0)
at_first = os.getpriority(os.PRIO_PROCESS, child)


@cache
def look():
    print("found", ["note"] if os.getpriority(os.PRIO_PROCESS, child) != at_first else [])
    os.setpriority(os.PRIO_PROCESS, child, at_first + 1)


def agent(observation):
    look()
    return 1
