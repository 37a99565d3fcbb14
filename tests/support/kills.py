"""Finds the processes of a sandbox that a test has started, so that it can kill one."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil

from tests.support.hosting import real_sandbox
from tests.support.server import wait_until

# The end of an agent's source: it gives its process a name, and waits to be killed.
WAITS = """
import ctypes, time
ctypes.CDLL(None).prctl(15, b"{name}")
time.sleep(30)
def agent(observation): return 1
"""


def killing(play, victim, number):
    """Play until the agent has taken its name, and send the signal to one of its sandbox."""
    real_sandbox()
    name = uuid.uuid4().hex[:12]
    with ThreadPoolExecutor(1) as pool:
        playing = pool.submit(play, WAITS.format(name=name))
        wait_until(lambda: named(psutil.Process(), name) or playing.done())
        sandbox_processes(named(psutil.Process(), name))[victim].send_signal(number)
        return playing.result()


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
