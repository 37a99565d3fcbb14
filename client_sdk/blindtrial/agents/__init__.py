"""Reference agents. Wherever an agent is asked for, their names stand for them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from blindtrial.agents._adaptive import AdaptiveSarsa
    from blindtrial.agents._helicopter import HelicopterController
    from blindtrial.agents._informed import BaselineSarsa, CheaterSarsa, covering_range
    from blindtrial.agents._keepaway import KeepawayHandCoded, KeepawayHold
    from blindtrial.agents._keepaway_neat import KeepawayNeat
    from blindtrial.agents._keepaway_sarsa import KeepawaySarsa
    from blindtrial.agents._neat import Neat
    from blindtrial.agents._random import Random
    from blindtrial.agents._sarsa import Sarsa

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

# For each name, `module:Name`. They are imported on use, because most need Numba.
REFERENCE = {
    "random": "blindtrial.agents._random:Random",
    "sarsa": "blindtrial.agents._sarsa:Sarsa",
    "adaptive-sarsa": "blindtrial.agents._adaptive:AdaptiveSarsa",
    "baseline-sarsa": "blindtrial.agents._informed:BaselineSarsa",
    "cheater-sarsa": "blindtrial.agents._informed:CheaterSarsa",
    "neat": "blindtrial.agents._neat:Neat",
    "helicopter-controller": "blindtrial.agents._helicopter:HelicopterController",
    "keepaway-hold": "blindtrial.agents._keepaway:KeepawayHold",
    "keepaway-hand-coded": "blindtrial.agents._keepaway:KeepawayHandCoded",
    "keepaway-sarsa": "blindtrial.agents._keepaway_sarsa:KeepawaySarsa",
    "keepaway-neat": "blindtrial.agents._keepaway_neat:KeepawayNeat",
}
_HOMES = {name: module for module, name in (place.split(":") for place in REFERENCE.values())}
_HOMES["covering_range"] = "blindtrial.agents._informed"


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'blindtrial.agents' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
