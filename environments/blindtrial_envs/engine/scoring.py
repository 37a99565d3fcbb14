"""What follows the end of an episode: budgets, learning curves, probes and the trial's score."""

from typing import Any

from blindtrial_envs.compiling import Record, inlined
from blindtrial_envs.engine.records import PER_EPISODE, RESET, REST, TOTAL
from blindtrial_envs.step import DONE, TERMINATED

# The number of the probe at a trial's end. It is the same whether or not the earlier ones were
# played, and so are its random streams.
LAST_PROBE = 1
# The number of that probe when it is played again, on the training levels in the training theta.
SEEN_PROBE = 2**30


@inlined
def theta_place(trial: Any, probe: Any, probe_offset: int) -> Any:
    """Which of its lane's thetas an episode is played in. It takes arrays too."""
    return trial + probe_offset * ((probe != 0) & (probe != SEEN_PROBE))


@inlined
def _add_to_curve(lane: Record, rules: Record, curve: Any) -> None:
    life = rules.trials * rules.budget
    point = ((lane.trial * rules.budget + lane.spent) * len(curve) - 1) // life
    if point != lane.curve_point:
        lane.curve_point, lane.curve_total, lane.curve_episodes = point, 0.0, 0
    lane.curve_total += lane.episode_return
    lane.curve_episodes += 1
    curve[point] = lane.curve_total / lane.curve_episodes


@inlined
def _probes_due(lane: Record, rules: Record) -> int:
    if lane.spent >= rules.budget or rules.probes_per_trial == 0:
        return int(rules.probes_per_trial)
    return int(lane.spent // rules.probe_every)


@inlined
def close_episode(lane: Record, rules: Record, scores: Any, curve: Any, probes: Any) -> None:
    """Count the episode that just ended, and decide what the lane plays next."""
    lane.phase = RESET
    if lane.probe:
        lane.probe_total += lane.episode_return
        lane.probe_episode += 1
        if lane.probe_episode < rules.probe_episodes:
            return
        if lane.probe == SEEN_PROBE:
            scores[rules.trials + lane.trial] = lane.probe_total / rules.probe_episodes
        # One long episode can pass several marks; they share this probe.
        while lane.probes_played < _probes_due(lane, rules):
            index = lane.trial * rules.probes_per_trial + lane.probes_played
            probes[index] = lane.probe_total / rules.probe_episodes
            lane.probes_played += 1
        if rules.levels and lane.probe == LAST_PROBE:
            lane.probe, lane.probe_episode, lane.probe_total = SEEN_PROBE, 0, 0.0
            return
        lane.probe = 0
    else:
        if lane.episode >= rules.warmup_episodes:
            lane.total += lane.episode_return
        lane.episode += 1
        # The last step may run on past a budget of time.
        lane.spent = min(lane.spent + (lane.cost if rules.cuts_episodes else 1), rules.budget)
        # An episode that the budget cut short would flatter the curve.
        out_of_budget = rules.cuts_episodes and lane.spent >= rules.budget
        if not out_of_budget or lane.flags & TERMINATED or lane.step >= rules.max_episode_steps:
            _add_to_curve(lane, rules, curve)
        due = _probes_due(lane, rules)
        if due > lane.probes_played:
            lane.probe = LAST_PROBE if lane.spent >= rules.budget else LAST_PROBE + due
            lane.probe_episode, lane.probe_total = 0, 0.0
            return
    if lane.spent < rules.budget:
        return

    if rules.score == TOTAL:
        scores[lane.trial] = lane.total
    elif rules.score == PER_EPISODE:
        scores[lane.trial] = lane.total / (lane.episode - rules.warmup_episodes)
    else:
        scores[lane.trial] = probes[(lane.trial + 1) * rules.probes_per_trial - 1]
    if lane.trial + 1 < rules.trials:
        lane.trial += 1
        lane.episode, lane.spent, lane.probes_played, lane.total = 0, 0, 0, 0.0
    else:
        lane.phase = REST
        lane.flags |= DONE
