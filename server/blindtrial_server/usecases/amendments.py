"""Changes a competition that exists, as far as what has been played allows."""

import json
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from anyio import to_thread
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from blindtrial_envs.errors import SpecError
from blindtrial_eval.isolation.runtimes import Show
from blindtrial_eval.spec.commitment import commitment, scoring_part
from blindtrial_eval.spec.competition import Competition
from blindtrial_eval.spec.reading import load_competition
from blindtrial_server import clock
from blindtrial_server.contest.baselines import align_baselines, check_baselines
from blindtrial_server.contest.callers import VISITOR
from blindtrial_server.contest.deadlines import end_overdue_runs
from blindtrial_server.contest.preparations import Preparing
from blindtrial_server.contest.published_rows import require_unseen_rows
from blindtrial_server.contest.run_endings import end_run, take_back
from blindtrial_server.contest.runs import runs_in
from blindtrial_server.contest.runtimes import with_agents_runtime
from blindtrial_server.contest.schedule import refuse_once_revealed
from blindtrial_server.contest.series import (
    move_to_series,
)
from blindtrial_server.contest.teams import align_teams
from blindtrial_server.errors import refusal
from blindtrial_server.settings import Settings
from blindtrial_server.store.tables import CompetitionRow, EditionRow, RunRow, TeamRow
from blindtrial_server.usecases import views
from blindtrial_server.usecases.amendment_preview import (
    changes_between,
    require_agreement,
    standing_of,
)
from blindtrial_server.usecases.competition_checks import (
    check_scoring,
    read_file,
    require_future_close,
    require_own_series,
)
from blindtrial_server.usecases.user import Staff, User

_ALWAYS_FREE = "title", "description", "series", "practice"
_QUOTAS = "runs_per_day", "runs_per_week"
# Too long for the audit log, which names them without their values.
_LONG_KEYS = "description", "tasks"


class AmendedView(views.CompetitionView):
    changed: list[str]


def get_file(user: User, slug: str) -> dict[str, Any]:
    """The whole competition, as a file that amends nothing would hold it."""
    with user.as_organizer().reading(slug) as (_, competition):
        return competition.spec.written()


async def replace_competition(
    user: User, slug: str, file: dict[str, Any], wait: float | None, agreed: str | None = None
) -> AmendedView | Preparing:
    organizer = user.as_organizer()
    settings = organizer.server.settings
    require_own_series(organizer, file)

    def change(old: Competition, show: Show) -> Competition:
        return read_file(_with_versions(file, old), old, settings, show)

    return await _amend(organizer, slug, ["replace", file], change, wait, agreed)


async def amend_competition(
    user: User, slug: str, changes: dict[str, Any], wait: float | None, agreed: str | None = None
) -> AmendedView | Preparing:
    organizer = user.as_organizer()
    settings = organizer.server.settings
    if "series" in changes:
        require_own_series(organizer, changes)

    def change(old: Competition, show: Show) -> Competition:
        written = _patched(old, changes)
        if changes.keys().isdisjoint(("tasks", "methodology")):
            pinned = with_agents_runtime(written, old, settings, show)
            return load_competition(pinned, settings.environment_host)
        return read_file(_with_versions(written, old), old, settings, show)

    return await _amend(organizer, slug, ["patch", changes], change, wait, agreed)


async def _amend(
    user: Staff,
    slug: str,
    request: list[Any],
    change: Callable[[Competition, Show], Competition],
    wait: float | None,
    agreed: str | None,
) -> AmendedView | Preparing:
    """The slow part holds no lock, so it is done again if another amendment comes in between.

    If `agreed` is given, and is not the key of what the amendment would do, raise `Unconfirmed`.
    """

    def current() -> tuple[str, Competition]:
        with user.reading(slug) as (_, competition):
            return competition.spec_json, competition.spec

    def prepare(old: Competition, show: Show) -> Competition:
        new = change(old, show)
        _check_amendment(old, new, user.server.settings)
        return new

    def apply(stored: str, new: Competition) -> AmendedView | None:
        with user.locking_series(slug) as (session, competition):
            if competition.spec_json != stored:
                return None
            before = standing_of(session, competition)
            changed = _apply_amendment(session, user, competition, new)
            if agreed is not None:
                require_agreement(agreed, before, standing_of(session, competition))
            view = views.view_competition(session, competition, VISITOR)
            return AmendedView(**dict(view), changed=changed)

    while True:
        stored, old = await to_thread.run_sync(current)
        new = await user.server.preparations.take([*request, stored], partial(prepare, old), wait)
        if isinstance(new, Preparing):
            return new
        if amended := await to_thread.run_sync(apply, stored, new):
            return amended


def _with_versions(file: Mapping[str, Any], old: Competition) -> Mapping[str, Any]:
    """A task that names no version keeps its own, so that the same file changes nothing."""
    if not isinstance(tasks := file.get("tasks"), list):
        return file

    def with_version(task: Any) -> Any:
        named = isinstance(task, dict) and (task.get("name"), task.get("domain"))
        same = next((own for own in old.tasks if (own.name, own.domain) == named), None)
        return {"version": same.version} | task if same else task

    return {**file, "tasks": list(map(with_version, tasks))}


def _patched(spec: Competition, changes: Mapping[str, Any]) -> dict[str, Any]:
    """The competition with some keys changed. A section is merged, and None removes a key."""
    written = spec.stored()
    validation = changes.get("validation")
    if isinstance(validation, dict) and any(map(validation.get, _QUOTAS)):
        # A new quota replaces the old one, whichever period that had.
        written["validation"] |= dict.fromkeys(_QUOTAS)
    for key, value in changes.items():
        merges = isinstance(value, dict) and isinstance(written.get(key), dict)
        written[key] = _without_nulls(written[key] | value) if merges else value
    return _without_nulls(written)


def _check_amendment(old: Competition, new: Competition, settings: Settings) -> None:
    """This may build `gym:` environments, so call it before taking the lock."""
    if new.slug != old.slug:
        raise SpecError({"slug": f"is {new.slug!r}, but {old.slug!r} cannot be renamed"})
    if new.test.closes != old.test.closes:
        require_future_close(new)
    if new.tuning_set or _scoring_changes(old, new):
        check_scoring(new, settings)
    new.require_graded_baselines()
    if new.baselines != old.baselines or _scoring_changes(old, new):
        check_baselines(new, settings.allowed_modules)


def _apply_amendment(
    session: Session, user: User, competition: CompetitionRow, new: Competition
) -> list[str]:
    """Put `new`, which `_check_amendment` has passed, in force. Return the keys that changed."""
    old = competition.spec
    changes = changes_between(old.stored(), new.stored())
    if not changes:
        return []
    if any(key.partition(".")[0] not in _ALWAYS_FREE for key in changes):
        what = "only its title, description, series and practice can change"
        refuse_once_revealed(competition, what)
    if bool(old.pseudonyms) != bool(new.pseudonyms):
        _require_no_test_run(session, competition)
    if scoring := _scoring_changes(old, new):
        refuse_once_revealed(competition, "nothing that decides a score can change")
        _require_no_scored_run(session, competition, scoring)
        _retire_edition(session, competition)
        competition.commitment = commitment(new, competition.secret, competition.public_key)
    # Closing by hand stands until the organizer names a new close for the test stage.
    if "test.closes" in changes and new.test.closes and new.test.closes > clock.now():
        competition.closed_at = None
    competition.spec_json = json.dumps(new.stored())
    competition.revision += 1
    if "series" in changes:
        move_to_series(session, competition, new.series)
    if changes.keys() & {"series", "pseudonyms", "baselines"}:
        align_teams(session, competition.series)
    if scoring:
        require_unseen_rows(competition)
    if scoring or "baselines" in changes:
        align_baselines(session, competition)
    end_overdue_runs(session, competition)
    shown = {key: "changed" if key in _LONG_KEYS else change for key, change in changes.items()}
    published = competition.commitment if scoring else None
    user.audit(session, "amend", competition, changes=shown, commitment=published)
    return list(changes)


def _without_nulls(section: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in section.items() if value is not None}


def _scoring_changes(old: Competition, new: Competition) -> list[str]:
    return list(changes_between(scoring_part(old), scoring_part(new)))


def _require_no_scored_run(session: Session, competition: CompetitionRow, keys: list[str]) -> None:
    # A refunded run counts too: its scores have been seen.
    begun = runs_in(competition).where(RunRow.charged_at.is_not(None), ~TeamRow.baseline)
    if session.scalar(begun.limit(1)):
        message = (
            f"A team has played a scored run, so what decides scores can no longer change: "
            f"{', '.join(keys)}. Undo that change, or create a new competition."
        )
        raise refusal(409, "scores_exist", message, keys=keys)


def _require_no_test_run(session: Session, competition: CompetitionRow) -> None:
    begun = runs_in(competition).where(RunRow.stage == "test", RunRow.charged_at.is_not(None))
    if session.scalar(begun.where(~TeamRow.baseline).limit(1)):
        message = (
            "A team has played its test run, and its receipt names it as the board does, "
            "so `pseudonyms` can no longer change."
        )
        raise refusal(409, "scores_exist", message, keys=["pseudonyms"])


def _retire_edition(session: Session, competition: CompetitionRow) -> None:
    """Keep the old rules, by which the runs so far are still read, and let none of them go on."""
    runs = runs_in(competition).where(RunRow.ended_at.is_(None) | TeamRow.baseline)
    for run in session.scalars(runs).all():
        end_run(session, run, "amended")
        take_back(session, run)
    edition = EditionRow(commitment=competition.commitment, spec_json=competition.spec_json)
    competition.editions.append(edition)
    session.flush()
    teams = select(TeamRow.id).filter_by(competition_id=competition.id)
    current = update(RunRow).where(RunRow.team_id.in_(teams)).filter_by(edition_id=None)
    session.execute(current.values(edition_id=edition.id))
