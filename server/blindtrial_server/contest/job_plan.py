"""How a job is cut into parts.

Part 0 is the rehearsal of a scored hosted run. Then come the lanes: one to a part, so that teams
take turns finely, or all of a task's for a baseline, which steps them at once. A hosted test run
ends with a part that merges its lanes' action logs.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from blindtrial_eval.batch.batches import batch_starts

if TYPE_CHECKING:  # the processes that play parts load no SQL
    from blindtrial_server.store.tables import RunRow

Kind = Literal["rehearsal", "lane", "merge", "baseline"]


@dataclass(frozen=True)
class Plan:
    tasks: list[str]
    lanes: int
    hosted: bool
    rehearses: bool
    merges: bool

    @classmethod
    def of(cls, run: "RunRow") -> "Plan":
        hosted = run.play == "hosted"
        return cls(
            tasks=[task.name for task in run.tasks],
            lanes=run.lanes,
            hosted=hosted,
            rehearses=hosted and run.stage != "practice",
            merges=hosted and run.stage == "test",
        )

    @property
    def parts_per_task(self) -> int:
        return self.lanes if self.hosted else 1

    @property
    def after_lanes(self) -> int:
        return 1 + len(self.tasks) * self.parts_per_task

    @property
    def end(self) -> int:
        return self.after_lanes + self.merges

    def ready(self, done: int) -> int:
        """The parts below this may be played, once `done` have finished."""
        if done == 0:
            return 1
        return self.after_lanes if done < self.after_lanes else self.end

    def parts_of(self, task: str) -> range:
        first = 1 + self.tasks.index(task) * self.parts_per_task
        return range(first, first + self.parts_per_task)

    def part(self, number: int) -> tuple[Kind, str, range]:
        """A part's kind, task and lanes."""
        if number in (0, self.after_lanes):
            return "merge" if number else "rehearsal", "", range(self.lanes)
        task, batch = divmod(number - 1, self.parts_per_task)
        starts = batch_starts(self.lanes, self.parts_per_task)
        lanes = range(self.lanes)[starts[batch] :][: starts.step]
        return "lane" if self.hosted else "baseline", self.tasks[task], lanes
