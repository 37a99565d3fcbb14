"""Tunes the slides' three tile coders, and scores them on fresh lanes."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Literal

import blindtrial
from studies.common import Competition, Study, read

HERE = Path(__file__).parent
METHODS = {"Adaptive": "adaptive-sarsa", "Baseline": "baseline-sarsa", "Cheater": "cheater-sarsa"}
ENVIRONMENTS = {
    "Mountain car": ["car"],
    "Acrobot": ["acrobot"],
    "Puddle world": ["puddles"],
    "Union": ["car", "acrobot", "puddles"],
}
# Each round searches its own parameters, and keeps the last winner's others. One grid of all three
# would cost three times as much. No ε is below 0, and no tiling has fewer than 2 tiles.
ROUNDS: list[dict[str, list[float]]] = [
    {"alpha": [0.03, 0.1, 0.3, 1.0, 1.5], "epsilon": [0.0], "tiles": [2, 3, 6, 12, 24, 48, 96]},
    {"epsilon": [0.0, 0.01, 0.1]},
]
SMALL_ROUNDS: list[dict[str, list[float]]] = [{"alpha": [0.3], "epsilon": [0.0], "tiles": [3, 12]}]
TUNING_SEED, TEST_SEED = 1, 2

Selection = Literal["mean", "copeland"]


def competition(study: Study, file: str, environment: str = "Mountain car") -> Competition:
    whole = read(HERE / f"{file}.toml")
    tasks = [task for task in whole["tasks"] if task["name"] in ENVIRONMENTS[environment]]
    return whole | {"tasks": [study.shrink(task, quick=10, tiny=50) for task in tasks]}


def tuned(study: Study, file: str, environment: str, method: str, by: Selection) -> dict[str, Any]:
    """Both selections read one journal, so the candidates play once."""
    chosen, folder = competition(study, file, environment), study.out / "tuning"
    folder.mkdir(exist_ok=True)
    full = study.size == "full"
    best: dict[str, Any] = {}
    with ThreadPoolExecutor(1) as here:
        for grid in ROUNDS if full else SMALL_ROUNDS:
            best = blindtrial.tune(
                chosen,
                METHODS[method],
                {name: [value] for name, value in best.items()} | grid,
                by=by,
                lanes=study.lanes(chosen["validation"]["lanes"]),
                holdout=0,
                seed=TUNING_SEED,
                out=folder / f"{file}-{environment}-{method}.toml".lower().replace(" ", "-"),
                workers=study.workers if full else None,
                executor=None if full else here,
            )["params"]
    return best


def scored(study: Study, chosen: Competition, agent: Any, **params: Any) -> blindtrial.Result:
    lanes = study.lanes(chosen["test"]["lanes"])
    return study.evaluate(chosen, agent, params=params, lanes=lanes, seed=TEST_SEED)
