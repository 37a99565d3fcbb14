"""A copy of the agent that plays some lanes in another process, as the caller sees it."""

import pickle
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blindtrial_envs.actions import action_dtype
from blindtrial_envs.step import RESTING, batch_shape
from blindtrial_eval.play.agents import Agent
from blindtrial_eval.play.apart.history import Rows, step_fields
from blindtrial_eval.play.apart.inside import Opening, Report
from blindtrial_eval.play.apart.template import Template
from blindtrial_eval.protocol.task import Task

# A fork that has not answered for this long may be waiting for a thread that it does not have.
STUCK_SECONDS = 10.0
# A product of matrices is rounded differently for one lane than for many.
_TOLERANCE = 1e-4


class Copy:
    """Making one asks it to build its agent. Every question is followed by one `answer`."""

    def __init__(
        self,
        template: Template,
        task: Task,
        seeds: Sequence[int],
        lanes: Sequence[int],
        *,
        muted: bool,
        cpu_seconds: float | None = None,
    ) -> None:
        self.lanes = list(lanes)
        self.link = template.start()
        self._dtype = np.dtype(step_fields(task, len(lanes)))
        self._actions = action_dtype(task.action_space), batch_shape(task.action_space, len(lanes))
        own_task, own_seeds = task._for_lanes(lanes), [seeds[lane] for lane in lanes]
        folder = template.folder if muted else None
        self.link.send(
            pickle.dumps(Opening(own_task, own_seeds, template.entropy, folder, cpu_seconds))
        )

    def show(self, rows: Rows, columns: Sequence[int] | NDArray[Any]) -> None:
        """Ask for the actions at these steps. `columns` says where its lanes are in the rows."""
        own = np.empty(len(rows), self._dtype)
        for name in self._dtype.names or ():
            own[name] = rows[name].take(columns, 1)
        self.link.send(own.tobytes())

    def answer(self) -> tuple[NDArray[Any], Report | None]:
        """The actions, `(steps, lanes, ...)`. A process that died reports an `EOFError`."""
        dtype, shape = self._actions
        try:
            actions, report = self.link.receive()
            told = pickle.loads(report) if report else None
        except EOFError:
            actions, told = b"", Report(error=EOFError("its process died"))
        return np.frombuffer(actions, dtype).reshape(-1, *shape), told


def differing(one: NDArray[Any], other: NDArray[Any], flags: NDArray[Any]) -> NDArray[np.bool_]:
    """For each step and lane, whether two actions that count are not the same."""
    if one.dtype.kind == "f":
        unequal = ~np.isclose(one, other, rtol=_TOLERANCE, atol=_TOLERANCE)
    else:
        unequal = one != other
    return np.asarray(unequal.reshape(*flags.shape, -1).any(axis=2) & (flags & RESTING == 0))


def blames_the_fork(report: Report) -> bool:
    """Whether the copy failed as one does that lacks the caller's threads, connections or GPU."""
    return report.holds(OSError, RuntimeError, EOFError)


def stuck_message(agent: Agent) -> str:
    return (
        f"A copy of {agent.name} in another process does not answer, so its lanes cannot be kept "
        "apart. Start its threads and connections in __init__ or train, or put it in a file and "
        "name it as file.py:Name."
    )
