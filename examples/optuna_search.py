"""Lets Optuna choose Sarsa's parameters. Its objective is a `blindtrial.tune` of one candidate.

    pip install optuna
    python examples/optuna_search.py examples/car.toml --trials 30
    blindtrial evaluate examples/car.toml sarsa --params best.json --held-out best.json

It maximizes the first task's mean on the tuning lanes, which `evaluate` never meets.
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import optuna

import blindtrial

parser = argparse.ArgumentParser()
parser.add_argument("file")
parser.add_argument("--trials", type=int, default=30)
parser.add_argument("--out", type=Path, default="best.json")
options = parser.parse_args()


def means(params, out=None):
    # The seed stays the same, so every trial meets the same lanes.
    search = {name: [value] for name, value in params.items()}
    with ThreadPoolExecutor(1) as here:
        tuning = blindtrial.tune(
            options.file, "sarsa", search, out=out, executor=here, progress=False
        )
    return next(iter(tuning["tasks"].values()))


def objective(trial):
    params = {
        "alpha": trial.suggest_float("alpha", 0.02, 1.0, log=True),
        "epsilon": trial.suggest_float("epsilon", 0.0, 0.3),
    }
    # A failed lane leaves no mean, which Optuna counts as a failed trial.
    return means(params)["mean"]


study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
study.optimize(objective, n_trials=options.trials)

best = means(study.best_params, options.out)
print(f"Wrote {study.best_params} to {options.out}")
print(f"Mean on the thetas that chose it: {study.best_value:.1f}")
print(f"Mean on the thetas held out: {best['held_out_mean']:.1f}")
