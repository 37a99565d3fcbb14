"""Fuzzes one parser under Atheris: python -m fuzz.engine TARGET FOLDER SECONDS [INPUT]."""

import gc
import re
import sys
import warnings
from contextlib import suppress
from inspect import isfunction
from pathlib import Path

import atheris

from blindtrial_envs.errors import InputError
from fuzz import mutating
from fuzz.targets import TARGETS

SECONDS_FOR_AN_INPUT = 10
MEMORY_MB = 1500
# Of the environments only these: Numba's kernels would not compile with counters in them.
_READERS = re.compile(
    r"blindtrial_envs\.(thetas|parameters|spaces|gym\.(description|settings|lanes))"
)


def main(target: str, where: str, seconds: str, replay: str | None = None) -> None:
    folder = Path(where)
    with atheris.instrument_imports(include=["blindtrial_eval"]):
        seeds, read = TARGETS[target](folder)
        for number, seed in enumerate(seeds):
            read(seed)  # a seed that is refused would leave the parser's depths untried
            (folder / "corpus" / f"seed-{number}").write_bytes(seed)
    for function in gc.get_objects():
        if isfunction(function) and _READERS.match(function.__module__ or ""):
            atheris.instrument_func(function)
    warnings.simplefilter("error")
    warnings.filterwarnings("ignore", "Reading `.npy`")  # NumPy's advice on a file of Python 2

    def try_input(data: bytes) -> None:
        for variant in mutating.with_inflated(data):
            with suppress(InputError):
                read(variant)

    def mutate(data: bytes, most: int, seed: int) -> bytes:
        if seed % 5 == 0:  # of the seeds that run the same code, Atheris would change only one
            data = seeds[seed // 5 % len(seeds)]
        # Given all the room there is, Atheris fills it, and long inputs are slow.
        return (mutating.mutate(data, seed) or atheris.Mutate(data, len(data) + 64))[:most]

    flags = {
        "max_total_time": seconds,
        "timeout": SECONDS_FOR_AN_INPUT,
        "rss_limit_mb": MEMORY_MB,
        "max_len": max(map(len, seeds)) + 4500,
        "artifact_prefix": f"{folder}/",
    }
    arguments = [f"-{name}={value}" for name, value in flags.items()]
    inputs = replay or str(folder / "corpus")
    atheris.Setup([sys.argv[0], *arguments, inputs], try_input, custom_mutator=mutate)
    atheris.Fuzz()


main(*sys.argv[1:])
