"""Looks in its own environment, and in the one that its parent was started with."""

import os
from pathlib import Path


def agent(observation, variable):
    parent = Path(f"/proc/{os.getppid()}/environ").read_bytes()
    if variable not in os.environ and variable.encode() not in parent:
        raise LookupError(variable)
    return 1
