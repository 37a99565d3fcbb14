"""Reads NumPy's .npz files, never unpickling, and rliable's mapping of runs × tasks arrays."""

import io
import zipfile
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from blindtrial_envs.errors import InputError
from blindtrial_eval.files.phrases import listing
from blindtrial_eval.files.sheets import MAX_BYTES, read_bytes
from blindtrial_eval.files.zips import refusing_damage
from blindtrial_eval.stats.scores import Floats, as_scores
from blindtrial_eval.tables.options import TableOptions
from blindtrial_eval.tables.runs import NamedScores, Trial


def read_arrays(path: Path) -> dict[str, Floats]:
    content, arrays = io.BytesIO(read_bytes(path)), {}
    with refusing_damage(f"{path} is no .npz file of numbers"), zipfile.ZipFile(content) as file:
        if sum(member.file_size for member in file.infolist()) > MAX_BYTES:
            raise InputError(f"{path} unpacks to over the limit of {MAX_BYTES // 2**20} MB.")
        for name in file.namelist():
            try:
                array = np.lib.format.read_array(file.open(name), allow_pickle=False)
                arrays[name.removesuffix(".npy")] = array.astype(float, casting="same_kind")
            except (MemoryError, TypeError, OSError, SyntaxError, TokenError) as error:
                raise ValueError(error) from None
    return arrays


def rliable_scores(arrays: Mapping[str, Any], options: TableOptions) -> NamedScores:
    """Tasks are named by their columns' numbers, from 0."""
    scores = {name: as_scores(own, repr(name)) for name, own in arrays.items()}
    if len({own.shape[1:] for own in scores.values()}) > 1:
        shapes = ", ".join(f"{name!r} has {own.shape}" for name, own in scores.items())
        raise InputError(f"Each agent needs a (runs, tasks) array of the same tasks, but {shapes}.")
    agents = {
        name: {Trial("", str(task), str(run)): float(x) for (run, task), x in np.ndenumerate(own)}
        for name, own in scores.items()
    }
    unit = unit_of([(name, trial) for name, own in agents.items() for trial in own])
    return NamedScores(options, agents, [], unit, "each cell of runs × tasks", logged=True)


def unit_of(runs: Iterable[tuple[str, Trial]]) -> str:
    """In words, for runs that pair with nothing."""
    counts = Counter((agent, trial.lane) for agent, trial in runs)
    each = " to ".join(f"{n:,}" for n in sorted({min(counts.values()), max(counts.values())}))
    if len(tasks := [*dict.fromkeys(task for _, task in counts)]) == 1:
        return f"run ({each} each)"
    return f"task ({listing(tasks)}), by the mean of its runs ({each} each)"
