"""Reads a competition to be played on this machine."""

import hashlib

from blindtrial_eval.spec import reading
from blindtrial_eval.spec.competition import Competition
from blindtrial_eval.spec.limits import try_task
from blindtrial_eval.workers.hosts import local_host

# The tasks that have passed. The next process tries them again, since code may have been edited.
_tried: set[bytes] = set()


def read_competition(source: reading.Source) -> Competition:
    return reading.read_competition(source, local_host())


def try_once(competition: Competition) -> None:
    """Try each `gym:` environment as a server would, unless this process has done so."""
    for i, task in enumerate(competition.tasks):
        if not task.dynamics.compiled:
            written = task.model_dump_json(exclude={"name", "episodes", "steps", "probes", "score"})
            identity = hashlib.sha256(f"{competition.tuning_set}{written}".encode()).digest()
            if identity not in _tried:
                try_task(competition, i)
                _tried.add(identity)
