"""A cached loop is never stale, wherever the things that it uses are defined."""

import os
import subprocess
import sys
from types import ModuleType

import pytest

from blindtrial_envs.cache_key import cache_key

LOOP = """
from blindtrial_envs.compiling import compile_loop
from plug_in.kernels import step

def loop():
    return step()

compiled = compile_loop(loop)
print(compiled(), len(compiled.stats.cache_hits))
"""
KERNEL = "from blindtrial_envs.compiling import kernel\n{}\n@kernel\ndef {}():\n    return {}\n"


def test_a_helper_in_another_folder_is_moved_and_edited(tmp_path):
    def write(name, text):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)

    def result_and_cache_hits():
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        words = [sys.executable, "-B", "loop.py"]
        return subprocess.check_output(words, cwd=tmp_path, env=env, text=True).split()

    write("loop.py", LOOP)
    write("plug_in/kernels.py", KERNEL.format("from near.help import push", "step", "push()"))
    write("near/help.py", KERNEL.format("", "push", "1"))
    assert result_and_cache_hits() == ["1", "0"]
    write("near/help.py", "from far.help import push")
    write("far/help.py", KERNEL.format("from farther.rates import RATE", "push", "RATE"))
    write("farther/rates.py", "RATE = 2")
    assert result_and_cache_hits() == ["2", "0"]
    assert result_and_cache_hits() == ["2", "1"]
    write("farther/rates.py", "RATE = 3")
    assert result_and_cache_hits() == ["3", "0"]


IMPORTS = """
import enum, typing, numba, numpy as np
from numba.experimental import jitclass
from numba.extending import intrinsic, overload
from blindtrial_envs.compiling import kernel
"""
HELPERS = {
    "constant": "used = {}",
    "array": "used = np.zeros(5000); used[2500] = {}",
    "tuple": "used = (0, (0, {}))",
    "dtype": "used = np.dtype([('x', 'f8', {})])",
    "enum": "class used(enum.Enum): A = {}",
    "whole enum": "class used(enum.IntEnum): A = {}",
    "named tuple": "class used(typing.NamedTuple): a: int = {}",
    "default": "used = kernel(lambda x={}: x)",
    "closure": "used = (lambda x: kernel(lambda: x))({})",
    "inner function": "RATE = {}; used = kernel(lambda: (lambda: RATE)())",
    "recursion": "used = numba.njit(lambda n: used(n - 1) if n else {})",
    "options": "used = numba.njit(fastmath={} == 1)(lambda: 0)",
    "vectorize": "used = numba.vectorize(lambda x: x + {})",
    "intrinsic": "used = intrinsic(lambda context: {})",
    "overload": "used = lambda: 0; overload(used)(lambda: lambda: {})",
    "jitclass": "@jitclass\nclass used:\n def __init__(self): _ = {}",
}


@pytest.mark.parametrize("source", HELPERS.values(), ids=HELPERS)
def test_the_key_follows_every_kind_of_helper(source):
    def key(number):
        helpers = ModuleType("helpers")
        exec(IMPORTS + source.format(number), vars(helpers))
        return cache_key(lambda: helpers.used, "")

    assert key(1) == key(1) != key(2)
