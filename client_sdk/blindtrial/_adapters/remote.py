"""The lanes of a server's practice stage. Each lap is a practice run."""

import weakref
from contextlib import closing, suppress
from typing import Any

from numpy.typing import NDArray

from blindtrial._adapters.choosing import choose_task
from blindtrial._api import Api, DroppedError, route
from blindtrial._remote import RemoteStepper
from blindtrial_envs.actions import blank_actions
from blindtrial_envs.errors import BlindtrialError, InputError
from blindtrial_envs.step import Space, Step
from blindtrial_eval.play.task import Task, task_from_json

_PATIENCE_SECONDS = 600.0


class _RemoteLap:
    """A run's lanes are numbered from 0, so it has all up to the last that is wanted."""

    def __init__(self, api: Api, run_id: str, task: Task, lanes: list[int]) -> None:
        self._lanes = lanes
        self._space = task.action_space
        self._unwanted = sorted(set(range(max(lanes))) - set(lanes))
        self._stepper = RemoteStepper(api, run_id, task)
        # Scripts seldom close their environments, and a team may have only so many runs open.
        self._abandon = weakref.finalize(self, _abandon, api, run_id, self._stepper)

    def start(self) -> Step:
        step, own = self._stepper.receive(), self._lanes
        return Step(step.observations[own], step.rewards[own], step.flags[own])

    def step(self, actions: NDArray[Any]) -> Step:
        every = blank_actions(self._space, max(self._lanes) + 1)
        every[self._lanes] = actions
        self._stepper.send(every, self._unwanted)
        self._unwanted = []
        return self.start()

    def close(self) -> None:
        self._abandon()


def _abandon(api: Api, run_id: str, stepper: RemoteStepper) -> None:
    stepper.close()
    with suppress(BlindtrialError, DroppedError):
        api.send("POST", route("runs", run_id, "abandon"), timeout=2)


class RemoteSupply:
    def __init__(self, slug: str, task: str | None, url: str | None, token: str | None) -> None:
        self._slug = slug
        self._address = url, token
        self._api: Api | None = None
        with closing(Api(url, token, _PATIENCE_SECONDS)) as api:
            seen = api.get(route("competitions", slug))
        tasks = {own["name"]: own for own in seen["tasks"]}
        self.task = task_from_json(tasks[choose_task(list(tasks), task)])
        # Outside a tuning set, a practice run's seed would change the thetas along with the noise.
        self.fixed_noise = seen["methodology"] != "secret"
        self.observation_space = self.task.observation_space
        if not self.fixed_noise:
            self.observation_space = _covering_space(seen["file"], self.task)

    def open(self, lanes: list[int], noise: int) -> _RemoteLap:
        if self._api is None:
            self._api = Api(*self._address, _PATIENCE_SECONDS)
        wanted = {
            "stage": "practice",
            "tasks": [self.task.name],
            "lanes": max(lanes) + 1,
            "seed": 0 if self.fixed_noise else noise,
        }
        run = self._api.post(route("competitions", self._slug, "runs"), wanted, repeatable=True)
        return _RemoteLap(self._api, run["id"], self.task, lanes)

    def close(self) -> None:
        if self._api:
            self._api.close()
            self._api = None


def _covering_space(file: dict[str, Any], task: Task) -> Space:
    """The published space is the undistorted domain's; an environment's must hold what it shows."""
    from blindtrial_eval.spec.reading import parse_competition

    alone = file | {"tasks": [own for own in file["tasks"] if own["name"] == task.name]}
    try:
        # A server must not choose what this machine imports.
        return parse_competition(alone, allowed_modules=()).tasks[0].generalized.observation_space()
    except InputError:  # the domain is not installed here
        return task.observation_space
