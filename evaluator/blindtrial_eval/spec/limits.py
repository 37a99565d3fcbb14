"""Refuses a task that is too large to play, before anyone has started a run."""

from blindtrial_envs.engine.records import lane_dtype, theta_dtype
from blindtrial_envs.errors import SpecError
from blindtrial_envs.step import width
from blindtrial_eval.play.frames import MAX_FRAME_BYTES, largest_frame
from blindtrial_eval.spec.competition import Competition
from blindtrial_eval.spec.task import TaskSpec

MAX_STEPS_PER_LANE = 10**10
MAX_PROBES_PER_LANE = 10_000
MAX_TRIALS_PER_RUN = 200_000
MAX_RUN_BYTES = 256 * 2**20


def run_bytes(task: TaskSpec, lanes: int, *, scored: bool) -> int:
    """The memory that the engine holds for a task's lanes."""
    rules = task.rules(scored=scored)
    trial = theta_dtype(task.dynamics).itemsize + 8 * (1 + rules.probes_per_trial)
    lane = lane_dtype(task.dynamics).itemsize + 4 * rules.curve_points + rules.trials * trial
    return lanes * lane


def check_size(competition: Competition, lanes: int, *, scored: bool) -> None:
    """Check a run with this many lanes for each task."""
    trials = memory = 0
    for i, task in enumerate(competition.tasks):
        rules, domain = task.rules(scored=scored), task.dynamics
        trials += lanes * rules.trials
        memory += run_bytes(task, lanes, scored=scored)
        frame = largest_frame(lanes, width(domain.observation_space), width(domain.action_space))
        for amount, limit, what in (
            (rules.most_steps, MAX_STEPS_PER_LANE, "steps in one lane at worst"),
            (rules.trials * rules.probes_per_trial, MAX_PROBES_PER_LANE, "probes in one lane"),
            (trials, MAX_TRIALS_PER_RUN, f"trials in a run of {lanes:,} lanes"),
            (frame, MAX_FRAME_BYTES, f"bytes in one step of {lanes:,} lanes"),
            (memory, MAX_RUN_BYTES, f"bytes of state in a run of {lanes:,} lanes"),
        ):
            if amount > limit:
                fault = f"too large to play: {amount:,} {what}; the limit is {limit:,}"
                raise SpecError({f"tasks[{i}]": fault})


def check_playable(competition: Competition) -> None:
    """Check that a server can play every stage."""
    scored = competition.validation.lanes, competition.test.lanes
    check_size(competition, max(scored), scored=True)
    check_size(competition, competition.practice.thetas, scored=False)
    needed = competition.practice.thetas + sum(scored)
    for i, task in enumerate(competition.tasks):
        if task.table is not None and len(task.table) < needed:
            fault = (
                f"has {len(task.table)} rows, but the stages share none and need {needed}: "
                f"{competition.practice.thetas} for practice, {scored[0]} for validation "
                f"and {scored[1]} for test"
            )
            raise SpecError({f"tasks[{i}].table": fault})
