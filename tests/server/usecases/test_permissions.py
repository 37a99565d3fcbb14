"""Use cases refuse the wrong caller themselves, whatever a door has checked."""

import asyncio
import inspect
from importlib import import_module

import pytest

from blindtrial_envs.errors import RefusedError
from blindtrial_server.usecases.user import User

ORGANIZERS_ONLY = {
    "amendments": "amend_competition get_file replace_competition",
    "competitions": "create_competition close_competition reveal_competition",
    "enrolment": "create_invite import_roster list_invites revoke_invite",
    "exports": "export_site export_table",
    "faults": "list_faults rule_on_fault",
    "jobs": "cancel_job list_jobs list_workers",
    "organizers": "add_organizer get_audit_log list_organizers remove_organizer",
    "people": "erase_person list_people move_person remove_person reset_person_token",
    "reruns": "accept_rerun discard_rerun get_rerun start_rerun",
    "runs": "refund_run",
    "runtime_files": "accept_runtime_files keep_runtime_files",
    "teams": "add_team disqualify_team extend_team list_teams remove_team rename_team "
    "reset_token restore_team",
}


@pytest.mark.parametrize(
    ("module", "name"),
    [(module, name) for module, names in ORGANIZERS_ONLY.items() for name in names.split()],
)
def test_an_organizers_use_case_refuses_others_before_it_touches_the_server(module, name):
    use_case = getattr(import_module(f"blindtrial_server.usecases.{module}"), name)
    arguments = [None] * (len(inspect.signature(use_case).parameters) - 1)
    for user, status in ((User(server=None), 401), (User(series_team_id=1, server=None), 403)):
        with pytest.raises(RefusedError) as raised:
            if inspect.iscoroutine(called := use_case(user, *arguments)):
                asyncio.run(called)
        assert raised.value.status == status
