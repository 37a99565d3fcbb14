"""Checks a competition's baselines, and keeps their teams and runs in line with its file."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from blindtrial_envs.errors import AgentError, InputError, SpecError
from blindtrial_eval.baselines.lookup import find_agent
from blindtrial_eval.play.agents import lane_seeds
from blindtrial_eval.play.informed import local_task
from blindtrial_eval.play.players import make_player
from blindtrial_eval.spec.competition import BaselineSpec, Competition
from blindtrial_eval.spec.draws import Draw, local_secret
from blindtrial_eval.spec.stages import SCORED_STAGES, Stage
from blindtrial_eval.tables.roster import fold
from blindtrial_server.contest.allowed_baselines import forbidden_baseline
from blindtrial_server.contest.jobs import add_job, job_of
from blindtrial_server.contest.runs import add_run, team_runs
from blindtrial_server.store.tables import CompetitionRow, RunRow, TeamRow


def check_baselines(spec: Competition, allowed_modules: Collection[str]) -> None:
    """Build each baseline for each task. This imports agents, so call it outside a transaction."""
    spec.require_graded_baselines()
    problems = {}
    for i, baseline in enumerate(spec.baselines):
        if problem := _problem(spec, baseline, allowed_modules):
            problems[f"baselines[{i}].{problem[0]}"] = problem[1]
    if problems:
        raise SpecError(problems)


def _problem(
    spec: Competition, baseline: BaselineSpec, allowed_modules: Collection[str]
) -> tuple[str, str] | None:
    """The key at fault, and its fault."""
    if forbidden := forbidden_baseline(baseline.agent, allowed_modules):
        return "agent", forbidden
    if (fault := _unbuildable(spec, baseline.agent, baseline.params)) is None:
        return None
    # The parameters are to blame unless the agent fails in the same way without them.
    bare = baseline.params and _unbuildable(spec, baseline.agent, {})
    return "params" if baseline.params and bare != fault else "agent", fault


def _unbuildable(spec: Competition, agent: str, params: dict[str, Any]) -> str | None:
    try:
        found = find_agent(agent, params)
        draw = Draw(spec, local_secret(0), "local")
        for task in spec.tasks:
            make_player(found, local_task(draw, found, task, [0]), lane_seeds(0, [0])).close()
    except (InputError, AgentError) as error:
        return str(error)
    return None


def align_baselines(session: Session, competition: CompetitionRow) -> None:
    """Queue the runs that are missing, and discard those that the file no longer describes."""
    spec = competition.spec
    everyone = session.scalars(select(TeamRow).filter_by(competition_id=competition.id))
    teams = {team.folded_name: team for team in everyone}
    wanted = [fold(baseline.name) for baseline in spec.baselines]
    for name, team in teams.items():
        if team.baseline and name not in wanted:
            _discard(session, competition, team_runs(session, team))
            session.delete(team)
    for i, (name, baseline) in enumerate(zip(wanted, spec.baselines, strict=True)):
        if name in wanted[:i] or (name in teams and not teams[name].baseline):
            other = "another baseline" if name in wanted[:i] else "a team"
            raise SpecError({f"baselines[{i}].name": f"{other} is named {baseline.name!r}"})
        team = teams.get(name) or TeamRow(folded_name=name, baseline=True, competition=competition)
        if team.name != baseline.name:
            team.name = baseline.name
            competition.revision += 1
        session.add(team)
        session.flush()
        _align_runs(session, team, baseline.model_dump(mode="json", exclude={"name"}))


def _align_runs(session: Session, team: TeamRow, recipe: dict[str, Any]) -> None:
    def is_current(run: RunRow) -> bool:
        job = job_of(session, run)
        whole = run.reason is None and run.refunded_at is None and run.edition_id is None
        return whole and job is not None and job.baseline == recipe

    runs = team_runs(session, team)
    current = [run for run in runs if is_current(run)]
    _discard(session, team.competition, [run for run in runs if run not in current])
    for stage in SCORED_STAGES:
        if all(run.stage != stage for run in current):
            queue_baseline(session, team, stage, recipe)


def queue_baseline(session: Session, team: TeamRow, stage: Stage, recipe: dict[str, Any]) -> None:
    spec = team.competition.spec
    run = add_run(session, team, stage, spec.lanes(stage), [task.name for task in spec.tasks])
    run.play = "baseline"
    add_job(session, run, baseline=recipe)


def _discard(session: Session, competition: CompetitionRow, runs: list[RunRow]) -> None:
    """The database deletes their jobs with them."""
    for run in runs:
        session.delete(run)
        competition.revision += 1
    session.flush()
