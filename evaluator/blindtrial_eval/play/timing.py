"""Gives `decider` and `elapsed` to those functions and methods of an agent that name them."""

import inspect
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from blindtrial_eval.protocol.task import Task

# The decider and elapsed time of the lane whose turn it is. The player keeps it up to date, and
# in a task that is not timed it stays empty.
Timing = dict[str, Any]

_PLAYING = ("start", "step", "end", "policy")


def blank_timing(task: Task) -> Timing:
    return {"decider": 0, "elapsed": 0.0} if task.ticks_per_second else {}


def with_timing(call: Callable[..., Any], timing: Timing) -> Callable[..., Any]:
    """Wrap `call` so that it gets `decider` and `elapsed` as keywords, if it has such parameters.

    >>> with_timing(lambda observation, decider: decider, {"decider": 2, "elapsed": 0.1})(None)
    2
    """
    if not timing:
        return call
    try:
        names = timing.keys() & inspect.signature(call).parameters
    except (TypeError, ValueError):  # a built-in function may have no signature
        return call
    if not names:
        return call
    return lambda *arguments: call(*arguments, **{name: timing[name] for name in names})


def agent_with_timing(agent: Any, timing: Timing) -> Any:
    """The agent of one lane, with `with_timing` around each of its methods."""
    methods = {name: getattr(agent, name) for name in _PLAYING if timing and hasattr(agent, name)}
    wrapped = {name: with_timing(method, timing) for name, method in methods.items()}
    if wrapped == methods:
        return agent
    if hasattr(agent, "begin_trial"):
        wrapped["begin_trial"] = agent.begin_trial
    return SimpleNamespace(**wrapped)
