"""How many scored runs a team has left. Days start at 00:00 UTC, and weeks on Monday."""

from datetime import datetime, timedelta

from pydantic import BaseModel
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from blindtrial_eval.spec.stages import Stage
from blindtrial_server import clock
from blindtrial_server.errors import refusal
from blindtrial_server.store.tables import RunRow, TeamRow

# The runs that count, against a quota and on a board.
CHARGED = RunRow.charged_at.is_not(None) & RunRow.refunded_at.is_(None)


class Quota(BaseModel):
    """The test stage's single run never resets.

    Refunding a run of an earlier day or week raises this one's `limit` by one.
    """

    limit: int
    used: int
    left: int
    resets_at: datetime | None


def quota_of(session: Session, team: TeamRow, stage: Stage) -> Quota:
    runs = select(func.count()).where(RunRow.team_id == team.id, RunRow.stage == stage)
    counted = runs.where(CHARGED)
    limit, resets_at = 1, None
    if stage == "validation":
        rules = team.competition.spec.validation
        start = clock.now().replace(hour=0, minute=0, second=0, microsecond=0)
        if rules.runs_per_week:
            start -= timedelta(days=start.weekday())
        limit = rules.runs_per_week or rules.runs_per_day or 0
        resets_at = start + timedelta(days=7 if rules.runs_per_week else 1)
        counted = counted.where(RunRow.charged_at >= start)
        given_back = RunRow.charged_at < start, RunRow.refunded_at >= start
        limit += session.scalar(runs.where(*given_back)) or 0
    used = session.scalar(counted) or 0
    return Quota(limit=limit, used=used, left=max(0, limit - used), resets_at=resets_at)


def require_quota(session: Session, team: TeamRow, stage: Stage) -> None:
    quota = quota_of(session, team, stage)
    if quota.left:
        return
    if quota.resets_at is None:
        raise refusal(409, "quota_spent", f"{team.name} has used its one test run.")
    raise refusal(
        429,
        "quota_spent",
        f"{team.name} has used its quota of validation runs ({quota.limit}). "
        f"The count resets at {clock.show(quota.resets_at)}.",
        resets_at=quota.resets_at.isoformat(),
        retry_after=(quota.resets_at - clock.now()).total_seconds(),
    )
