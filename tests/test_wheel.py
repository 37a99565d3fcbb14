"""The wheel is complete: away from the checkout, it plays the demo."""

import json
import os
import subprocess
import sys
import zipfile

import pytest
from scipy.stats import binomtest

from tests.support.shared import ROOT

PACKAGES = [
    "blindtrial",
    "blindtrial_envs",
    "blindtrial_eval",
    "blindtrial_migrations",
    "blindtrial_server",
]
DEMO = f"""
import importlib, sys
from importlib.metadata import distribution

for name in {PACKAGES}:
    assert importlib.import_module(name).__file__.startswith(sys.argv[1]), name
commands = distribution("blindtrial").entry_points
assert commands.names == {{"blindtrial", "blindtrial-server"}}
sys.argv[1:] = ["demo", "--exit", "--json"]
commands["blindtrial-server"].load()()
"""


def test_the_demo_runs_from_the_wheel(tmp_path):
    build = [
        sys.executable,
        "-m",
        "hatchling",
        "build",
        "--target",
        "wheel",
        "--directory",
        tmp_path,
    ]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    site = tmp_path / "site"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    assert sorted(path.name for path in site.iterdir() if path.suffix != ".dist-info") == PACKAGES

    done = subprocess.run(
        [sys.executable, "-c", DEMO, site],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(site)},
        capture_output=True,
        text=True,
        timeout=400,
    )
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("100%") >= 3, "each team has a progress bar"
    board = json.loads(done.stdout)
    teams = len(board["entries"])
    assert {entry["name"] for entry in board["entries"]} >= {"random", "rule", "sarsa"}
    assert sum(entry["copeland"] for entry in board["entries"]) == teams * (teams - 1) / 2
    for pair in board["pairs"]:
        expected = binomtest(pair["wins"], pair["wins"] + pair["losses"]).pvalue
        assert pair["p"] == pytest.approx(expected)
