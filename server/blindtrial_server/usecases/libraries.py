"""Settles which libraries an upload is played with, or refuses it for those that it cannot have."""

import sys

from packaging.requirements import Requirement
from sqlalchemy import select

from blindtrial_eval.hosted.libraries import (
    Libraries,
    install_more,
    installed_for,
    needs_more,
    require_met,
)
from blindtrial_eval.isolation.mounts import ask_interpreter
from blindtrial_eval.isolation.private_code import private_code
from blindtrial_eval.isolation.runtimes import build_runtime, trim_added
from blindtrial_eval.spec.competition import Competition
from blindtrial_server.settings import Settings
from blindtrial_server.store.tables import SubmissionRow
from blindtrial_server.usecases.user import User


def settle_libraries(user: User, slug: str, wanted: list[str]) -> Libraries:
    settings = user.server.settings
    with user.reading(slug) as (session, competition):
        spec, team_id = competition.spec, user.require_team(session, competition).id
        own = select(SubmissionRow.libraries).filter_by(team_id=team_id)
        latest = session.scalars(own.order_by(SubmissionRow.uploaded_at.desc()).limit(100)).all()
    libraries = Libraries(wanted=wanted, runtime=spec.hosted.runtime)
    if not wanted:
        return libraries
    if libraries.runtime is None:
        libraries.unchecked = settings.workers == 0 or bool(settings.scheduler)
        if not libraries.unchecked:
            _require_in_operators_python(wanted, settings)
        return libraries
    runtime = build_runtime(libraries.runtime, settings.home, lambda doing: None)
    if not needs_more(wanted, runtime, may_install=bool(spec.hosted.install)):
        return libraries
    libraries.most_bytes = spec.hosted.install_bytes
    trim_added(settings.home, settings.max_added_package_bytes)
    # The same list keeps its versions, and needs no download.
    for earlier in map(Libraries.model_validate, filter(None, latest)):
        if earlier.model_copy(update={"added": []}).model_dump() == libraries.model_dump():
            return earlier
    with user.server.installs.turn(team_id):
        install_more(libraries, runtime, settings.home, _hidden_packages(spec))
    return libraries


def _require_in_operators_python(wanted: list[str], settings: Settings) -> None:
    hidden = private_code(settings.allowed_modules, ask_interpreter(sys.executable))
    require_met(wanted, installed_for(str(settings.agent_python or sys.executable), hidden))


def _hidden_packages(spec: Competition) -> set[str]:
    """An agent could read them, and they may be the organizer's own."""
    runtimes = (task.runtime for task in spec.tasks if task.runtime)
    unshared = (own for own in runtimes if not own.is_shared(spec.methodology))
    return {Requirement(line).name for own in unshared for line in own.requirements}
