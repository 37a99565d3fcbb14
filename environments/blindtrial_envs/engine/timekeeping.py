"""What an episode has cost so far and, in a timed domain, who is to act and after how long."""

import numpy as np

from blindtrial_envs.compiling import Record, inlined

TIMING = np.dtype([("decider", "i4"), ("elapsed", "f8")], align=True)
# What the lanes of a timed domain hold besides. `ticks` is the clock at the latest step.
TIMED_FIELDS = [("ticks", "i8"), ("timing", TIMING)]


@inlined
def count_steps(lane: Record, rules: Record) -> None:
    lane.cost = lane.step


@inlined
def read_clock(lane: Record, rules: Record) -> None:
    before = lane.ticks if lane.step else 0
    lane.ticks = lane.state.clock
    lane.timing.decider = lane.state.decider
    lane.timing.elapsed = (lane.ticks - before) / rules.ticks_per_second
    lane.cost = lane.ticks if rules.counts_time else lane.step


@inlined
def tell_timing(lane: Record, timing: Record) -> None:
    timing.decider, timing.elapsed = lane.timing.decider, lane.timing.elapsed


@inlined
def tell_nothing(lane: Record, timing: Record) -> None:
    pass
