"""Plays the agents of `agents.toml`, and keeps their probes as learning curves."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from studies.common import Study, announced, read

HERE = Path(__file__).parent
SEED = 2009


@dataclass(frozen=True)
class Curves:
    """`y` is the mean return of each probe, (lanes, probes). `x` is in episodes or in hours."""

    x: NDArray[Any]
    y: NDArray[Any]


class Player:
    def __init__(self, study: Study) -> None:
        self._study = study
        self._agents = read(HERE / "agents.toml")
        files = [read(HERE / "car.toml"), read(HERE / "keepaway.toml")]
        self._tasks = {task["name"]: (file, task) for file in files for task in file["tasks"]}
        self._played: dict[tuple[str, str], Curves] = {}

    def levels(self, parameter: str) -> dict[float, str]:
        """The tasks that set a parameter, by its value."""
        thetas = {name: task.get("theta", {}) for name, (_, task) in self._tasks.items()}
        return {theta[parameter]: name for name, theta in thetas.items() if parameter in theta}

    def has_played(self, task: str) -> bool:
        return (task, "sarsa") in self._played and (task, "neat") in self._played

    def rivals(self, task: str) -> dict[str, Curves]:
        return {"Sarsa": self.curves(task, "sarsa"), "NEAT": self.curves(task, "neat")}

    def curves(self, task: str, name: str) -> Curves:
        if (task, name) not in self._played:
            with announced(f"{name} on {task}"):
                self._played[task, name] = self._play(task, self._agents[task][name])
        return self._played[task, name]

    def _play(self, name: str, entry: dict[str, Any]) -> Curves:
        file, task = self._tasks[name]
        task = self._study.shrink(task | entry.get("task", {}), quick=200, tiny=2000)
        result = self._study.evaluate(
            file | {"tasks": [task]},
            entry["agent"],
            params=entry.get("params"),
            lanes=self._study.lanes(file["validation"]["lanes"]),
            seed=SEED,
        )
        x, y = result.probes[name]
        return Curves(x / 3600 if "seconds" in task else x, y)
