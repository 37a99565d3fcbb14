"""Admits, finds and charges runs. Callers that write hold the competition's lock."""

import secrets
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from typing import Annotated

from pydantic import Field
from sqlalchemy import Select, bindparam, select
from sqlalchemy.orm import Session, joinedload

from blindtrial_envs.errors import InputError, suggest
from blindtrial_envs.numerics import fingerprint
from blindtrial_eval.spec.competition import Competition
from blindtrial_eval.spec.fields import AnyCase, Section, Slug
from blindtrial_eval.spec.limits import check_size
from blindtrial_eval.spec.stages import SCORED_STAGES, LaneCount, Stage
from blindtrial_server import clock
from blindtrial_server.contest.callers import Caller
from blindtrial_server.contest.own_lanes import fresh_draw, require_fresh_lanes, who_has_seen
from blindtrial_server.contest.quota import Quota, quotas_of, require_quota
from blindtrial_server.contest.schedule import window
from blindtrial_server.errors import refusal
from blindtrial_server.store.batches import each
from blindtrial_server.store.tables import CompetitionRow, RunRow, RunTaskRow, TeamRow

MAX_PRACTICE_LANES = 8192

_RUNS = select(RunRow).where(RunRow.id.in_(bindparam("runs"))).options(joinedload(RunRow.team))
_OPEN_RUNS = select(RunRow).where(
    RunRow.team_id.in_(bindparam("teams")),
    RunRow.stage == bindparam("stage"),
    RunRow.ended_at.is_(None),
)


class NewRun(Section):
    """`lanes`, `seed` and `tasks` are for practice: how many lanes, which, and of which tasks."""

    stage: Annotated[Stage, AnyCase]
    lanes: LaneCount | None = None
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    tasks: Annotated[list[Slug], Field(min_length=1, max_length=64)] | None = None


def runs_in(competition: CompetitionRow) -> Select[RunRow]:
    """Joined to their teams, so a condition may name `TeamRow` too."""
    return select(RunRow).join(TeamRow).where(TeamRow.competition_id == competition.id)


def team_runs(session: Session, team: TeamRow, **columns: object) -> list[RunRow]:
    return list(session.scalars(select(RunRow).filter_by(team_id=team.id, **columns)))


def open_runs(session: Session, team: TeamRow, stage: Stage) -> list[RunRow]:
    return team_runs(session, team, stage=stage, ended_at=None)


class Admissions:
    """Lets some teams of one competition into one stage, reading what it needs for all at once.

    It does not see its own changes, so it serves each team only once. The caller flushes.
    """

    def __init__(self, session: Session, teams: Sequence[TeamRow], stage: Stage) -> None:
        self._session, self._teams, self._stage = session, teams, stage

    @cached_property
    def _quotas(self) -> dict[int, Quota]:
        return quotas_of(self._session, self._teams, self._stage)

    @cached_property
    def _have_seen(self) -> set[int]:
        return who_has_seen(self._session, self._teams)

    @cached_property
    def _open_runs(self) -> defaultdict[int, list[RunRow]]:
        found = defaultdict(list)
        asked = {"teams": [team.id for team in self._teams], "stage": self._stage}
        for run in self._session.scalars(_OPEN_RUNS, asked):
            found[run.team_id].append(run)
        return found

    def admit(self, team: TeamRow) -> None:
        """Refuse unless the team may begin a run of this stage now."""
        stage = self._stage
        require_qualified(team)
        require_not_closed(team, stage, late=True)
        times = window(team.competition, stage, team)
        if times.opens and not times.has_opened:
            message = f"The {stage} stage opens at {clock.show(times.opens)}."
            raise refusal(409, "stage_not_open", message)
        if stage != "practice":
            require_quota(team, self._quotas[team.id])

    def start_remote_run(
        self, team: TeamRow, wanted: NewRun, max_practice_runs: int
    ) -> tuple[RunRow, bool]:
        """Return the run and whether it is new: a scored stage has one open run for each team."""
        spec, stage = team.competition.spec, self._stage
        if stage != "practice" and (wanted.lanes or wanted.tasks or wanted.seed):
            raise InputError("Only a practice run chooses its lanes, seed or tasks.")
        if spec.stage(stage).play == "hosted":
            raise refusal(409, "hosted_only", f"The {stage} stage takes hosted runs only.")
        already = self._open_runs[team.id]
        if already and stage != "practice":
            return already[0], False
        self.admit(team)
        require_few_open(team, already, max_practice_runs)
        lanes = wanted.lanes or spec.lanes(stage)
        check_size(spec, lanes, scored=stage != "practice")
        if stage == "practice":
            _require_room(spec, lanes, already)
        chosen = {spec.task(name).name for name in wanted.tasks or ()}
        names = [task.name for task in spec.tasks if not chosen or task.name in chosen]
        late_at = late_start(self._session, team, stage)
        return self.add_run(team, lanes, names, wanted.seed, late_at), True

    def add_run(
        self, team: TeamRow, lanes: int, tasks: list[str], seed: int, late_at: datetime | None
    ) -> RunRow:
        stage, own = self._stage, 0
        if stage == "test" and not team.baseline and (late_at or team.id in self._have_seen):
            own = fresh_draw(self._session, team.competition).own_lanes
        run = RunRow(
            id=secrets.token_hex(12), team=team, stage=stage, lanes=lanes, seed=seed, own_lanes=own
        )
        run.late_at = late_at
        run.tasks = [RunTaskRow(name=name) for name in tasks]
        self._session.add(run)
        return run

    def begin_run(self, run: RunRow) -> None:
        """Charge the run, in the transaction that lets its first observation out."""
        if run.status == "open":
            self.admit(run.team)
            run.status, run.numerics = "running", fingerprint()
            if run.stage != "practice":
                run.charged_at = clock.now()


def late_start(session: Session, team: TeamRow, stage: Stage) -> datetime | None:
    """The `late_at` of a run that the team has just been admitted to."""
    if not window(team.competition, stage, team).has_closed:
        return None
    if stage == "test":
        require_fresh_lanes(session, team, late=True)
    return clock.now()


def _require_room(spec: Competition, lanes: int, already: list[RunRow]) -> None:
    """Practice is free, so it is bounded; but a run as large as any stage's always fits."""
    most = max(MAX_PRACTICE_LANES, *map(spec.lanes, ("practice", *SCORED_STAGES)))
    if lanes > most:
        raise InputError(f"A practice run has at most {most:,} lanes, not {lanes:,}.")
    if lanes + sum(run.lanes for run in already) > most:
        message = f"A team's open practice runs have at most {most:,} lanes. Finish or abandon one."
        raise refusal(429, "too_many_open_runs", message, retry_after=60)


def add_run(
    session: Session,
    team: TeamRow,
    stage: Stage,
    lanes: int,
    tasks: list[str],
    seed: int = 0,
    late_at: datetime | None = None,
) -> RunRow:
    run = Admissions(session, [team], stage).add_run(team, lanes, tasks, seed, late_at)
    session.flush()
    return run


def admit(session: Session, team: TeamRow, stage: Stage) -> None:
    Admissions(session, [team], stage).admit(team)


def require_qualified(team: TeamRow) -> None:
    if team.disqualified:
        raise refusal(403, "disqualified", f"{team.name} is disqualified. Ask an organizer.")


def require_not_closed(team: TeamRow, stage: Stage, *, late: bool = False) -> None:
    """With `late`, a stage that still accepts late runs will do."""
    times, last = (window(team.competition, stage, team, late=own) for own in (False, True))
    if times.closes and (last if late else times).has_closed:
        message = f"The {stage} stage closed at {clock.show(times.closes)}."
        if last.closes and not last.has_closed:
            message += f" A late run must be started by hand, with --stage {stage}."
        elif last.closes and last.closes > times.closes:
            message += f" Late runs were accepted until {clock.show(last.closes)}."
        raise refusal(409, "stage_closed", message)


def require_few_open(team: TeamRow, already: list[RunRow], most: int) -> None:
    if len(already) >= most:
        message = f"{team.name} has {len(already)} open practice runs. Let one end, or abandon it."
        raise refusal(429, "too_many_open_runs", message, retry_after=60)


def find_run(session: Session, run_id: str, caller: Caller, *, lock: bool = False) -> RunRow:
    run = _shown_to(caller, run_id, session.get(RunRow, run_id) if run_id.isalnum() else None)
    if lock:
        lock_run(session, run)
    return run


def find_runs(
    session: Session, run_ids: Sequence[str], callers: Sequence[Caller | Exception]
) -> list[RunRow | Exception]:
    """As `find_run`, for each id and its caller."""
    rows = session.scalars(_RUNS, {"runs": list(filter(str.isalnum, run_ids))})
    runs = {run.id: run for run in rows}
    return each(_shown_to, callers, run_ids, list(map(runs.get, run_ids)))


def _shown_to(caller: Caller, run_id: str, run: RunRow | None) -> RunRow:
    """Another team's run is answered as if it did not exist."""
    if caller.is_visitor:
        raise caller.lacks("the token of the run's team")
    if run is None or not (caller.is_team(run.team) or caller.is_staff_of(run.team.competition)):
        raise refusal(404, "run_not_found", f"You have no run {run_id!r:.80}.")
    return run


def lock_run(session: Session, run: RunRow) -> None:
    """Take the lock of the run's competition, and forget what was read before it."""
    query = select(CompetitionRow.id).filter_by(id=run.team.competition_id)
    session.execute(query.with_for_update())
    session.expire_all()


def find_task(run: RunRow, name: str) -> RunTaskRow:
    for task in run.tasks:
        if task.name == name:
            return task
    hint = suggest(name, (task.name for task in run.tasks))
    raise refusal(404, "task_not_found", f"The run has no task {name!r:.80}; {hint}")
