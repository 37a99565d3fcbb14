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
    from blindtrial._client.client import Client
    from blindtrial._gym.make import make, make_sb3_vec, make_vec
    from blindtrial._local.compare import compare, compare_curves
    from blindtrial._local.evaluate import evaluate
    from blindtrial._local.power import power
    from blindtrial._local.tuning.search import tune
    from blindtrial._local.until_decided import evaluate_until_decided
    from blindtrial_envs.step import Step
    from blindtrial_eval.play.lane_env import BudgetSpent
    from blindtrial_eval.play.result import Result
    from blindtrial_eval.protocol.task import Task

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
    "evaluate_until_decided",
    "make",
    "make_sb3_vec",
    "make_vec",
    "power",
    "tune",
]

# Imported on first use, so that the command starts fast and remote play never loads Numba.
_MODULE_OF = {
    "Client": "blindtrial._client.client",
    "BudgetSpent": "blindtrial_eval.play.lane_env",
    "Result": "blindtrial_eval.play.result",
    "Step": "blindtrial_envs.step",
    "Task": "blindtrial_eval.protocol.task",
    "compare": "blindtrial._local.compare",
    "compare_curves": "blindtrial._local.compare",
    "evaluate": "blindtrial._local.evaluate",
    "evaluate_until_decided": "blindtrial._local.until_decided",
    "make": "blindtrial._gym.make",
    "make_sb3_vec": "blindtrial._gym.make",
    "make_vec": "blindtrial._gym.make",
    "power": "blindtrial._local.power",
    "tune": "blindtrial._local.tuning.search",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'blindtrial' has no attribute {name!r}")
    return getattr(import_module(_MODULE_OF[name]), name)


def __dir__() -> list[str]:
    return __all__
