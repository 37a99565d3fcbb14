"""A Dask cluster behind the `concurrent.futures` interface."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, Executor, Future
from functools import partial
from importlib.util import find_spec
from typing import Any

from blindtrial_envs.errors import InputError, UnreachableError

_ANSWER_SECONDS = 2.0
_RECOUNT_SECONDS = 2.0


class Cluster(Executor):
    """In place of Dask's own executor, whose future never ends if fetching the result fails.

    It connects when `connect` or `slots` is called. An outage is reported once, to `log`.
    """

    def __init__(self, address: str, log: logging.Logger | None = None) -> None:
        _check_address(address)
        self._address = address
        self._log = log or logging.getLogger("blindtrial")
        self._client: Any = None
        self._slots = 0
        self._counted_at = -_RECOUNT_SECONDS
        self._reported = False

    def connect(self, seconds: float = 10) -> None:
        from distributed import Client

        self.shutdown()
        try:
            self._client = Client(self._address, timeout=seconds, set_as_default=False)
        except (OSError, RuntimeError) as error:
            message = f"Cannot reach the Dask scheduler at {self._address}: {error}"
            raise UnreachableError(message) from None

    def slots(self) -> int:
        """How many calls can run at once: none while the scheduler is away, so that jobs wait."""
        connected = self._client is not None and self._client.status == "running"
        if time.monotonic() - self._counted_at > _RECOUNT_SECONDS:
            self._slots = self._count(connected)
            self._counted_at = time.monotonic()
        elif not connected:
            self._slots = 0
        return self._slots

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        ours: Future[Any] = Future()
        # Unless told, Dask answers a call with the result of an equal one.
        theirs = self._client.submit(fn, *args, pure=False, **kwargs)
        theirs.add_done_callback(partial(_pass_on, ours))
        return ours

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Disconnect, which always cancels the calls under way."""
        if self._client is not None:
            self._client.close()
        self._client = None

    def _count(self, connected: bool) -> int:
        try:
            if not connected:
                self.connect(_ANSWER_SECONDS)
            # Dask would wait for a frozen scheduler for ever, and a server's leases would lapse.
            threads = sum(self._client.nthreads(callback_timeout=_ANSWER_SECONDS).values())
        except (UnreachableError, OSError) as error:
            if not self._reported:
                self._log.error("Jobs wait until the scheduler answers. %s", error)
            self._reported = True
            return 0
        self._reported = False
        return int(threads)


def cluster(address: str) -> Cluster:
    """A cluster that is connected, for a `with` block."""
    connected = Cluster(address)
    connected.connect()
    return connected


def _check_address(address: str) -> None:
    if find_spec("distributed") is None:
        raise InputError("--scheduler needs Dask: install Blindtrial with its `cluster` extra.")
    from distributed.comm.addressing import get_address_host_port

    try:
        _, port = get_address_host_port(address)
    except (ValueError, NotImplementedError):
        port = 0
    if not 0 < port < 2**16:
        raise InputError(f"{address!r} is not a scheduler's address, such as tcp://10.0.0.5:8786.")


def _pass_on(ours: Future[Any], theirs: Any) -> None:
    result = failure = None
    try:
        if theirs.cancelled():  # its client may be closed, and could not even say so
            raise CancelledError
        result = theirs.result()
    except CancelledError:
        ours.cancel()
    except BaseException as error:  # which may be the SystemExit of another process
        failure = error
    if not ours.set_running_or_notify_cancel():  # without which `as_completed` would wait on
        return
    if failure is None:
        ours.set_result(result)
    else:
        ours.set_exception(failure)
