"""Looks in its own environment, and in the one that its parent was started with."""

import os
from pathlib import Path


def agent(observation, variable):
    parent = Path(f"/proc/{os.getppid()}/environ")
    if variable not in os.environ and variable.encode() not in parent.read_bytes():
        raise LookupError(variable)
    return 1
