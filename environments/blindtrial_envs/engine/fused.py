"""Plays a compiled agent inside the engine's loop, one lane after another.

The agent's kernel gets what a remote agent would: a float32 observation, a reward and flags. Its
action passes through float32 too, so the scores are those of stepping it.
"""

import operator
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic

from blindtrial_envs.compiling import Record, compile_loop, inlined
from blindtrial_envs.domain import Domain
from blindtrial_envs.engine.lanes import Lanes
from blindtrial_envs.engine.meter import measure
from blindtrial_envs.engine.records import REST, record_types
from blindtrial_envs.engine.scoring import close_episode, theta_place
from blindtrial_envs.engine.stepping import advance, kernels_of
from blindtrial_envs.step import NEW_TRIAL

# Python gets control back this often, to show progress and to notice Ctrl-C.
_SLICE_STEPS = 20_000
# Why the compiled loop returned.
_FINISHED, _SLICE_OVER, _TRIAL_BEGINS, _AGENT_WAITS = range(4)


class Fusable(NamedTuple):
    """The parts of a compiled agent that the engine's loop needs.

    memory       nested tuples of arrays, each with a row for every lane
    turn         the kernel `turn(row, observation, reward, flags, action) -> bool`, where `row`
                 is one lane of `memory`. It fills in a valid action. Or it returns False, and is
                 asked again after `think`
    begin_trial  is given the lane before the first turn of each trial
    think        is given the lane, for rare work that is better written in Python
    timing       a `TIMING` record for every lane, filled in before each turn in a timed domain.
                 An agent that wants it makes it a part of `memory`
    """

    memory: tuple[Any, ...]
    turn: Callable[..., bool]
    begin_trial: Callable[[int], None]
    think: Callable[[int], None]
    timing: Any


@intrinsic
def lane_of(typing_context: Any, memory: Any, lane: Any) -> Any:
    """In a kernel, the same nested tuples with every array replaced by one lane's row."""

    def indexing(array: Any) -> Any:
        return typing_context.resolve_function_type(operator.getitem, (array, lane), {})

    def row_type(part: Any) -> Any:
        if isinstance(part, types.Array):
            return indexing(part).return_type
        named = getattr(part, "instance_class", None)
        return types.BaseTuple.from_types([row_type(item) for item in part], named)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def row(part: Any, value: Any) -> Any:
            if isinstance(part, types.Array):
                index = context.get_function(operator.getitem, indexing(part))
                return index(builder, (value, arguments[1]))
            rows = [row(item, builder.extract_value(value, i)) for i, item in enumerate(part)]
            return context.make_tuple(builder, row_type(part), rows)

        return row(memory, arguments[0])

    return row_type(memory)(memory, lane), generate


def play_fused(lanes: Lanes, agent: Fusable, watch: Callable[[], None]) -> None:
    """Play a compiled domain's lanes from start to end, calling `watch` between slices."""
    loop = _fused_loop(lanes.domain, agent.turn, lanes.meter is not None)
    arrays = *lanes.arrays, lanes.meter and lanes.meter.gauges
    observation = np.zeros(lanes.domain.observation_layout.width, np.float32)
    action = np.zeros(lanes.domain.action_layout.width, np.float32)
    lanes.start()
    for lane in range(lanes.count):
        reason = _TRIAL_BEGINS
        while reason != _FINISHED:
            if reason == _TRIAL_BEGINS:
                agent.begin_trial(lane)
            elif reason == _AGENT_WAITS:
                agent.think(lane)
            reason = loop(*arrays, agent.memory, agent.timing, lane, observation, action)
            watch()
    lanes.recount()


@inlined
def _copy_timing(lane: Record, timing: Record) -> None:
    timing.decider, timing.elapsed = lane.timing.decider, lane.timing.elapsed


@inlined
def _copy_nothing(lane: Record, timing: Record) -> None:
    pass


@cache
def _fused_loop(domain: Domain, turn: Callable[..., bool], measures: bool) -> Callable[..., int]:
    reset, step, observe, perturb, distort, keep_time = kernels_of(domain)
    copy_timing = _copy_timing if domain.clock else _copy_nothing

    def play_lane(
        lanes: Any,
        thetas: Any,
        packed_rules: Any,
        scores: Any,
        curves: Any,
        probes: Any,
        gauges: Any,
        memory: Any,
        timing: Any,
        i: int,
        observation: Any,
        action: Any,
    ) -> int:
        lane, rules, row = lanes[i], packed_rules[0], lane_of(memory, i)
        for _ in range(_SLICE_STEPS):
            if lane.phase == REST:
                return _FINISHED
            # Copies, so that the agent holds no part of the lane.
            for j in range(len(observation)):
                observation[j] = lane.observation[j]
            copy_timing(lane, timing[i])
            if not turn(row, observation, lane.reward, lane.flags, action):
                return _AGENT_WAITS
            for j in range(len(action)):
                lane.action[j] = action[j]
            theta = thetas[i, theta_place(lane.trial, lane.probe, rules.probe_offset)]
            if advance(lane, theta, rules, reset, step, observe, perturb, distort, keep_time):
                close_episode(lane, rules, scores[i], curves[i], probes[i])
            if gauges is not None:  # Numba decides this as it compiles
                measure(lane, rules, gauges, i)
            if lane.flags & NEW_TRIAL:
                return _TRIAL_BEGINS
        return _SLICE_OVER

    return compile_loop(play_lane, nogil=True, layout=f"{record_types(domain)} {measures}")
