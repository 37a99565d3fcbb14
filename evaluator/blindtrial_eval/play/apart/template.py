"""Starts processes that hold the agent as it was before its run began.

The template is a fork of the caller that never plays, and only forks again. So it takes along
whatever a notebook or a test defined. Where a fork is impossible, or of no use to the agent, each
process is a new interpreter that is sent a pickle.
"""

import gc
import io
import os
import signal
import socket
import stat
import sys
import tempfile
import threading
import warnings
from collections.abc import Callable
from contextlib import ExitStack, suppress
from shutil import rmtree
from typing import Any, NoReturn

import cloudpickle

from blindtrial_envs.errors import AgentError
from blindtrial_eval.play.agents import IMPORTED, Agent, import_agent
from blindtrial_eval.play.apart import inside
from blindtrial_eval.play.apart.leftovers import Leftovers
from blindtrial_eval.play.apart.links import ForkLink, InterpreterLink, Link, message
from blindtrial_eval.play.apart.muting import blank, open_descriptors

_PLAY, _PICKLE, _AWAKE = b"p", b"k", b"a"
_WAKING_SECONDS = 10.0
_SERVE = f"from {inside.__name__} import serve_in_interpreter as serve; serve()"
# From Python 3.12, filelock refuses a fork while another thread is in the middle of one.
_forking = threading.Lock()


class Template:
    """`folder` is for what muted copies write. `close` ends every process that was started."""

    def __init__(self, agent: Agent, leftovers: Leftovers, entropy: int) -> None:
        self.agent = agent
        self.entropy = entropy
        self.undid_leftovers = leftovers.found
        self._pickled: bytes | None = None
        self._closing = ExitStack()
        self.folder = tempfile.mkdtemp(prefix="blindtrial-")
        self._closing.callback(rmtree, self.folder, ignore_errors=True)
        try:
            if hasattr(os, "fork") and self._fork(leftovers):
                if _forks_are_useless():
                    self.stop_forking()
            else:
                with leftovers.undone():
                    self._pickled = self._pickle_or_refuse()
        except BaseException:
            self.close()
            raise

    @property
    def forks(self) -> bool:
        return self._pickled is None

    def start(self) -> Link:
        if self._pickled is None:
            return self._ask(_PLAY)
        link = InterpreterLink(_SERVE, self._pickled)
        self._closing.callback(link.close)
        return link

    def stop_forking(self) -> bool:
        """Start new interpreters from now on. Return whether that is possible, and a change."""
        if not self.forks:
            return False
        link = self._ask(_PICKLE)
        with suppress(EOFError):
            self._pickled, _ = link.receive()
        link.close()
        return not self.forks

    def close(self) -> None:
        self._closing.close()

    def _pickle_or_refuse(self) -> bytes:
        try:
            return _pickle(self.agent)
        except Exception as error:  # an agent's own objects can raise anything
            raise AgentError(
                f"{self.agent.name} cannot be copied to another process, so its lanes cannot be "
                f"kept apart: {error}. Put it in a file, and name it as file.py:Name."
            ) from None

    def _ask(self, request: bytes) -> Link:
        ours, theirs = socket.socketpair()
        link = ForkLink(ours)
        self._closing.callback(link.close)
        with theirs:
            socket.send_fds(self._requests, [request], [theirs.fileno()])
        # The system limits how many descriptors may be on their way.
        self._unconfirmed += 1
        if self._unconfirmed > 32:
            self._unconfirmed -= len(self._requests.recv(32))
        return link

    def _fork(self, leftovers: Leftovers) -> bool:
        """Return whether the fork woke up. A library may wait in it for a thread that is gone."""
        self._requests, theirs = socket.socketpair()
        self._requests.settimeout(_WAKING_SECONDS)
        self._unconfirmed = 0
        with theirs, warnings.catch_warnings():
            # Python warns of other threads. An agent that needs them gets new interpreters.
            warnings.simplefilter("ignore")
            self._closing.callback(self._requests.close)
            with _forking:
                pid = os.fork()
            if pid == 0:
                _as_child(lambda: self._serve(theirs, leftovers))
        self._closing.callback(_reap, pid)
        # Another fork of this process may hold the socket too, so closing it is not enough.
        self._closing.callback(_hang_up, self._requests)
        with suppress(TimeoutError):
            if self._requests.recv(1):
                self._requests.settimeout(None)
                return True
        os.kill(pid, signal.SIGKILL)
        return False

    def _serve(self, requests: socket.socket, leftovers: Leftovers) -> None:
        gc.freeze()  # a collection would touch, and so copy, every page
        _detach(requests.fileno())
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(1)  # OpenMP would wait for threads that a fork does not have
        requests.send(_AWAKE)
        leftovers.undo()
        children: set[int] = set()
        try:
            while True:
                request, descriptors, _, _ = socket.recv_fds(requests, 1, 1)
                if not request:
                    return
                with suppress(BlockingIOError):  # too many processes: the caller finds it closed
                    if (pid := os.fork()) == 0:
                        requests.close()
                        _as_child(lambda: self._answer(request, descriptors[0]))  # noqa: B023
                    children.add(pid)
                os.close(descriptors[0])
                requests.send(request)
                while children and (ended := os.waitpid(-1, os.WNOHANG)[0]):
                    children.discard(ended)
        finally:
            # The caller has finished, or has been killed.
            for pid in children:
                os.kill(pid, signal.SIGKILL)
            for pid in children:
                _reap(pid)
            rmtree(self.folder, ignore_errors=True)

    def _answer(self, request: bytes, descriptor: int) -> None:
        os.set_blocking(descriptor, True)
        _reopen_files()
        asked, answers = os.fdopen(descriptor, "rb"), os.fdopen(os.dup(descriptor), "wb")
        if request == _PLAY:
            inside.serve(lambda: self.agent, asked, answers, forked=True)
        else:
            answers.write(message(_pickle(self.agent)))
            answers.flush()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """An agent that has a name is imported anew, along with whatever it holds."""

    def reducer_override(self, thing: Any) -> Any:
        for reference, code in IMPORTED.items():
            if code is thing:
                return import_agent, (reference,)
        return super().reducer_override(thing)


def _pickle(agent: Agent) -> bytes:
    _Pickler(file := io.BytesIO()).dump(agent)
    return file.getvalue()


def _forks_are_useless() -> bool:
    """A GPU's context, and the threads of these libraries, do not survive a fork."""
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    return bool(cuda and cuda.is_initialized()) or bool({"jax", "tensorflow"} & sys.modules.keys())


def _as_child(work: Callable[[], None]) -> NoReturn:
    """Never return to the caller's code, nor run its exit handlers."""
    try:
        work()
    finally:
        os._exit(0)


def _detach(kept: int) -> None:
    """Leave the caller's signals, input and connections to the caller."""
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    blank(0)
    for descriptor, mode, _ in list(open_descriptors()):
        if descriptor != kept and (stat.S_ISSOCK(mode) or stat.S_ISFIFO(mode)):
            blank(descriptor)


def _reopen_files() -> None:
    """Forks share their place in an open file, such as weights that are read on demand."""
    for descriptor, mode, writable in list(open_descriptors()):
        if stat.S_ISREG(mode) and not writable:
            with suppress(OSError):
                own = os.open(f"/proc/self/fd/{descriptor}", os.O_RDONLY)
                os.lseek(own, os.lseek(descriptor, 0, os.SEEK_CUR), os.SEEK_SET)
                os.dup2(own, descriptor)
                os.close(own)


def _hang_up(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def _reap(pid: int) -> None:
    with suppress(ChildProcessError):
        os.waitpid(pid, 0)
