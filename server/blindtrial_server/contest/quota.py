"""How many scored runs a team has left. Days start at 00:00 UTC, and weeks on Monday."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from pydantic import BaseModel
from sqlalchemy import bindparam, case, func, select
from sqlalchemy.orm import Session

from blindtrial_eval.spec.stages import Stage
from blindtrial_server import clock
from blindtrial_server.errors import refusal
from blindtrial_server.store.tables import RunRow, TeamRow

# The runs that count, against a quota and on a board.
CHARGED = RunRow.charged_at.is_not(None) & RunRow.refunded_at.is_(None)

_USED = CHARGED & (RunRow.charged_at >= bindparam("start"))
_GIVEN_BACK = (RunRow.charged_at < bindparam("start")) & (RunRow.refunded_at >= bindparam("start"))
_COUNTS = (
    select(RunRow.team_id, func.count(case((_USED, 1))), func.count(case((_GIVEN_BACK, 1))))
    .where(RunRow.team_id.in_(bindparam("teams")), RunRow.stage == bindparam("stage"))
    .group_by(RunRow.team_id)
)


class Quota(BaseModel):
    """The test stage's single run never resets.

    Refunding a run of an earlier day or week raises this one's `limit` by one.
    """

    limit: int
    used: int
    left: int
    resets_at: datetime | None


def quota_of(session: Session, team: TeamRow, stage: Stage) -> Quota:
    return quotas_of(session, [team], stage)[team.id]


def quotas_of(session: Session, teams: Sequence[TeamRow], stage: Stage) -> dict[int, Quota]:
    """By id, for teams of one competition. Practice has none."""
    if stage == "practice" or not teams:
        return {}
    limit, start, resets_at = 1, datetime.fromtimestamp(0, UTC), None
    if stage == "validation":
        rules = teams[0].competition.spec.validation
        start = clock.now().replace(hour=0, minute=0, second=0, microsecond=0)
        if rules.runs_per_week:
            start -= timedelta(days=start.weekday())
        limit = rules.runs_per_week or rules.runs_per_day or 0
        resets_at = start + timedelta(days=7 if rules.runs_per_week else 1)

    def quota(used: int, given_back: int) -> Quota:
        own = limit + given_back
        return Quota(limit=own, used=used, left=max(0, own - used), resets_at=resets_at)

    ids = [team.id for team in teams]
    rows = session.execute(_COUNTS, {"teams": ids, "stage": stage, "start": start})
    return dict.fromkeys(ids, quota(0, 0)) | {team: quota(*counts) for team, *counts in rows}


def require_quota(team: TeamRow, quota: Quota) -> None:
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
