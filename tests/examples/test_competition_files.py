import pytest

from blindtrial_eval.spec.reading import read_structure
from tests.support.server import serving
from tests.support.shared import ROOT


@pytest.fixture(scope="module")
def default_server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("home"), workers=0) as host:
        yield host


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.toml")), ids=lambda path: path.stem)
def test_a_server_with_the_default_limits_takes_every_example(default_server, path):
    default_server.create(read_structure(path))
