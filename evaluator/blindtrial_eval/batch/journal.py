"""Keeps the finished lanes of evaluations in a folder, a file for each batch of them.

A file's name starts with a digest of all that its scores depend on. So any number of evaluations
can share a folder, and none is ever given another's lanes.
"""

import json
import logging
import os
import tempfile
import zipfile
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from blindtrial_envs.errors import InputError
from blindtrial_eval.batch.fingerprint import digest_of
from blindtrial_eval.play.result import Curve, Outcome
from blindtrial_eval.spec.draws import Draw

log = logging.getLogger("blindtrial")


class Batch(NamedTuple):
    """Some lanes of a task. The failures of `outcome` are by position in `lanes`."""

    lanes: Sequence[int]
    outcome: Outcome


class LaneJournal:
    def __init__(self, folder: str | os.PathLike[str], draw: Draw, agent: Any) -> None:
        """`agent` is whatever tells one agent from another, as JSON can hold it."""
        self._folder = Path(folder)
        stored = draw.competition.stored()
        # A table's rows are shared out by the sizes of the stages.
        sizes = [draw.competition.lanes(stage) for stage in ("practice", "validation", "test")]
        lanes = [stored["methodology"], sizes, draw.secret.hex(), draw.stage]
        self._names = {
            task["name"]: digest_of([task, lanes, agent, version("blindtrial")])
            for task in stored["tasks"]
        }
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self._folder).close()
        except OSError as error:
            raise InputError(
                f"Cannot keep a journal in the folder {folder}: {error.strerror}."
            ) from error

    def read(self, task: str) -> list[Batch]:
        batches = []
        for path in sorted(self._folder.glob(f"{self._names[task]}-*.npz")):
            try:
                with path.open("rb") as file, np.load(file) as saved:
                    failures = dict(json.loads(str(saved["failures"])))
                    curve = Curve(saved["curve_x"], saved["curve_y"])
                    probes = Curve(saved["probes_x"], saved["probes_y"])
                    outcome = Outcome(saved["trial_scores"], failures, curve, probes)
                    batches.append(Batch(saved["lanes"].tolist(), outcome))
            except (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile):
                log.warning("%s is damaged, so its lanes are played again.", path)
        return batches

    def add(self, task: str, batch: Batch) -> None:
        outcome = batch.outcome
        path = self._folder / f"{self._names[task]}-{batch.lanes[0]}.npz"
        unfinished = path.with_suffix(f".{os.getpid()}.part")
        with unfinished.open("wb") as file:
            np.savez_compressed(
                file,
                lanes=np.array(batch.lanes),
                trial_scores=outcome.trial_scores,
                failures=json.dumps(list(outcome.failures.items())),
                curve_x=outcome.curve.x,
                curve_y=outcome.curve.y,
                probes_x=outcome.probes.x,
                probes_y=outcome.probes.y,
            )
        unfinished.replace(path)
