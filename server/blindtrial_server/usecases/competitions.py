"""Creates, finds and closes competitions."""

import json
import secrets

from sqlalchemy import func, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from blindtrial_eval.bundle.signing import new_signing_key
from blindtrial_eval.spec.commitment import commitment
from blindtrial_eval.spec.competition import Competition
from blindtrial_eval.spec.draws import SECRET_BYTES
from blindtrial_server import clock
from blindtrial_server.contest.audit import record
from blindtrial_server.contest.baselines import align_baselines
from blindtrial_server.contest.deadlines import end_overdue_runs
from blindtrial_server.contest.seal import note_unsealing
from blindtrial_server.errors import refusal
from blindtrial_server.store.tables import CompetitionRow


def create_competition(session: Session, organizer: str, spec: Competition) -> CompetitionRow:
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
    align_baselines(session, competition)
    record(session, organizer, "create", competition, commitment=competition.commitment)
    return competition


def find_competition(session: Session, slug: str, *, lock: bool = False) -> CompetitionRow:
    """Whatever admits, charges or ends a run takes the `lock` first, so that these take turns.

    Taking it also records that the test board is unsealed, before a change can hide that.
    """
    query = select(CompetitionRow).filter_by(slug=slug)
    if lock:
        # The session may hold the row as it was before the lock.
        query = query.with_for_update().execution_options(populate_existing=True)
    # PostgreSQL refuses to look for text with a NUL in it.
    found = session.scalars(query).first() if slug.isprintable() else None
    if found is None:
        raise refusal(404, "competition_not_found", f"There is no competition {slug!r:.80}.")
    if lock and found.is_readable:
        note_unsealing(session, found)
    return found


def all_competitions(session: Session) -> list[CompetitionRow]:
    newest_first = session.scalars(select(CompetitionRow).order_by(CompetitionRow.id.desc()))
    return [competition for competition in newest_first if competition.is_readable]


def close_competition(session: Session, organizer: str, competition: CompetitionRow) -> None:
    if competition.closed_at is None:
        competition.closed_at = clock.now()
        record(session, organizer, "close", competition)
    end_overdue_runs(session, competition)
