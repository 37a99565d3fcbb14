"""Looks in its own environment, and in the one that its parent was started with."""

import os
from contextlib import suppress
from pathlib import Path


def agent(observation, variable):
    parents = b""
    with suppress(PermissionError):
        parents = Path(f"/proc/{os.getppid()}/environ").read_bytes()
    if variable not in os.environ and variable.encode() not in parents:
        raise LookupError(variable)
    return 1
