"""A competition from its creation to its reveal. `amendments` changes one."""

import json
import secrets
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import func, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from blindtrial_eval.bundle.signing import new_signing_key
from blindtrial_eval.spec.commitment import commitment
from blindtrial_eval.spec.competition import Competition
from blindtrial_eval.spec.draws import SECRET_BYTES
from blindtrial_eval.spec.limits import check_logs, check_playable
from blindtrial_eval.spec.reading import parse_competition
from blindtrial_server import clock
from blindtrial_server.contest.baselines import align_baselines, check_baselines
from blindtrial_server.contest.callers import VISITOR
from blindtrial_server.contest.deadlines import end_overdue_runs
from blindtrial_server.contest.published_rows import require_unseen_rows
from blindtrial_server.contest.run_endings import take_back
from blindtrial_server.contest.schedule import window
from blindtrial_server.contest.seal import require_final
from blindtrial_server.errors import refusal
from blindtrial_server.store.tables import CompetitionRow, RunRow, TeamRow
from blindtrial_server.usecases.user import User
from blindtrial_server.usecases.views.competitions import (
    CompetitionSummary,
    CompetitionView,
    Revelation,
    revelation_of,
    summarize,
    view_competition,
)

_NEWEST_FIRST = select(CompetitionRow).order_by(CompetitionRow.id.desc())


class CompetitionCard(NamedTuple):
    """What the home page says of a competition."""

    summary: CompetitionSummary
    domains: list[str]
    closes: datetime | None
    teaser: str


def create_competition(user: User, file: dict[str, Any]) -> CompetitionView:
    settings = user.as_organizer().server.settings
    spec = parse_competition(file, settings.allowed_modules)
    check_playable(spec)
    check_logs(spec, settings.max_action_log_bytes)
    check_baselines(spec, settings.allowed_modules)
    with user.server.database.write() as session:
        competition = _add_competition(session, spec)
        align_baselines(session, competition)
        require_unseen_rows(competition)
        user.audit(session, "create", competition, commitment=competition.commitment)
        return view_competition(session, competition, VISITOR)


def _add_competition(session: Session, spec: Competition) -> CompetitionRow:
    secret = secrets.token_bytes(SECRET_BYTES)
    competition = CompetitionRow(
        slug=spec.slug,
        secret=secret,
        signing_key=new_signing_key(),
        spec_json=json.dumps(spec.stored()),
    )
    competition.commitment = commitment(spec, secret, competition.public_key)
    message = f"There already is a competition {spec.slug!r}; choose another slug."
    # Slugs name files too, and some systems ignore letter case.
    alike = func.lower(CompetitionRow.slug) == spec.slug.lower()
    if session.scalar(select(CompetitionRow.id).where(alike).limit(1)):
        raise refusal(409, "slug_taken", message)
    session.add(competition)
    try:
        session.flush()
    except IntegrityError:  # another server created it just now
        raise refusal(409, "slug_taken", message) from None
    return competition


def list_competitions(user: User) -> list[CompetitionCard]:
    """Newest first."""
    with user.server.database.read() as session:
        return [
            CompetitionCard(
                summary=summarize(competition),
                domains=list(dict.fromkeys(task.domain for task in competition.spec.tasks)),
                closes=window(competition, "test").closes,
                teaser=competition.spec.description.strip().split("\n\n")[0][:1000],
            )
            for competition in session.scalars(_NEWEST_FIRST)
            if competition.is_readable
        ]


def get_competition(user: User, slug: str) -> CompetitionView:
    with user.reading(slug) as (session, competition):
        return view_competition(session, competition, user)


def close_competition(user: User, slug: str) -> CompetitionView:
    with user.as_organizer().locking(slug) as (session, competition):
        if competition.closed_at is None:
            competition.closed_at = clock.now()
            user.audit(session, "close", competition)
        end_overdue_runs(session, competition)
        return view_competition(session, competition, VISITOR)


def reveal_competition(user: User, slug: str) -> Revelation:
    """Publish the secret. That cannot be undone, so no scored run may follow it."""
    with user.as_organizer().locking(slug) as (session, competition):
        if not competition.revealed_at:
            require_final(session, competition)
            _take_back_scored_runs(session, competition)
            competition.revealed_at = clock.now()
            user.audit(session, "reveal", competition)
        return revelation_of(competition)


def _take_back_scored_runs(session: Session, competition: CompetitionRow) -> None:
    """Validation may close later than the test, and the reveal gives its lanes away."""
    scored = select(RunRow).where(RunRow.ended_at.is_(None), RunRow.stage != "practice")
    unended = scored.join(TeamRow).filter_by(competition_id=competition.id)
    for run in session.scalars(unended).all():
        if run.play == "hosted":
            message = (
                f"{run.team.name}'s {run.stage} upload was accepted and is still to be played. "
                f"Wait for it, or give it back: blindtrial refund {run.id}"
            )
            raise refusal(409, "run_under_way", message, run_id=run.id)
        # No board may change from now on. The team's earlier entry stands.
        take_back(session, run)


def get_revelation(user: User, slug: str) -> Revelation:
    with user.reading(slug) as (_, competition):
        return revelation_of(competition)
