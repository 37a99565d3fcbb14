"""Reads a competition to be played on this machine."""

import hashlib
import logging
from collections.abc import Mapping
from typing import Any

from blindtrial_eval.spec import reading
from blindtrial_eval.spec.competition import Competition
from blindtrial_eval.spec.limits import try_task
from blindtrial_eval.spec.runtime_files import written_runtimes
from blindtrial_eval.workers.hosts import local_host

log = logging.getLogger("blindtrial")

# The tasks that have passed. The next process tries them again, since code may have been edited.
_tried: set[bytes] = set()


def read_competition(source: reading.Source) -> Competition:
    if isinstance(source, Competition):
        return source
    if isinstance(source, Mapping):
        return reading.read_competition(_without_withheld(source), local_host())
    structure = _without_withheld(reading.read_structure(source))
    return reading.parse_competition(structure, local_host())


def _without_withheld(structure: Mapping[str, Any]) -> Mapping[str, Any]:
    """Leave out the tasks whose files were not fetched. If that is all, reading says so."""
    withheld = [i for i, runtime in written_runtimes(structure) if runtime.get("withheld") is True]
    if not withheld or len(withheld) == len(tasks := structure["tasks"]):
        return structure
    for i in withheld:
        log.warning(
            "Task %r is left out: its files are not shared, so only the server can play it.",
            tasks[i].get("name"),
        )
    kept = [task for i, task in enumerate(tasks) if i not in withheld]
    # The grading may name a task that is left out, and only a server gives grades.
    return {**structure, "tasks": kept, "grading": None}


def try_once(competition: Competition) -> None:
    """Try each `gym:` environment as a server would, unless this process has done so."""
    for i, task in enumerate(competition.tasks):
        if not task.dynamics.compiled:
            written = task.model_dump_json(exclude={"name", "episodes", "steps", "probes", "score"})
            given = competition.tuning_set, task.has_default_limit
            identity = hashlib.sha256(f"{given}{written}".encode()).digest()
            if identity not in _tried:
                try_task(competition, i)
                _tried.add(identity)
