import subprocess
import sys

import pytest

from tests.support.shared import ROOT


@pytest.mark.pinned
def test_a_model_from_a_kit_scores_the_same_by_every_route(hosting):
    script = ROOT / "examples/pendulum_from_a_kit.py"
    done = subprocess.run(
        [sys.executable, script, "--steps", "64", "--lanes", "2"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    *routes, random = (line.partition(":")[2] for line in done.stdout.splitlines()[-5:-1])
    assert routes == [routes[0]] * 3 and "nan" not in routes[0] and routes[0] != random
    assert "Saved " in done.stdout
