"""What one step returns for every lane of a task.

Across an episode's end, for one lane with a budget of two episodes:

    step  action   reward  flags
    0     -        0       first, new_trial
    1     played   -1
    2     played   -1      terminated
    3     ignored  0       first
    4     played   -1      truncated, done
    5     ignored  0       done
"""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

FIRST, TERMINATED, TRUNCATED, NEW_TRIAL, FROZEN, DONE = 1, 2, 4, 8, 16, 32
FLAGS = {
    "first": FIRST,
    "terminated": TERMINATED,
    "truncated": TRUNCATED,
    "new_trial": NEW_TRIAL,
    "frozen": FROZEN,
    "done": DONE,
}
# A lane with any of these flags ignores its next action.
RESTING = TERMINATED | TRUNCATED | DONE
# The arguments of `Step`, in order.
ARRAYS = ("observations", "rewards", "flags", "decider", "elapsed", "info")


def timing_of(step: "Step") -> dict[str, NDArray[Any]]:
    """A timed step's `decider` and `elapsed`, by name; empty for any other."""
    if step.decider is None or step.elapsed is None:
        return {}
    return {"decider": step.decider, "elapsed": step.elapsed}


def arrays_of(step: "Step") -> dict[str, NDArray[Any]]:
    """The arrays that a step of buffers has, by the names of `Step`'s arguments."""
    return {name: array for name in ARRAYS if (array := getattr(step, name)) is not None}


def _flag(bit: int, doc: str) -> cached_property[NDArray[np.bool_]]:
    def read(step: "Step") -> NDArray[np.bool_]:
        return (step.flags & bit).astype(np.bool_)

    read.__doc__ = doc
    return cached_property(read)


class Step:
    """One item for each lane. The arrays are the agent's to keep or change.

    `observations` and `info` are stacked as in Gymnasium's vector API: a Box gives an array
    `(lanes, *shape)`, a Dict a dict of those, and `info["_KEY"]` says which lanes have `KEY`.
    On their way to the agent both are buffers, and `info` is None if the task shows none.
    `rewards` is float64 `(lanes,)`. `flags` holds, as bits, what the boolean arrays below say.

    In a timed task, such as keepaway, `decider` is int32 `(lanes,)`: who is to act. `elapsed` is
    float64 `(lanes,)`: the simulated seconds since the step before, or since the episode began.
    In any other task both are None.

    `time_left` is float64 `(lanes,)`: the CPU seconds that this action may take. It is None unless
    the competition limits them.
    """

    time_left: NDArray[np.float64] | None = None

    def __init__(
        self,
        observations: Any,
        rewards: NDArray[np.float64],
        flags: NDArray[np.uint8],
        decider: NDArray[np.int32] | None = None,
        elapsed: NDArray[np.float64] | None = None,
        info: Any = None,
    ) -> None:
        self.observations = observations
        self.rewards = rewards
        self.flags = flags
        self.decider = decider
        self.elapsed = elapsed
        self.info = info

    first = _flag(FIRST, "The observation is the first of an episode.")
    terminated = _flag(TERMINATED, "The episode reached a terminal state.")
    truncated = _flag(TRUNCATED, "The episode was cut short by a limit.")
    new_trial = _flag(NEW_TRIAL, "The observation is the first of a trial.")
    frozen = _flag(FROZEN, "The episode is a probe: do not learn or explore. It shows no rewards.")
    done = _flag(DONE, "The lane has finished.")
