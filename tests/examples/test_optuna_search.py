import re

import pytest

import blindtrial
from blindtrial._cli.compete.agent_options import read_params_file
from tests.support.cars import car, save
from tests.support.commands import command
from tests.support.shared import ROOT


def test_optuna_writes_parameters_that_score_what_it_reports(tmp_path):
    file = save(car(episodes=20), tmp_path / "car.toml")
    script = ROOT / "examples/optuna_search.py"
    printed = command("python", script, file, "--trials", 4, cwd=tmp_path).stdout
    params = read_params_file(tmp_path / "best.json")
    search = {name: [value] for name, value in params.items()}
    tuned = blindtrial.tune(file, "sarsa", search, workers=1)["tasks"]["car"]
    reported = [float(mean) for mean in re.findall(r": (-[\d.]+)$", printed, re.MULTILINE)]
    assert reported == pytest.approx([tuned["mean"], tuned["held_out_mean"]], abs=0.051)
