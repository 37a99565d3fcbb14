"""Reference agents. Wherever an agent is asked for, their names stand for them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from blindtrial_eval import baselines as _baselines

if TYPE_CHECKING:
    from blindtrial_eval.baselines.adaptive_sarsa import AdaptiveSarsa
    from blindtrial_eval.baselines.fixed_policies import (
        HelicopterController,
        KeepawayHandCoded,
        KeepawayHold,
    )
    from blindtrial_eval.baselines.informed_sarsa import BaselineSarsa, CheaterSarsa, covering_range
    from blindtrial_eval.baselines.keepaway_neat import KeepawayNeat
    from blindtrial_eval.baselines.keepaway_sarsa import KeepawaySarsa
    from blindtrial_eval.baselines.neat import Neat
    from blindtrial_eval.baselines.random_agent import Random
    from blindtrial_eval.baselines.sarsa import Sarsa

__all__ = [
    "AdaptiveSarsa",
    "BaselineSarsa",
    "CheaterSarsa",
    "HelicopterController",
    "KeepawayHandCoded",
    "KeepawayHold",
    "KeepawayNeat",
    "KeepawaySarsa",
    "Neat",
    "Random",
    "Sarsa",
    "covering_range",
]

_HOMES = {
    name: module for module, name in (place.split(":") for place in _baselines.REFERENCE.values())
}
_HOMES["covering_range"] = "blindtrial_eval.baselines.informed_sarsa"


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'blindtrial.agents' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
