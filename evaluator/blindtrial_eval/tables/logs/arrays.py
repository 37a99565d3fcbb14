"""Reads NumPy's .npz files, never unpickling, and rliable's mapping of runs × tasks arrays."""

import io
import zipfile
from collections.abc import Mapping
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from blindtrial_envs.errors import InputError
from blindtrial_eval.files.phrases import listing
from blindtrial_eval.files.sheets import MAX_BYTES, read_bytes
from blindtrial_eval.files.zips import refusing_damage
from blindtrial_eval.stats.scores import Floats, as_scores
from blindtrial_eval.tables.runs import Runs, reading_of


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


def rliable_runs(arrays: Mapping[str, Any]) -> Runs:
    """Tasks are named by their columns' numbers, from 0."""
    scores = {name: as_scores(own, repr(name)) for name, own in arrays.items()}
    if len({own.shape[1:] for own in scores.values()}) > 1:
        shapes = ", ".join(f"{name!r} has {own.shape}" for name, own in scores.items())
        raise InputError(f"Each agent needs a (runs, tasks) array of the same tasks, but {shapes}.")
    tasks = {name: {str(i): runs for i, runs in enumerate(own.T)} for name, own in scores.items()}
    return Runs(tasks, reading=reading_of(tasks, unit_of(tasks), "each cell of runs × tasks"))


def unit_of(scores: Mapping[str, Mapping[str, Floats]]) -> str:
    """In words, for runs that pair with nothing."""
    sizes = sorted({len(runs) for own in scores.values() for runs in own.values()})
    each = f"{sizes[0]:,}" + (f" to {sizes[-1]:,}" if sizes[1:] else "")
    if len(tasks := [*next(iter(scores.values()))]) == 1:
        return f"run ({each} each)"
    return f"task ({listing(tasks)}), by the mean of its runs ({each} each)"
