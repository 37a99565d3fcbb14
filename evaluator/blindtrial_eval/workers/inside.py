"""A worker's own loop. It needs only NumPy, and whichever Gymnasium its Python has."""

import ctypes
import faulthandler
import json
import mmap
import os
import pickle
import shutil
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NoReturn

import numpy as np

from blindtrial_envs.errors import InputError
from blindtrial_envs.gym.bare import BareEnvironments
from blindtrial_envs.gym.description import Description, describe
from blindtrial_envs.gym.environments import RESET, WAIT, Orders
from blindtrial_envs.gym.recipe import Recipe
from blindtrial_eval.workers import wire

_PR_SET_PDEATHSIG = 1
_MOST_PROCESSES = 256


class _Service:
    """A method for each request."""

    def __init__(self, setup: dict[str, Any], board: mmap.mmap) -> None:
        self._recipe, self._board = Recipe.from_json(json.loads(setup["recipe"])), board
        self._allowed, self._drawing = setup["allowed"], setup["drawing"]
        self._batch: BareEnvironments | None = None

    def describe(self, theta: Any) -> bytes:
        return wire.write_json(describe(self._recipe, theta, self._allowed).to_json())

    def open(self, written: Any, count: int) -> bytes:
        description, mark = Description.from_json(written), wire.mark_of(self._board)
        self._batch = BareEnvironments(
            self._recipe, description, count, self._allowed, drawing=self._drawing, mark=mark
        )
        np.frombuffer(self._board, np.uint8, wire.board_bytes(self._batch.layouts, count))[:] = 0
        self._outcomes = wire.outcomes_on(self._board, self._batch.layouts, count)
        self._seeds = np.zeros((count, 3), np.int64)
        return b""

    def play(
        self, codes: bytes, numbers: bytes, seeds: bytes, thetas: Any, only: Any = None
    ) -> bytes:
        """In a replay, `only` lists the places that take part."""
        assert self._batch
        kinds, layout = np.frombuffer(codes, np.uint8), self._batch.layouts.actions
        actions = layout.view(numbers, 0, len(kinds))
        if seeds:
            self._seeds[kinds == RESET] = np.frombuffer(seeds, np.int64).reshape(-1, 3)
        if only is not None:
            every, kinds = kinds, np.full_like(kinds, WAIT)
            kinds[only] = every[only]
        faults = self._batch.fill(Orders(kinds, actions, self._seeds, thetas), self._outcomes)
        if not faults:
            return b""
        return wire.write_json([(n, why[: wire.MAX_FAULT_CHARACTERS]) for n, why in faults.items()])

    def render(self, place: int) -> bytes:
        assert self._batch
        return wire.write_picture(self._batch.render(place))

    def cpu_seconds(self) -> bytes:
        return wire.write_json(time.process_time())

    def close(self) -> bytes:
        if self._batch:
            self._batch.close()
        self._batch = None
        return b""


def serve(setup: dict[str, Any], requests: IO[bytes], replies: IO[bytes]) -> NoReturn:
    _confine() if setup["sandboxed"] else _end_with(setup["owner"])
    with open(setup["board"], "r+b") as file:  # noqa: PTH123, as it may be a descriptor
        board = mmap.mmap(file.fileno(), 0)
    Path(setup["folder"]).mkdir(exist_ok=True)
    os.chdir(setup["folder"])
    if setup["files"]:  # so that an environment finds its data by name, and can write beside it
        shutil.copytree(setup["files"], ".", copy_function=shutil.copyfile, dirs_exist_ok=True)
    if setup["quiet"]:
        faulthandler.enable(os.dup(2), all_threads=False)  # all that the owner still hears
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    service, mark = _Service(setup, board), wire.mark_of(board)
    reply = b""
    with suppress(EOFError, BrokenPipeError):
        while True:
            mark[0] = 0
            replies.write(wire.framed(reply))
            replies.flush()
            name, *arguments = pickle.loads(wire.read_message(requests))
            try:
                reply = getattr(service, name)(*arguments)
            except InputError as error:
                reply = wire.REFUSAL + str(error).encode(errors="replace")
    os._exit(0)


def _confine() -> None:
    import resource  # Linux only, as the sandbox is

    ceiling = resource.getrlimit(resource.RLIMIT_NPROC)[1]
    most = _MOST_PROCESSES if ceiling == resource.RLIM_INFINITY else min(ceiling, _MOST_PROCESSES)
    resource.setrlimit(resource.RLIMIT_NPROC, (most, most))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def _end_with(owner: int) -> None:
    """A worker that waits for a request sees its pipe close, but one that hangs does not."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_long(signal.SIGKILL))
    else:
        threading.Thread(target=_outlast, args=(owner,), daemon=True).start()


def _outlast(owner: int) -> NoReturn:
    if sys.platform == "win32":
        import _winapi

        handle = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, owner)
        _winapi.WaitForSingleObject(handle, _winapi.INFINITE)
    else:
        while os.getppid() == owner:
            time.sleep(1)
    os._exit(1)
