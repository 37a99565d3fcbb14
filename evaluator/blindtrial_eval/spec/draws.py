"""From a competition's secret to each lane's random streams and thetas.

Every key is an HMAC of what it is for, so the lanes of one stage say nothing about another's.
"""

import hashlib
import hmac
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from blindtrial_envs.engine.lanes import Lanes
from blindtrial_envs.gym.domain import GymDomain
from blindtrial_envs.gym.lanes import GymLanes
from blindtrial_envs.parameters import Theta
from blindtrial_eval.spec.competition import Competition
from blindtrial_eval.spec.stages import SCORED_STAGES, Stage
from blindtrial_eval.spec.task import TaskSpec

SECRET_BYTES = 32


def local_secret(seed: int) -> bytes:
    return hashlib.sha256(f"blindtrial local {seed}".encode()).digest()


@dataclass(frozen=True)
class Draw:
    """The lanes of one stage. `seed` picks among practice lanes; scored lanes ignore it.

    `local` is the stage of `evaluate`: it samples G freely, or takes a table's rows in order.
    `own_lanes` is 0 for the lanes that all entries share. Any other number picks fresh test lanes,
    for a team that may have seen those.
    """

    competition: Competition
    secret: bytes
    stage: Stage | Literal["local"]
    seed: int = 0
    own_lanes: int = 0

    @property
    def scored(self) -> bool:
        return self.stage in SCORED_STAGES

    @property
    def reuses_rows(self) -> bool:
        """Whether these are own lanes for which a table has too few spare rows."""
        tables = [task for task in self.competition.tasks if task.table and self.own_lanes]
        return any(len(self._spare_rows(task)) < self.competition.test.lanes for task in tables)

    def open(
        self, task: TaskSpec, lanes: Sequence[int], *, drawing: bool = False, cores: int = 1
    ) -> Lanes:
        """Make the engine for these lanes of a task.

        `drawing` lets a `gym:` lane be rendered. `cores` are for a compiled domain's steps.
        """
        keys = self.keys(task, lanes)
        domain, rules = task.dynamics, task.rules(scored=self.scored)
        if isinstance(domain, GymDomain):
            return GymLanes(domain, rules, keys, self.thetas(task, lanes), drawing=drawing)
        return Lanes(domain, rules, keys, self.thetas(task, lanes), cores=cores)

    def keys(self, task: TaskSpec, lanes: Sequence[int]) -> list[bytes]:
        """For each lane, the key of its random streams."""
        seed = self.own_lanes if self.scored else self.seed
        return [self._key("streams", self.stage, task.name, lane, seed)[:16] for lane in lanes]

    def thetas(self, task: TaskSpec, lanes: Sequence[int]) -> list[list[Theta]]:
        """For each lane, the theta of each of its trials."""
        seed = self.own_lanes if self.scored else self.seed
        if self.stage == "practice" and self.competition.methodology == "secret":
            # Practice replays the tuning set; a new theta would reveal more of G.
            seed, lanes = 0, [lane % self.competition.practice.thetas for lane in lanes]
        rows, generalized = self._rows(task) if task.table else None, task.generalized
        return [
            generalized.draw(
                self._key("theta", self.stage, task.name, lane, seed),
                task.trials_per_lane or 1,
                rows[lane % len(rows)] if rows else None,
            )
            for lane in lanes
        ]

    def _rows(self, task: TaskSpec) -> list[int]:
        if self.stage == "local":
            return list(range(len(task.table or ())))
        rows = self._shares(task)[self.stage]
        if not self.own_lanes:
            return rows
        # The test rows, in a new order, make up for any spare rows that are missing.
        rows.sort(key=lambda row: self._key("own row", row, self.own_lanes))
        return [*self._spare_rows(task), *rows][: len(rows)]

    def _shares(self, task: TaskSpec) -> dict[str, list[int]]:
        """Each stage's rows of a table. They do not overlap, even if two tasks use the table."""
        table = task.table or []
        # By content, so that adding or removing a row leaves nearly all others where they were.
        order = [self._key("row", json.dumps(row, sort_keys=True)) for row in table]
        rows = sorted(range(len(table)), key=order.__getitem__)
        test = len(rows) - self.competition.test.lanes
        validation = test - self.competition.validation.lanes
        return {
            "practice": rows[:validation],
            "validation": rows[validation:test],
            "test": rows[test:],
        }

    def _spare_rows(self, task: TaskSpec) -> list[int]:
        """The rows that these own lanes take, of those that are neither tuned on nor scored."""
        spare = self._shares(task)["practice"][self.competition.practice.thetas :][::-1]
        lanes = self.competition.test.lanes
        return spare[(self.own_lanes - 1) * lanes :][:lanes]

    def _key(self, *purpose: str | int) -> bytes:
        return hmac.digest(self.secret, json.dumps(purpose).encode(), "sha256")
