"""The lanes of a competition file, without their budget or probes. One engine steps them all."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from blindtrial._gym.endless_lanes import (
    CannotRender,
    EndlessLanes,
    Lap,
    choose_task,
    covering_spaces,
)
from blindtrial._gym.restarting import RestartingGymLanes, RestartingLanes
from blindtrial._local.reading import read_competition
from blindtrial_envs.errors import InputError
from blindtrial_envs.gym.domain import GymDomain
from blindtrial_envs.parameters import Theta
from blindtrial_envs.spaces import Buffer
from blindtrial_eval.spec.draws import Draw, local_secret
from blindtrial_eval.spec.limits import check_size
from blindtrial_eval.spec.reading import Source

if TYPE_CHECKING:
    from blindtrial_envs.drawing.painting import Canvas

_NO_BUDGET = {
    "episodes": 10**9,
    "steps": None,
    "seconds": None,
    "trials_per_lane": None,
    "probes": None,
    "warmup_episodes": None,
    "score": "total",
}
_ALL = slice(None)


class LocalLanes(EndlessLanes):
    def __init__(
        self, source: Source, task: str | None, first: int | None, count: int, drawing: bool
    ) -> None:
        competition = read_competition(source)
        spec = competition.task(choose_task([own.name for own in competition.tasks], task))
        check_size(competition, count, scored=False)
        public = competition.public_task(spec)
        super().__init__(public, covering_spaces(spec), first, count)
        self._spec = spec.model_copy(update=_NO_BUDGET)
        self._draw = Draw(competition, local_secret(0), "local")
        self._engine: RestartingLanes | None = None
        self._canvases: dict[int, Canvas] = {}
        if drawing:
            from blindtrial_envs.drawing.video import frame_seconds

            try:
                self.frames_per_second = 1 / frame_seconds(spec.dynamics)
            except InputError as error:
                raise CannotRender(str(error)) from None

    def render(self, position: int) -> NDArray[np.uint8]:
        from blindtrial_envs.drawing.film import find_artist
        from blindtrial_envs.drawing.painting import Canvas

        engine = self._engine
        assert engine
        if isinstance(engine, RestartingGymLanes):
            return engine.render(position)
        artist, theta = find_artist(engine.domain.name), engine.arrays.thetas[position, 0]
        if position not in self._canvases:
            self._canvases[position] = Canvas(artist.scenery(theta))
        shapes = artist.draw(engine.arrays.lanes[position]["state"], theta)
        return np.array(self._canvases[position].picture(shapes))

    def close(self) -> None:
        engine, self._engine, self.started = self._engine, None, False
        if engine:
            engine.close()

    def _begin(self, laps: Sequence[Lap]) -> None:
        positions = [lap.position for lap in laps]
        keys, thetas = zip(*map(self._key_and_theta, laps), strict=True)
        self._engine = engine = self._engine or self._open(thetas[0])
        engine.forget([lap.position for lap in laps if lap.number == 0])
        self._keep(engine.restart(positions, keys, thetas), positions, positions)
        for position in positions:
            self._canvases.pop(position, None)

    def _play(self, actions: Buffer, leaving: Sequence[int]) -> None:
        assert self._engine
        self._keep(self._engine.step(actions, leaving), _ALL, _ALL)

    def _open(self, theta: Theta) -> RestartingLanes:
        domain, count = self._spec.dynamics, self.count
        rules = replace(self._spec.rules(scored=False), metrics=(), weights=())
        if isinstance(domain, GymDomain):
            drawing = self.frames_per_second is not None
            return RestartingGymLanes(domain, rules, count, theta, drawing=drawing)
        return RestartingLanes(domain, rules, [bytes(16)] * count, [[theta]] * count)

    def _key_and_theta(self, lap: Lap) -> tuple[bytes, Theta]:
        spec = self._spec
        if self.first is not None:
            lanes = [self.first + lap.position]
            [[theta]] = self._draw.thetas(spec, lanes)
            return replace(self._draw, seed=lap.noise).keys(spec, lanes)[0], theta
        # No stage's keys are made in this way, so these are nobody's lanes.
        digest = hashlib.sha512(f"make/{spec.name}/{lap.seed}/{lap.number}".encode()).digest()
        row = int.from_bytes(digest[48:]) % len(spec.table) if spec.table else None
        return digest[:16], spec.generalized.draw(digest[16:48], 1, row)[0]
