"""The lanes of a server's practice stage. Laps that begin together share a practice run."""

import math
import random
import weakref
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from typing import Any

from blindtrial._client.api import Api, route
from blindtrial._client.stepper import RemoteStepper, version_for
from blindtrial._gym.endless_lanes import EndlessLanes, Lap, choose_task, covering_spaces
from blindtrial_envs.errors import InputError
from blindtrial_envs.spaces import Buffer, Space, action_layout, observation_layout
from blindtrial_eval.protocol.task import Task, task_from_json

# Half of what a server lets a team's open practice runs have in all.
_MOST_LANES = 4096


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


class _Run:
    """`slots` maps the position of each lane that plays in this run to the run's own lane.

    A run's lanes are numbered from 0, so it has all up to the last that is wanted.
    """

    def __init__(self, runs: _Runs, task: Task, slots: dict[int, int], seed: int) -> None:
        self.slots = slots
        self._actions = action_layout(task.action_space).blank(max(slots.values()) + 1)
        self._playing = set(range(len(self._actions)))
        self.stepper = runs.open(task, len(self._actions), seed)

    def send(self, actions: Buffer) -> None:
        wanted = list(self.slots.values())
        self._actions[wanted] = actions[list(self.slots)]
        unwanted, self._playing = sorted(self._playing.difference(wanted)), set(wanted)
        self.stepper.send(self._actions, unwanted)


class RemoteLanes(EndlessLanes):
    def __init__(
        self,
        slug: str,
        task: str | None,
        first: int | None,
        count: int,
        url: str | None,
        token: str | None,
    ) -> None:
        with closing(Api(url, token)) as api:
            seen = api.get(route("competitions", slug))
        tasks = {own["name"]: own for own in seen["tasks"]}
        public = task_from_json(tasks[choose_task(list(tasks), task)])
        [written] = [own for own in seen["file"]["tasks"] if own["name"] == public.name]
        secret = seen["methodology"] == "secret"
        spaces = public.observation_space, public.action_space
        if secret:
            spaces = _covering_spaces(seen["file"] | {"tasks": [written]}, public)
        super().__init__(public, spaces, first, count)
        # Outside a tuning set, a practice run's seed changes the thetas along with the noise.
        self.fixed_noise = first is not None and not secret
        self._rows = len(written.get("table", ()))
        if self._rows and not secret:
            self._rows -= sum(seen["stages"][stage]["lanes"] for stage in ("validation", "test"))
        self._rows = min(self._rows, max(1, _MOST_LANES // count))
        self._open: list[_Run] = []
        self._runs = _Runs(slug, url, token)
        # Scripts seldom close their environments, and a team may have only so many runs open.
        weakref.finalize(self, self._runs.close)

    def close(self) -> None:
        self._open, self.started = [], False
        self._runs.close()

    def _begin(self, laps: Sequence[Lap]) -> None:
        self._leave([lap.position for lap in laps])
        for seed, slots in self._share_out(laps).items():
            run = _Run(self._runs, self.task, slots, 0 if self.fixed_noise else seed)
            self._open.append(run)
            self._receive(run)

    def _share_out(self, laps: Sequence[Lap]) -> dict[int, dict[int, int]]:
        """For each run that these laps need, its seed and its `slots`."""
        runs: dict[int, dict[int, int]] = {}
        if self.first is not None:
            for lap in laps:
                runs.setdefault(lap.noise, {})[lap.position] = self.first + lap.position
            return runs
        chance = random.Random(repr([(lap.seed, lap.number) for lap in laps]))
        # A run's lanes go through a table's rows in turn. Without one, each has its own theta.
        rows, taken, slots = self._rows or 1, Counter[int](), {}
        for lap in laps:
            row = chance.randrange(rows)
            slots[lap.position] = row + rows * taken[row]
            taken[row] += 1
        return {chance.getrandbits(63): slots}

    def _play(self, actions: Buffer, leaving: Sequence[int]) -> None:
        self._leave(leaving)
        for run in self._open:  # all are sent first, so that their round trips overlap
            run.send(actions)
        for run in self._open:
            self._receive(run)

    def _receive(self, run: _Run) -> None:
        self._keep(run.stepper.receive(), list(run.slots), list(run.slots.values()))

    def _leave(self, positions: Sequence[int]) -> None:
        for run in list(self._open) if positions else ():
            for position in positions:
                run.slots.pop(position, None)
            if not run.slots:
                self._open.remove(run)
                self._runs.abandon(run.stepper)


def _covering_spaces(file: dict[str, Any], task: Task) -> tuple[Space, Space]:
    """The published space is the undistorted domain's; an environment's must hold what it shows."""
    from blindtrial_envs.gym.host import InProcessHost
    from blindtrial_eval.spec.reading import parse_competition

    try:
        # A server must not choose what this machine imports.
        return covering_spaces(parse_competition(file, InProcessHost(())).tasks[0])
    except InputError:  # the domain is not installed here, so nothing is known of its bounds
        layout = observation_layout(task.observation_space)
        unbounded = layout.with_bounds([-math.inf] * layout.reals, [math.inf] * layout.reals)
        return unbounded, task.action_space
