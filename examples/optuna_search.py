"""Lets Optuna choose Sarsa's parameters, with `blindtrial.evaluate` as its objective.

    pip install optuna
    python examples/optuna_search.py examples/car.toml --trials 30
    blindtrial evaluate examples/car.toml sarsa --params best.json

It maximizes the mean over half of the first task's thetas, and scores the winner on the others.
"""

import argparse
import json
from pathlib import Path

import optuna

import blindtrial

parser = argparse.ArgumentParser()
parser.add_argument("file")
parser.add_argument("--trials", type=int, default=30)
parser.add_argument("--out", type=Path, default="best.json")
options = parser.parse_args()


def scores(params):
    # The seed stays the same, so every trial meets the same lanes.
    result = blindtrial.evaluate(options.file, "sarsa", params=params, seed=0, progress=False)
    return next(iter(result.scores.values()))


def objective(trial):
    params = {
        "alpha": trial.suggest_float("alpha", 0.02, 1.0, log=True),
        "epsilon": trial.suggest_float("epsilon", 0.0, 0.3),
    }
    # A failed lane makes the mean NaN, which Optuna counts as a failed trial.
    return scores(params)[::2].mean()


study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
study.optimize(objective, n_trials=options.trials)

options.out.write_text(json.dumps(study.best_params))
print(f"Wrote {study.best_params} to {options.out}")
print(f"Mean on the thetas that chose it: {study.best_value:.1f}")
print(f"Mean on the thetas held out: {scores(study.best_params)[1::2].mean():.1f}")
