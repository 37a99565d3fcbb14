"""A Dask cluster behind the `concurrent.futures` interface."""

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from typing import Any

from blindtrial_envs.errors import InputError, UnreachableError


def check_scheduler(address: str) -> None:
    if find_spec("distributed") is None:
        raise InputError("--scheduler needs Dask: install Blindtrial with its `cluster` extra.")
    from distributed.comm.addressing import get_address_host_port

    try:
        _, port = get_address_host_port(address)
    except (ValueError, NotImplementedError):
        port = 0
    if not 0 < port < 2**16:
        raise InputError(f"{address!r} is not a scheduler's address, such as tcp://10.0.0.5:8786.")


def connect_to_cluster(address: str, seconds: float = 10) -> Any:
    check_scheduler(address)
    from distributed import Client

    try:
        return Client(address, timeout=seconds, set_as_default=False)
    except (OSError, RuntimeError) as error:
        raise UnreachableError(f"Cannot reach the Dask scheduler at {address}: {error}") from None


class ClusterExecutor(Executor):
    """In place of Dask's own, whose future never ends if fetching the result fails."""

    def __init__(self, client: Any) -> None:
        self._client = client

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        ours: Future[Any] = Future()
        # Unless told, Dask answers a call with the result of an equal one.
        theirs = self._client.submit(fn, *args, pure=False, **kwargs)
        theirs.add_done_callback(partial(_pass_on, ours))
        return ours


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


@contextmanager
def cluster(address: str) -> Iterator[Executor]:
    client = connect_to_cluster(address)
    try:
        yield ClusterExecutor(client)
    finally:
        client.close()
