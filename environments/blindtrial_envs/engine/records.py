"""The structured arrays that kernels work on: lanes, their thetas and their rules."""

from collections.abc import Sequence
from functools import cache
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from blindtrial_envs.distortions import DISTORTS, observation_parameters, warp_ranges
from blindtrial_envs.domain import Domain
from blindtrial_envs.engine.rules import Rules
from blindtrial_envs.parameters import Theta, in_probes
from blindtrial_envs.streams import STREAM

# What a lane does at its next step.
RESET, PLAY, REST = 0, 1, 2
# Why a lane failed: an index into FAILURES.
FAILURES = (None, "forfeited", "non_finite", "environment_error")
FORFEITED, NON_FINITE, ENVIRONMENT_ERROR = 1, 2, 3
SCORES = ("total", "per_episode", "final")
TOTAL, PER_EPISODE, FINAL = range(3)

TIMING = np.dtype([("decider", "i4"), ("elapsed", "f8")], align=True)
_HELD_OUT = ("warmup_episodes", "levels", "probe_offset")


class Arrays(NamedTuple):
    """The first arguments of every compiled loop."""

    lanes: NDArray[np.void]  # (lanes,) of `lane_dtype`
    thetas: NDArray[np.void]  # (lanes, places) of `theta_dtype`; see `theta_place`
    rules: NDArray[np.void]  # (1,) of `rules_dtype`
    scores: NDArray[np.float64]  # (lanes, trials), and then as many for a repeated probe
    curves: NDArray[np.float32]  # (lanes, curve points)
    probes: NDArray[np.float64]  # (lanes, probes)


@cache
def lane_dtype(domain: Domain) -> np.dtype[Any]:
    """Everything about a lane that changes as it is played. Snapshots store this layout."""
    size = domain.observation_layout.width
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
            ("action", "f8", (domain.action_layout.width,)),
            ("sensed", "f8", (size,)),  # the observation being made
            ("observation", "f4", (size,)),  # the last valid one
            ("stream", STREAM),
            ("total", "f8"),
            ("probe_total", "f8"),
            ("curve_point", "i8"),
            ("curve_total", "f8"),
            ("curve_episodes", "i8"),
            # `ticks` is the domain's clock at the latest step.
            *([("ticks", "i8"), ("timing", TIMING)] if domain.clock else ()),
        ],
        align=True,
    )


@cache
def theta_dtype(domain: Domain) -> np.dtype[Any]:
    kinds = {float: "f8", int: "i8", bool: "u1", str: "i8"}
    fields: list[Any] = []
    for name, p in domain.all_parameters.items():
        if not p.optional:
            shape = () if p.dimensions is None else (p.dimensions,)
            fields.append((name, kinds[type(p.default)], shape))
        if name == "observation_invert":  # the padding after these bytes has room for one more
            fields.append((DISTORTS, "?"))
    return np.dtype(fields, align=True)


@cache
def rules_dtype(domain: Domain) -> np.dtype[Any]:
    counts = "budget trials max_episode_steps score probe_episodes probe_every probes_per_trial"
    observed, acted = (domain.observation_layout.width,), (domain.action_layout.width,)
    return np.dtype(
        [
            *((name, "i8") for name in counts.split()),
            *((name, "i8") for name in _HELD_OUT),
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


def record_types(domain: Domain) -> str:
    """Differs between domains whose records differ, even if they share their kernels."""
    return f"{lane_dtype(domain)} {theta_dtype(domain)} {rules_dtype(domain)}"


def make_arrays(
    domain: Domain, rules: Rules, keys: Sequence[bytes], thetas: Sequence[Sequence[Theta]]
) -> Arrays:
    count = len(keys)
    if len(thetas) != count or any(len(trials) != rules.trials for trials in thetas):
        raise ValueError("each lane needs one theta for each trial")
    lanes = np.zeros(count, lane_dtype(domain))
    lanes["stream"]["key"] = np.frombuffer(b"".join(keys), "<u8").reshape(count, 2)
    return Arrays(
        lanes,
        pack_thetas(domain, by_place(thetas, rules)),
        _pack_rules(domain, rules),
        np.full((count, rules.trials * (1 + rules.repeats_probe)), np.nan),
        np.full((count, rules.curve_points), np.nan, np.float32),
        np.full((count, rules.trials * rules.probes_per_trial), np.nan),
    )


def by_place(thetas: Sequence[Sequence[Theta]], rules: Rules) -> Sequence[Sequence[Theta]]:
    if not rules.probe_thetas:
        return thetas
    return [[*trials, *map(in_probes, trials)] for trials in thetas]


def pack_thetas(domain: Domain, thetas: Sequence[Sequence[Theta]]) -> NDArray[np.void]:
    """Pack a theta for each lane and trial. A parameter left out keeps its default."""
    dtype, defaults = theta_dtype(domain), domain.defaults | {DISTORTS: False}
    in_order = itemgetter(*dtype.names or ())
    worded = [(name, own.words) for name, own in domain.all_parameters.items() if own.words]

    def record(theta: Theta) -> Any:
        values = {**defaults, **theta}
        for name, words in worded:
            values[name] = words.index(values[name])
        return in_order(values)

    packed = np.zeros((len(thetas), len(thetas[0])), dtype)
    packed[...] = [list(map(record, trials)) for trials in thetas]
    for parameter in observation_parameters(domain.observation_layout):
        column = packed[parameter.name]
        packed[DISTORTS] |= ((column != parameter.default) | np.signbit(column)).any(axis=-1)
    return packed


def _pack_rules(domain: Domain, rules: Rules) -> NDArray[np.void]:
    packed = np.zeros(1, rules_dtype(domain))
    for name in ("trials", "max_episode_steps", "probe_episodes", "probes_per_trial", *_HELD_OUT):
        packed[name] = getattr(rules, name)
    packed["score"] = SCORES.index(rules.score)
    packed["budget"] = rules.budget * rules.counts_per_unit
    packed["probe_every"] = (rules.probe_every or rules.budget) * rules.counts_per_unit
    packed["cuts_episodes"] = rules.unit != "episodes"
    packed["counts_time"] = rules.unit == "seconds"
    packed["ticks_per_second"] = domain.clock.ticks_per_second if domain.clock else 0
    packed["middle"], packed["half_width"] = warp_ranges(domain.observation_layout)
    actions = domain.action_layout
    packed["action_count"] = actions.labels
    packed["action_low"], packed["action_high"] = actions.low, actions.high
    return packed
