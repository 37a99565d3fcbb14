"""Blindtrial for competitors, organizers and researchers. `__all__` is the whole public API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from blindtrial_envs.errors import (
    AgentError,
    BlindtrialError,
    InputError,
    RefusedError,
    UnreachableError,
)

if TYPE_CHECKING:
    from blindtrial._adapters.making import make, make_vec
    from blindtrial._client import Client
    from blindtrial._compare import compare, compare_curves
    from blindtrial._evaluate import evaluate
    from blindtrial._tuning.search import tune
    from blindtrial_envs.step import Step
    from blindtrial_eval.play.lane_env import BudgetSpent
    from blindtrial_eval.play.result import Result
    from blindtrial_eval.play.task import Task

__all__ = [
    "AgentError",
    "BlindtrialError",
    "BudgetSpent",
    "Client",
    "InputError",
    "RefusedError",
    "Result",
    "Step",
    "Task",
    "UnreachableError",
    "compare",
    "compare_curves",
    "evaluate",
    "make",
    "make_vec",
    "tune",
]

# Imported on first use, so that the command starts fast and remote play never loads Numba.
_HOMES = {
    "Client": "blindtrial._client",
    "BudgetSpent": "blindtrial_eval.play.lane_env",
    "Result": "blindtrial_eval.play.result",
    "Step": "blindtrial_envs.step",
    "Task": "blindtrial_eval.play.task",
    "compare": "blindtrial._compare",
    "compare_curves": "blindtrial._compare",
    "evaluate": "blindtrial._evaluate",
    "make": "blindtrial._adapters.making",
    "make_vec": "blindtrial._adapters.making",
    "tune": "blindtrial._tuning.search",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'blindtrial' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
