"""What a competition file must pass, whether it creates a competition or amends one."""

from collections.abc import Mapping
from typing import Any

from blindtrial_envs.errors import SpecError
from blindtrial_eval.isolation.runtimes import Show
from blindtrial_eval.spec.competition import Competition
from blindtrial_eval.spec.limits import check_logs, check_playable
from blindtrial_eval.spec.reading import parse_competition
from blindtrial_eval.workers.worker import WorkersUnavailable
from blindtrial_server import clock
from blindtrial_server.contest.runtimes import with_agents_runtime, with_built_runtimes
from blindtrial_server.settings import Settings
from blindtrial_server.usecases.user import Staff


def require_own_series(organizer: Staff, file: Mapping[str, Any]) -> None:
    """Before anything is built for the file."""
    name = file.get("series")
    organizer.require_series(name.lower() if isinstance(name, str) else None)


def read_file(
    file: Mapping[str, Any], old: Competition | None, settings: Settings, show: Show
) -> Competition:
    pinned = with_built_runtimes(
        with_agents_runtime(file, old, settings, show), old, settings, show
    )
    show("Trying the environments")
    try:
        return parse_competition(pinned, settings.environment_host)
    except WorkersUnavailable as error:  # as when a runtime's NumPy cannot be imported
        raise SpecError({"tasks": str(error)}) from error


def require_future_close(spec: Competition) -> None:
    if (closes := spec.test.closes) and closes <= clock.now():
        fault = f"{clock.show(closes)} has passed; name a later time, or close it by hand"
        raise SpecError({"test.closes": fault})


def check_scoring(spec: Competition, settings: Settings) -> None:
    check_playable(spec)
    check_logs(spec, settings.max_action_log_bytes)
