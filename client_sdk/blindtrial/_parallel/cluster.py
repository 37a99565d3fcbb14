"""A Dask cluster behind the `concurrent.futures` interface."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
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


def cluster_executor(client: Any) -> Executor:
    # Dask would otherwise answer a call with the result of an equal one.
    executor: Executor = client.get_executor(pure=False)
    return executor


@contextmanager
def cluster(address: str) -> Iterator[Executor]:
    client = connect_to_cluster(address)
    try:
        yield cluster_executor(client)
    finally:
        client.close()
