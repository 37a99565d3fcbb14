"""A competition from its creation to its reveal."""

import json
import secrets
from datetime import datetime
from typing import Any, NamedTuple

from anyio import to_thread
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from blindtrial_eval.bundle.signing import new_signing_key
from blindtrial_eval.isolation.runtimes import Show
from blindtrial_eval.spec.commitment import commitment
from blindtrial_eval.spec.competition import Competition
from blindtrial_eval.spec.draws import SECRET_BYTES
from blindtrial_server import clock
from blindtrial_server.contest.baselines import align_baselines, check_baselines
from blindtrial_server.contest.callers import VISITOR
from blindtrial_server.contest.deadlines import end_overdue_runs
from blindtrial_server.contest.preparations import Preparing
from blindtrial_server.contest.published_rows import require_unseen_rows
from blindtrial_server.contest.run_endings import take_back
from blindtrial_server.contest.runs import runs_in
from blindtrial_server.contest.schedule import window
from blindtrial_server.contest.seal import require_final
from blindtrial_server.contest.series import (
    lock_competitions,
    lock_enrolment,
    series_named,
)
from blindtrial_server.contest.teams import align_teams
from blindtrial_server.errors import refusal
from blindtrial_server.store.tables import CompetitionRow, RunRow
from blindtrial_server.usecases import views
from blindtrial_server.usecases.competition_checks import (
    check_scoring,
    read_file,
    require_future_close,
    require_own_series,
)
from blindtrial_server.usecases.user import User

_NEWEST_FIRST = select(CompetitionRow).order_by(CompetitionRow.id.desc())


class CompetitionCard(NamedTuple):
    """What the home page says of a competition."""

    summary: views.CompetitionSummary
    domains: list[str]
    closes: datetime | None
    teaser: str


async def create_competition(
    user: User, file: dict[str, Any], wait: float | None
) -> views.CompetitionView | Preparing:
    """If it is not ready within `wait` seconds, say what is being done, to be asked again."""
    organizer = user.as_organizer()
    server = organizer.server
    require_own_series(organizer, file)

    def prepare(show: Show) -> Competition:
        if isinstance(slug := file.get("slug"), str) and slug.isprintable():
            with server.database.read() as session:
                _require_free_slug(session, slug)
        spec = read_file(file, None, server.settings, show)
        require_future_close(spec)
        check_scoring(spec, server.settings)
        check_baselines(spec, server.settings.allowed_modules)
        return spec

    spec = await server.preparations.take(["create", file], prepare, wait)
    return spec if isinstance(spec, Preparing) else await to_thread.run_sync(_create, user, spec)


def _create(user: User, spec: Competition) -> views.CompetitionView:
    with user.server.database.write() as session:
        lock_enrolment(session)
        competition = _add_competition(session, spec)
        align_teams(session, competition.series)
        align_baselines(session, competition)
        require_unseen_rows(competition)
        user.audit(session, "create", competition, commitment=competition.commitment)
        return views.view_competition(session, competition, VISITOR)


def _add_competition(session: Session, spec: Competition) -> CompetitionRow:
    secret = secrets.token_bytes(SECRET_BYTES)
    competition = CompetitionRow(
        slug=spec.slug,
        secret=secret,
        signing_key=new_signing_key(),
        spec_json=json.dumps(spec.stored()),
    )
    competition.commitment = commitment(spec, secret, competition.public_key)
    _require_free_slug(session, spec.slug)
    series = series_named(session, spec.series)
    lock_competitions(session, series)
    series.competitions.append(competition)
    session.flush()
    return competition


def _require_free_slug(session: Session, slug: str) -> None:
    # Slugs name files too, and some systems ignore letter case.
    alike = func.lower(CompetitionRow.slug) == slug.lower()
    if session.scalar(select(CompetitionRow.id).where(alike).limit(1)):
        message = f"There already is a competition {slug!r}; choose another slug."
        raise refusal(409, "slug_taken", message)


def list_competitions(user: User) -> list[CompetitionCard]:
    """Newest first."""
    with user.server.database.read() as session:
        return [
            CompetitionCard(
                summary=views.summarize(competition),
                domains=list(dict.fromkeys(task.domain for task in competition.spec.tasks)),
                closes=window(competition, "test").closes,
                teaser=competition.spec.description.strip().split("\n\n")[0][:1000],
            )
            for competition in session.scalars(_NEWEST_FIRST)
            if competition.is_readable
        ]


def get_competition(user: User, slug: str) -> views.CompetitionView:
    with user.reading(slug) as (session, competition):
        return views.view_competition(session, competition, user)


async def get_competition_in_a_batch(user: User, slug: str) -> views.CompetitionView:
    """As `get_competition`, for the route that every team asks before it opens a run."""

    def view(users: list[User]) -> list[views.CompetitionView]:
        with User(server=user.server).reading(slug) as (session, competition):
            return views.competition_views(session, competition, users)

    return await user.server.batches.run(("view", slug), view, user)


def close_competition(user: User, slug: str) -> views.CompetitionView:
    with user.as_organizer().locking(slug) as (session, competition):
        if competition.closed_at is None:
            competition.closed_at = clock.now()
            user.audit(session, "close", competition)
        end_overdue_runs(session, competition)
        return views.view_competition(session, competition, VISITOR)


def reveal_competition(user: User, slug: str) -> views.Revelation:
    """Publish the secret. That cannot be undone, so no scored run may follow it."""
    with user.as_organizer().locking(slug) as (session, competition):
        if not competition.revealed_at:
            require_final(session, competition)
            _take_back_scored_runs(session, competition)
            competition.revealed_at = clock.now()
            user.audit(session, "reveal", competition)
        return views.revelation_of(competition)


def _take_back_scored_runs(session: Session, competition: CompetitionRow) -> None:
    """Validation may close later than the test, and the reveal gives its lanes away."""
    unended = runs_in(competition).where(RunRow.ended_at.is_(None), RunRow.stage != "practice")
    for run in session.scalars(unended).all():
        if run.play == "hosted":
            message = (
                f"{run.team.name}'s {run.stage} upload was accepted and is still to be played. "
                f"Wait for it, or give it back: blindtrial refund {run.id}"
            )
            raise refusal(409, "run_under_way", message, run_id=run.id)
        # No board may change from now on. The team's earlier entry stands.
        take_back(session, run)


def get_revelation(user: User, slug: str) -> views.Revelation:
    with user.reading(slug) as (_, competition):
        return views.revelation_of(competition)
