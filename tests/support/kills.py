"""Finds the processes of a sandbox that a test has started, so that it can kill one."""

from contextlib import suppress

import psutil

# The end of an agent's source: it gives its process a name, and waits to be killed.
WAITS = """
import ctypes, time
ctypes.CDLL(None).prctl(15, b"{name}")
time.sleep(30)
def agent(observation): return 1
"""


def named(ancestor, name):
    for process in ancestor.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if process.name() == name:
                return process
    return None


def sandbox_processes(agent):
    """Started by root, a sandbox has two bubblewraps. Otherwise both names mean the one."""
    above = agent.parents()
    above = above[: above.index(psutil.Process())]
    wrappers = [process for process in above if process.name() == "bwrap"]
    first = above[above.index(wrappers[0]) - 1]
    return {"agent": agent, "first": first, "inner bwrap": wrappers[0], "bwrap": wrappers[-1]}
