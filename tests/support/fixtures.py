"""Fixtures for every test; conftest.py loads them."""

from datetime import UTC, datetime, timedelta

import pytest


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server for many tests, each of which makes its own competition."""
    from tests.support.server import serving

    with serving(tmp_path_factory.mktemp("home")) as host:
        yield host


@pytest.fixture(autouse=True, scope="session")
def _checkpoints_and_runtimes_stay_out_of_home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BLINDTRIAL_CHECKPOINTS", str(tmp_path_factory.mktemp("checkpoints")))
        patch.setenv("BLINDTRIAL_CACHE", str(tmp_path_factory.mktemp("cache")))
        # Left to itself, Stable-Baselines3 leaves a temporary folder for each model it trains.
        patch.setenv("SB3_LOGDIR", str(tmp_path_factory.mktemp("sb3")))
        yield


class Clock:
    """The clock of servers in this process. It ticks on from wherever it is set."""

    def __init__(self):
        self._offset = timedelta()

    def now(self):
        return datetime.now(UTC) + self._offset

    def set(self, moment):
        self._offset = datetime.fromisoformat(moment) - datetime.now(UTC)

    def advance(self, **span):
        self._offset += timedelta(**span)


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr("blindtrial_server.clock.now", clock.now)
    return clock


@pytest.fixture
def idle_server(tmp_path, monkeypatch):
    """A server with no workers, whose jobs the test plays by hand."""
    from tests.support.server import serving

    monkeypatch.setattr("blindtrial_server.worker.leases.RETRY_SECONDS", 0)
    with serving(tmp_path / "home", workers=0) as host:
        yield host


@pytest.fixture
def hosting():
    from tests.support.hosting import real_sandbox

    real_sandbox()
