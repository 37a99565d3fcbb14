"""Gives `info`, `decider`, `elapsed` and `time_left` to an agent's functions that name them."""

import inspect
from collections.abc import Callable
from functools import lru_cache
from types import MethodType, SimpleNamespace
from typing import Any

from blindtrial_eval.protocol.task import Task

# The keywords of the lane whose turn it is, which the player keeps up to date. Only a timed task
# has `decider` and `elapsed`, only one that shows some has `info`, and only one that limits
# actions has `time_left`.
Keywords = dict[str, Any]

# How many arguments each method of a lane's agent is given by position.
_PLAYING = {"start": 1, "step": 2, "end": 3, "policy": 1}


def blank_timing(task: Task) -> Keywords:
    return {"decider": 0, "elapsed": 0.0} if task.ticks_per_second else {}


def full_time(task: Task) -> float | None:
    """The CPU seconds that an episode's first action may take, if there is a limit.

    Outside the sandbox nothing is measured, so every action is told this.
    """
    return (task.step_ms or 0) / 1000 + (task.bank_seconds or 0) or None


def first_keywords(task: Task) -> Keywords:
    return blank_timing(task) | ({"time_left": left} if (left := full_time(task)) else {})


def with_keywords(
    call: Callable[..., Any], keywords: Keywords, given: int = 1
) -> Callable[..., Any]:
    """Wrap `call` so that it gets the keywords that it declares after its `given` arguments.

    >>> with_keywords(lambda seen, decider, info: (decider, info), {"decider": 2})(None)
    (2, {})
    """
    if isinstance(call, MethodType) and inspect.isfunction(call.__func__):
        declared = _declared_by_method(call.__func__, given + 1)
    else:
        declared = _declared(call, given)
    if not (names := declared & {"info", *keywords}):
        return call
    return lambda *arguments: call(*arguments, **{name: keywords.get(name, {}) for name in names})


def _declared(call: Callable[..., Any], given: int) -> set[str]:
    try:
        parameters = list(inspect.signature(call).parameters.values())
    except (TypeError, ValueError):  # a built-in function may have no signature
        return set()
    names = {
        own.name
        for place, own in enumerate(parameters)
        if own.kind is own.KEYWORD_ONLY
        or (own.kind is own.POSITIONAL_OR_KEYWORD and place >= given)
    }
    # An agent's own parameter may be called `info`, and have been given a value.
    return names.difference(getattr(call, "keywords", ())) if hasattr(call, "func") else names


# Thousands of lanes may have an agent of the same class.
_declared_by_method = lru_cache(64)(_declared)


def agent_with_keywords(agent: Any, keywords: Keywords) -> Any:
    """The agent of one lane, with `with_keywords` around each of its methods."""
    methods = {name: getattr(agent, name) for name in _PLAYING if hasattr(agent, name)}
    wrapped = {name: with_keywords(own, keywords, _PLAYING[name]) for name, own in methods.items()}
    if wrapped == methods:
        return agent
    if hasattr(agent, "begin_trial"):
        wrapped["begin_trial"] = agent.begin_trial
    return SimpleNamespace(**wrapped)
