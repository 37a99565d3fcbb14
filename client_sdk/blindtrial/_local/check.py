"""What `blindtrial check` finds out about a competition."""

from typing import Any, get_args

from blindtrial_envs.errors import SpecError
from blindtrial_envs.gym.domain import DEFAULT_TIME_LIMITS
from blindtrial_eval.files.phrases import count
from blindtrial_eval.protocol.duration import describe_duration, most_steps
from blindtrial_eval.protocol.task import task_to_json
from blindtrial_eval.reports.marks import chances, goals, rules_in_words
from blindtrial_eval.reports.summaries import small_stage_warning
from blindtrial_eval.spec.competition import Competition
from blindtrial_eval.spec.draws import Draw, local_secret
from blindtrial_eval.spec.limits import (
    check_environments,
    check_logs,
    check_playable,
    check_size,
)
from blindtrial_eval.spec.stages import Stage
from blindtrial_eval.spec.task import TaskSpec

_TRIALS_SHOWN = 3
WIN_CHANCES = 0.6, 0.7, 0.8


def check_competition(
    competition: Competition, samples: int, round_trip_seconds: float, teams: int = 30
) -> dict[str, Any]:
    """Raise `SpecError` if creation would, except that a tuning set need only be playable here."""
    if competition.tuning_set:
        rows = max(len(task.table or ()) for task in competition.tasks)
        check_size(competition, max(rows, 1), scored=False)
        check_environments(competition)
    else:
        check_playable(competition)
    public = [competition.public_task(task) for task in competition.tasks]
    steps = max(map(most_steps, public))
    return {
        "slug": competition.slug,
        "title": competition.title,
        "methodology": competition.methodology,
        "tuning_set": competition.tuning_set,
        "lanes": {"validation": competition.validation.lanes, "test": competition.test.lanes},
        "tasks": [
            task_to_json(shown)
            | {
                "version": task.version,
                "most_steps": most_steps(shown),
                "sample_thetas": _samples(competition, task, samples),
            }
            for task, shown in zip(competition.tasks, public, strict=True)
        ],
        "most_steps": steps,
        "seconds": steps * round_trip_seconds,
        "duration": describe_duration(public, round_trip_seconds),
        "grading": _grading(competition, teams),
        "warnings": _warnings(competition, teams),
    }


def _grading(competition: Competition, teams: int) -> dict[str, Any] | None:
    """Each mark's `chances` are for an agent that is better in each of `win_chances` of lanes."""
    if (grading := competition.grading) is None:
        return None
    columns = [chances(competition, grading, teams, share) for share in WIN_CHANCES]
    return {
        "rules": rules_in_words(competition),
        "teams": teams,
        "win_chances": list(WIN_CHANCES),
        "marks": [
            {"goal": goal, "points": points, "chances": [column[i] for column in columns]}
            for i, (goal, points) in enumerate(goals(competition, grading))
        ],
    }


def _samples(competition: Competition, task: TaskSpec, count: int) -> list[list[Any]]:
    """For each of a few lanes, its first thetas. They are not those that a server will draw."""
    lanes = range(min(count, len(task.table or range(count))))
    drawn = Draw(competition, local_secret(0), "local").thetas(task, lanes)
    return [list(trials[:_TRIALS_SHOWN]) for trials in drawn]


def _grading_warnings(competition: Competition, teams: int) -> list[str]:
    if (grading := competition.grading) is None:
        return []
    warnings = []
    if grading.points and not competition.baselines:
        warnings.append("[grading] names baselines, and a server refuses it without [[baselines]].")
    if grading.points and not chances(competition, grading, teams, 1)[0]:
        warnings.append(
            f"In a class of {count(teams, 'team')}, even winning every lane may not count as "
            "beating a baseline. Raise test.lanes."
        )
    rows = [len(task.table) for task in competition.tasks if task.table]
    if rows and grading.days_accepted and competition.methodology == "secret":
        spare = min(rows) - sum(map(competition.lanes, get_args(Stage)))
        entries = count(max(0, spare) // competition.test.lanes, "late run")
        warnings.append(f"The table has spare rows for {entries}. Any more will be refused.")
    return warnings


def _warnings(competition: Competition, teams: int) -> list[str]:
    warnings = []
    if not competition.tuning_set:
        warnings.append(small_stage_warning(competition.test.lanes * len(competition.tasks)))
        try:
            check_logs(competition)
        except SpecError as error:  # only the server knows its own limit
            warnings.append(f"A server with the default settings will refuse this. {error}.")
        warnings += _grading_warnings(competition, teams)
    for task in competition.tasks:
        if task.has_default_limit and task.max_episode_steps != DEFAULT_TIME_LIMITS[2]:
            warnings.append(
                f"{task.domain} states no time limit, and a server's log has room for episodes of "
                f"{task.max_episode_steps:,} steps in {task.name}, so longer ones would be cut "
                "short. Give max_episode_steps to choose for yourself."
            )
        if task.levels and not task.probes:
            warnings.append(
                f"{task.name} has levels but no probes, so no agent meets a new level. "
                'Give it probes = { episodes = 100 } and score = "final".'
            )
        if task.domain == "mountain-car" and task.steps and task.score == "total":
            warnings.append(
                f"Every agent will score −{task.steps:,} on {task.name}, since each step pays −1. "
                'Give it a budget of episodes, or score = "per_episode".'
            )
    return [warning for warning in warnings if warning]
