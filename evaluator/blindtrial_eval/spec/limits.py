"""Refuses a competition that could not be played to its end, before anyone has started a run."""

import hashlib
from typing import get_args

from blindtrial_envs.domain import Domain
from blindtrial_envs.engine.records import lane_dtype, theta_dtype
from blindtrial_envs.errors import InputError, SpecError
from blindtrial_envs.gym.domain import DEFAULT_TIME_LIMITS, GymDomain
from blindtrial_envs.gym.tryout import check_effects, check_repeatable, outlasts
from blindtrial_eval.protocol.action_log import largest_log
from blindtrial_eval.protocol.frames import MAX_FRAME_BYTES, MAX_REPLY_BYTES, largest_frame
from blindtrial_eval.spec.competition import DEFAULT_MAX_LOG_BYTES, Competition
from blindtrial_eval.spec.stages import Stage
from blindtrial_eval.spec.task import TaskSpec

MAX_STEPS_PER_LANE = 10**10
MAX_PROBES_PER_LANE = 10_000
MAX_TRIALS_PER_RUN = 200_000
MAX_RUN_BYTES = 256 * 2**20
MAX_GYM_LANES = 10_000


def check_size(competition: Competition, lanes: int, *, scored: bool) -> None:
    """Check a run with this many lanes for each task."""
    trials = memory = gym_lanes = 0
    for i, task in enumerate(competition.tasks):
        rules, domain = task.rules(scored=scored), task.dynamics
        trials += lanes * rules.trials
        lane_bytes, trial_bytes = _state_bytes(domain)
        trial_bytes *= 1 + rules.probe_thetas
        trial_bytes += 8 * (1 + rules.probes_per_trial)
        lane_bytes += 4 * rules.curve_points
        memory += lanes * (lane_bytes + rules.trials * trial_bytes)
        gym_lanes += 0 if domain.compiled else lanes
        shown = sum(x.nbytes for x in (domain.observation_layout, domain.info_layout) if x)
        reply = largest_frame(lanes, shown, 0, timed=domain.clock is not None)
        request = largest_frame(lanes, 0, domain.action_layout.wire_bytes)
        for amount, limit, what in (
            (rules.most_steps, MAX_STEPS_PER_LANE, "steps in one lane at worst"),
            (rules.trials * rules.probes_per_trial, MAX_PROBES_PER_LANE, "probes in one lane"),
            (trials, MAX_TRIALS_PER_RUN, f"trials in a run of {lanes:,} lanes"),
            (request, MAX_FRAME_BYTES, f"bytes of actions in one step of {lanes:,} lanes"),
            (reply, MAX_REPLY_BYTES, f"bytes in one step of {lanes:,} lanes"),
            (memory, MAX_RUN_BYTES, f"bytes of state in a run of {lanes:,} lanes"),
            (gym_lanes, MAX_GYM_LANES, "Gymnasium environments in a run"),
        ):
            if amount > limit:
                fault = f"too large to play: {amount:,} {what}; the limit is {limit:,}"
                raise SpecError({f"tasks[{i}]": fault})


def _state_bytes(domain: Domain) -> tuple[int, int]:
    """What the engine keeps for a lane, and for each of its trials."""
    if domain.compiled:
        return lane_dtype(domain).itemsize, theta_dtype(domain).itemsize
    observations = domain.observation_layout
    distortions = 5 * observations.reals + domain.action_layout.width
    return 3 * observations.nbytes + 500, 8 * distortions


def keeps_log(task: TaskSpec, stage: str) -> bool:
    """A test run is verified from its log, and a `gym:` run is rebuilt from it after a restart."""
    return stage == "test" or not task.dynamics.compiled


def check_logs(competition: Competition, cap: int = DEFAULT_MAX_LOG_BYTES) -> None:
    """Check that no stage's action log could pass a server's cap, whatever an agent plays."""
    for i, task in enumerate(competition.tasks):
        action_bytes, sizes = task.dynamics.action_layout.wire_bytes, []
        for stage in get_args(Stage):
            if keeps_log(task, stage):
                steps = task.rules(scored=stage != "practice").most_steps
                sizes.append((largest_log(steps, competition.lanes(stage), action_bytes), stage))
        size, stage = max(sizes)
        if size > cap:
            fault = (
                f"the action log of a {stage} run could take {size:,} bytes, and the limit is "
                f"{cap:,}. Give the stage fewer lanes or the task a smaller budget, or have the "
                f"server's operator set BLINDTRIAL_MAX_ACTION_LOG_BYTES={size}"
            )
            raise SpecError({f"tasks[{i}]": fault})


def check_playable(competition: Competition) -> None:
    """Check that a server can play every stage. This builds `gym:` environments, so it is slow."""
    check_stages(competition)
    check_environments(competition)


def check_stages(competition: Competition) -> None:
    """Check that every stage has thetas, and is not too large."""
    if competition.tuning_set:
        fault = (
            "this file holds only the tuning thetas of a secret competition, so it has none to "
            "score on; create the competition from its organizer's file"
        )
        raise SpecError({"tuning_set": fault})
    check_size(competition, max(competition.validation.lanes, competition.test.lanes), scored=True)
    check_size(competition, competition.practice.thetas, scored=False)
    for i, task in enumerate(competition.tasks):
        if task.table is not None and (unfit := _table_fault(competition, task)):
            raise SpecError({f"tasks[{i}].table": unfit})


def check_environments(competition: Competition) -> None:
    """Try each `gym:` environment at the edges of its G."""
    for i in range(len(competition.tasks)):
        try_task(competition, i)


def try_task(competition: Competition, index: int) -> None:
    task, place = competition.tasks[index], f"tasks[{index}]"
    if not isinstance(domain := task.dynamics, GymDomain):
        return
    try:
        check_repeatable(domain, task.generalized.played)
        # A tuning set is a few draws from a G that has passed this, and may be too few to show it.
        if domain.version > 1 and not competition.tuning_set:
            check_effects(domain, task.generalized.played, task.unchecked or ())
        limit = task.max_episode_steps or 0
        is_lowered = task.has_default_limit and limit < DEFAULT_TIME_LIMITS[2]
        is_cut = is_lowered and outlasts(domain, task.generalized.played, limit)
    except SpecError as error:
        place += ".table" if task.table else ".theta"
        raise SpecError({f"{place}.{name}": x for name, x in error.problems.items()}) from None
    except InputError as error:
        raise SpecError({place: str(error)}) from None
    if is_cut:
        fault = (
            f"is missing. {task.domain} states no time limit, and its episodes outlast the "
            f"{limit:,} steps that a server's log has room for. Write where to cut them, or make "
            "room with fewer lanes or a smaller budget"
        )
        raise SpecError({f"{place}.max_episode_steps": fault})


def _table_fault(competition: Competition, task: TaskSpec) -> str | None:
    rows = len(task.generalized.gs)
    shares = competition.practice.thetas, competition.validation.lanes, competition.test.lanes
    if rows < sum(shares):
        return (
            f"has {rows} rows, but the stages share none and need {sum(shares)}: "
            f"{shares[0]} for practice, {shares[1]} for validation and {shares[2]} for test"
        )
    first_rows: dict[bytes, int] = {}
    for row in range(rows):
        [theta] = task.generalized.draw(b"", 1, row)
        identity = hashlib.sha256(repr(sorted(theta.items())).encode()).digest()
        if (first := first_rows.setdefault(identity, row)) != row:
            return (
                f"rows {first + 1} and {row + 1} below the header are the same theta, which could "
                "then be both tuned on and scored; remove one"
            )
    return None
