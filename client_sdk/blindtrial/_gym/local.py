"""The lanes of a competition file, without their budget or probes."""

from collections.abc import Sequence
from dataclasses import replace

from blindtrial._gym.endless_lanes import choose_task
from blindtrial_envs.engine.lanes import Lanes
from blindtrial_envs.parameters import Theta
from blindtrial_eval.spec.draws import Draw, local_secret
from blindtrial_eval.spec.limits import check_size
from blindtrial_eval.spec.reading import Source, read_competition
from blindtrial_eval.spec.task import TaskSpec

_NO_BUDGET = {
    "episodes": 10**9,
    "steps": None,
    "seconds": None,
    "trials_per_lane": None,
    "probes": None,
    "score": "total",
}


class _SameThetas(Draw):
    """Its seed changes the starts and the noise, but not the thetas."""

    def thetas(self, task: TaskSpec, lanes: Sequence[int]) -> list[list[Theta]]:
        return Draw.thetas(replace(self, seed=0), task, lanes)


class LocalSource:
    fixed_noise = False

    def __init__(self, source: Source, task: str | None, lanes: int) -> None:
        self._competition = competition = read_competition(source)
        spec = competition.task(choose_task([own.name for own in competition.tasks], task))
        check_size(competition, lanes, scored=False)
        self.task = competition.public_task(spec)
        self.observation_space = spec.generalized.observation_space()
        self._endless = spec.model_copy(update=_NO_BUDGET)

    def open(self, lanes: list[int], noise: int) -> Lanes:
        draw = _SameThetas(self._competition, local_secret(0), "local", noise)
        return draw.open(self._endless, lanes)

    def close(self) -> None:
        pass
