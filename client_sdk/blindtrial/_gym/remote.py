"""The lanes of a server's practice stage. Each lap is a practice run."""

import weakref
from contextlib import closing
from typing import Any

from blindtrial._client.api import Api, route
from blindtrial._client.stepper import RemoteStepper, version_for
from blindtrial._gym.endless_lanes import choose_task
from blindtrial_envs.errors import InputError
from blindtrial_envs.spaces import Buffer, Space, action_layout
from blindtrial_envs.step import Step, arrays_of
from blindtrial_eval.protocol.task import Task, task_from_json


class _Runs:
    """The practice runs that an environment has open. It connects when it first needs one."""

    def __init__(self, slug: str, url: str | None, token: str | None) -> None:
        self._slug = slug
        self._address = url, token
        self._api: Api | None = None
        self._open: dict[RemoteStepper, str] = {}

    def open(self, task: Task, lanes: int, seed: int) -> RemoteStepper:
        self._api = api = self._api or Api(*self._address)
        wanted = {"stage": "practice", "tasks": [task.name], "lanes": lanes, "seed": seed}
        run = api.post(route("competitions", self._slug, "runs"), wanted, repeatable=True)
        stepper = RemoteStepper(api, run["id"], task, version_for([task]))
        self._open[stepper] = run["id"]
        return stepper

    def abandon(self, stepper: RemoteStepper) -> None:
        stepper.close()
        if self._api and (run_id := self._open.pop(stepper, None)):
            self._api.drop_practice(run_id)

    def close(self) -> None:
        for stepper in list(self._open):
            self.abandon(stepper)
        if self._api:
            self._api.close()
            self._api = None


class _RemoteLap:
    """A run's lanes are numbered from 0, so it has all up to the last that is wanted."""

    def __init__(self, runs: _Runs, task: Task, lanes: list[int], seed: int) -> None:
        self._runs = runs
        self._lanes = lanes
        self._actions = action_layout(task.action_space).blank(max(lanes) + 1)
        self._unwanted = sorted(set(range(max(lanes))) - set(lanes))
        self._stepper = runs.open(task, len(self._actions), seed)

    def start(self) -> Step:
        return self._receive()

    def step(self, actions: Buffer) -> Step:
        self._actions[self._lanes] = actions
        self._stepper.send(self._actions, self._unwanted)
        self._unwanted = []
        return self._receive()

    def close(self) -> None:
        self._runs.abandon(self._stepper)

    def _receive(self) -> Step:
        arrays = arrays_of(self._stepper.receive())
        return Step(**{name: values[self._lanes] for name, values in arrays.items()})


class RemoteSource:
    def __init__(self, slug: str, task: str | None, url: str | None, token: str | None) -> None:
        with closing(Api(url, token)) as api:
            seen = api.get(route("competitions", slug))
        tasks = {own["name"]: own for own in seen["tasks"]}
        self.task = task_from_json(tasks[choose_task(list(tasks), task)])
        # Outside a tuning set, a practice run's seed would change the thetas along with the noise.
        self.fixed_noise = seen["methodology"] != "secret"
        self.observation_space = self.task.observation_space
        if not self.fixed_noise:
            self.observation_space = _covering_space(seen["file"], self.task)
        self._runs = _Runs(slug, url, token)
        # Scripts seldom close their environments, and a team may have only so many runs open.
        weakref.finalize(self, self._runs.close)

    def open(self, lanes: list[int], noise: int) -> _RemoteLap:
        return _RemoteLap(self._runs, self.task, lanes, 0 if self.fixed_noise else noise)

    def close(self) -> None:
        self._runs.close()


def _covering_space(file: dict[str, Any], task: Task) -> Space:
    """The published space is the undistorted domain's; an environment's must hold what it shows."""
    from blindtrial_eval.spec.reading import parse_competition

    alone = file | {"tasks": [own for own in file["tasks"] if own["name"] == task.name]}
    try:
        # A server must not choose what this machine imports.
        return parse_competition(alone, allowed_modules=()).tasks[0].generalized.observation_space()
    except InputError:  # the domain is not installed here
        return task.observation_space
