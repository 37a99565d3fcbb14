"""A copy of the agent that plays some lanes in another process, as the caller sees it."""

import pickle
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blindtrial_envs.errors import AgentError
from blindtrial_envs.spaces import action_layout
from blindtrial_envs.step import RESTING
from blindtrial_eval.play.agents import Agent
from blindtrial_eval.play.apart.history import Rows, step_fields
from blindtrial_eval.play.apart.inside import Report, Setup
from blindtrial_eval.play.apart.template import Template
from blindtrial_eval.play.players import Player
from blindtrial_eval.protocol.task import Task

# A fork that has not answered for this long may be waiting for a thread that it does not have.
STUCK_SECONDS = 10.0
# A product of matrices is rounded differently for one lane than for many.
_TOLERANCE = 1e-4


class Copy:
    """Making one asks it to build its agent, and do any `job`. Each request has one `answer`."""

    def __init__(
        self,
        template: Template,
        task: Task,
        seeds: Sequence[int],
        lanes: Sequence[int],
        *,
        muted: bool = True,
        cpu_seconds: float | None = None,
        job: Callable[[Player], Any] | None = None,
    ) -> None:
        self.lanes = list(lanes)
        self.link = template.start()
        self._dtype = np.dtype(step_fields(task, len(lanes)))
        self._layout = action_layout(task.action_space)
        own_task, own_seeds = task._for_lanes(lanes), [seeds[lane] for lane in lanes]
        folder = template.folder if muted else None
        setup = Setup(own_task, own_seeds, template.entropy, folder, cpu_seconds, job)
        self.link.send(pickle.dumps(setup))

    def show(self, rows: Rows, columns: Sequence[int] | NDArray[Any]) -> None:
        """Ask for the actions at these steps. `columns` says where its lanes are in the rows."""
        own = np.empty(len(rows), self._dtype)
        for name in self._dtype.names or ():
            own[name] = rows[name][:, columns]  # `take` would first copy every column
        self.link.send(own.tobytes())

    def answer(self) -> tuple[bytes, Report | None]:
        """The actions, or the pickled result of the job. A process that died reports `EOFError`."""
        try:
            data, report = self.link.receive()
            return data, pickle.loads(report) if report else None
        except EOFError:
            return b"", Report(error=EOFError("its process died"))

    def actions(self, data: bytes) -> NDArray[Any]:
        """An answer as an array of shape `(steps, lanes, ...)`."""
        layout = self._layout
        return np.frombuffer(data, layout.dtype).reshape(-1, len(self.lanes), *layout.shape)


def differing(one: NDArray[Any], other: NDArray[Any], flags: NDArray[Any]) -> NDArray[np.bool_]:
    """For each step and lane, whether two actions that count are not the same."""
    if names := one.dtype.names:
        parts = [
            differing(one[name], other[name], flags) for name in names if one.dtype[name].itemsize
        ]
        return np.asarray(np.any(parts, axis=0))
    if one.dtype.kind == "f":
        unequal = ~np.isclose(one, other, rtol=_TOLERANCE, atol=_TOLERANCE)
    else:
        unequal = one != other
    return np.asarray(unequal.reshape(*flags.shape, -1).any(axis=2) & (flags & RESTING == 0))


def may_be_the_forks_fault(report: Report) -> bool:
    """Whether the copy failed as one does that lacks the caller's threads, connections or GPU."""
    return report.holds(OSError, RuntimeError, EOFError)


def stuck_error(agent: Agent) -> AgentError:
    return AgentError(
        f"A copy of {agent.name} in another process does not answer, so its lanes cannot be kept "
        "apart. Start its threads and connections in __init__ or train, or put it in a file and "
        "name it as file.py:Name."
    )
