"""The structured arrays that kernels work on: lanes, their thetas and their rules."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete
from numpy.typing import NDArray

from blindtrial_envs.domain import Domain
from blindtrial_envs.engine.rules import Rules
from blindtrial_envs.engine.timekeeping import TIMED_FIELDS
from blindtrial_envs.step import width
from blindtrial_envs.streams import STREAM
from blindtrial_envs.thetas.distortions import warp_ranges
from blindtrial_envs.thetas.parameters import Theta

# What a lane does at its next step.
RESET, PLAY, REST = 0, 1, 2
# Why a lane failed: an index into FAILURES.
FAILURES = (None, "forfeited", "non_finite", "environment_error")
FORFEITED, NON_FINITE, ENVIRONMENT_ERROR = 1, 2, 3
SCORES = ("total", "per_episode", "final")
TOTAL, PER_EPISODE, FINAL = range(3)


@cache
def lane_dtype(domain: Domain) -> np.dtype[Any]:
    """Everything about a lane that changes as it is played. Snapshots store this layout."""
    size = width(domain.observation_space)
    return np.dtype(
        [
            ("phase", "u1"),
            ("failure", "u1"),
            ("flags", "u1"),
            ("trial", "i8"),
            ("episode", "i8"),  # training episodes ended in this trial
            ("step", "i8"),  # within the episode
            ("spent", "i8"),  # of this trial's budget
            ("cost", "i8"),  # of the episode so far, if the budget is of steps or of time
            ("probe", "i8"),  # which probe is under way; 0 in training
            ("probe_episode", "i8"),
            ("probes_played", "i8"),  # in this trial
            ("reward", "f8"),
            ("episode_return", "f8"),
            ("state", domain.state),
            ("action", "f8", (width(domain.action_space),)),
            ("sensed", "f8", (size,)),  # the observation being made
            ("observation", "f4", (size,)),  # the last valid one
            ("stream", STREAM),
            ("total", "f8"),
            ("probe_total", "f8"),
            ("curve_point", "i8"),
            ("curve_total", "f8"),
            ("curve_episodes", "i8"),
            *(TIMED_FIELDS if domain.clock else ()),
        ],
        align=True,
    )


@cache
def theta_dtype(domain: Domain) -> np.dtype[Any]:
    kinds = {float: "f8", int: "i8", bool: "u1", str: "i8"}
    return np.dtype(
        [
            (name, kinds[type(p.default)], () if p.dimensions is None else (p.dimensions,))
            for name, p in domain.all_parameters.items()
            if not p.optional
        ],
        align=True,
    )


@cache
def rules_dtype(domain: Domain) -> np.dtype[Any]:
    counts = "budget trials max_episode_steps score probe_episodes probe_every probes_per_trial"
    observed, acted = (width(domain.observation_space),), (width(domain.action_space),)
    return np.dtype(
        [
            *((name, "i8") for name in counts.split()),
            ("cuts_episodes", "?"),  # the budget can run out within an episode
            ("counts_time", "?"),
            ("ticks_per_second", "i8"),
            ("action_count", "i8"),
            ("action_low", "f8", acted),
            ("action_high", "f8", acted),
            ("middle", "f8", observed),
            ("half_width", "f8", observed),
        ],
        align=True,
    )


def layout_of(domain: Domain) -> str:
    """Differs between domains whose records differ, even if they share their kernels."""
    return f"{lane_dtype(domain)} {theta_dtype(domain)} {rules_dtype(domain)}"


def pack_thetas(domain: Domain, thetas: Sequence[Sequence[Theta]]) -> NDArray[np.void]:
    """Pack a theta for each lane and trial. A parameter left out keeps its default."""
    packed = np.zeros((len(thetas), len(thetas[0])), theta_dtype(domain))
    for name in packed.dtype.names or ():
        parameter, column = domain.all_parameters[name], packed[name]
        for lane, trials in enumerate(thetas):
            for trial, theta in enumerate(trials):
                value = theta.get(name, parameter.default)
                column[lane, trial] = parameter.words.index(value) if parameter.words else value
    return packed


def pack_rules(domain: Domain, rules: Rules) -> NDArray[np.void]:
    packed = np.zeros(1, rules_dtype(domain))
    for name in ("trials", "max_episode_steps", "probe_episodes", "probes_per_trial"):
        packed[name] = getattr(rules, name)
    packed["score"] = SCORES.index(rules.score)
    packed["budget"] = rules.budget * rules.counts_per_unit
    packed["probe_every"] = (rules.probe_every or rules.budget) * rules.counts_per_unit
    packed["cuts_episodes"] = rules.unit != "episodes"
    packed["counts_time"] = rules.unit == "seconds"
    packed["ticks_per_second"] = domain.clock.ticks_per_second if domain.clock else 0
    packed["middle"], packed["half_width"] = warp_ranges(domain.observation_space)
    if isinstance(domain.action_space, Discrete):
        packed["action_count"] = domain.action_space.n
    else:
        packed["action_low"] = domain.action_space.low.ravel()
        packed["action_high"] = domain.action_space.high.ravel()
    return packed
