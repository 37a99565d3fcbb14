import pytest

from blindtrial_envs.domains.keepaway import physics, sight
from tests.support.keepaway import draw


@pytest.fixture
def chosen_draws(monkeypatch):
    """Only compiled code can draw, so kernels that run as Python are told what they drew."""
    for module in (physics, sight):
        monkeypatch.setattr(module, "uniform", draw)
