"""A real Dask scheduler in this process, made to fail at awkward moments."""

import asyncio
import threading
from concurrent.futures import as_completed

import pytest
from distributed import LocalCluster

from blindtrial_eval.batch import cluster as module
from blindtrial_eval.batch.cluster import Cluster

RELEASED = threading.Event()


def wait_for_release():
    RELEASED.wait()


@pytest.fixture
def dask(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "_ANSWER_SECONDS", 60)
    with LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        processes=False,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        local_directory=tmp_path,
    ) as cluster:
        yield cluster


def test_a_result_that_is_lost_on_its_way_back_is_an_error_and_not_a_wait_for_ever(dask):
    with Cluster(dask.scheduler_address) as cluster:
        assert cluster.slots() == 1
        assert cluster.submit(abs, -3).result(60) == 3
        dask.scheduler.handlers["gather"] = lambda comm, **asked: comm.abort()
        assert isinstance(cluster.submit(abs, -4).exception(60), OSError)


def test_a_scheduler_that_does_not_answer_has_no_slots_until_it_does(dask, monkeypatch):
    async def answer_late(**asked):
        while not thawed.is_set():
            await asyncio.sleep(0.01)
        return {"a worker": 7}

    thawed = threading.Event()
    monkeypatch.setattr(module, "_RECOUNT_SECONDS", 0)
    with Cluster(dask.scheduler_address) as cluster:
        assert cluster.slots() == 1
        with monkeypatch.context() as frozen:
            frozen.setattr(module, "_ANSWER_SECONDS", 0.2)
            frozen.setitem(dask.scheduler.handlers, "ncores", answer_late)
            assert cluster.slots() == 0
        thawed.set()
        assert cluster.slots() == 1


def test_whoever_waits_for_a_call_hears_that_it_was_cancelled(dask):
    with module.cluster(dask.scheduler_address) as executor:
        unfinished = executor.submit(wait_for_release)
    try:
        assert list(as_completed([unfinished], timeout=60)) == [unfinished]
        assert unfinished.cancelled()
    finally:
        RELEASED.set()
