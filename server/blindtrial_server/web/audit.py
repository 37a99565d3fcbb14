"""An entry of the audit log, as a sentence.

>>> in_words("amend", {"changes": {"test.closes": {"from": None, "to": "2027-03-01T12:00:00Z"}}})
'Amended the competition: test.closes from unset to 2027-03-01 12:00:00 UTC.'
"""

import re
from collections.abc import Mapping
from datetime import datetime
from string import Formatter
from typing import Any

from blindtrial_eval.files.phrases import count, listing
from blindtrial_server import clock

SENTENCES = {
    "create": "Created the competition",
    "amend": "Amended the competition: {changes}",
    "close": "Closed the competition",
    "reveal": "Revealed the secret",
    "add_team": "Added the team {team}",
    "import_roster": "Imported a roster",
    "invite": "Made invite {invite}",
    "revoke_invite": "Revoked invite {invite}",
    "reset_token": "Reset a token",
    "make_token": "{student_id} made a token of their own",
    "rename_team": "Renamed the team {team} to {to}",
    "remove_team": "Removed the team {team}",
    "move_person": "Moved {student_id}",
    "remove_person": "Removed {student_id}",
    "erase_person": "Erased a person's details",
    "disqualify": "Disqualified {team}",
    "restore": "Restored {team}",
    "extend": "Extended the {stage} stage for {team}, to {closes}",
    "withdraw_extension": "Withdrew the {stage} extension of {team}",
    "refund": "Refunded the {stage} run {run} of {team}",
    "rule": "Ruled on the {stage} run {run} of {team}: {ruling}",
    "cancel_job": "Cancelled the job of the run {run} of {team}",
    "replay": "Started a replay of the {stage} stage",
    "accept_replay": "Accepted the replay of the {stage} stage",
    "discard_replay": "Discarded the replay of the {stage} stage",
    "add_organizer": "Added the organizer {name}",
    "remove_organizer": "Removed the organizer {name}",
}
_RULINGS = {
    "again": "it is to be played again",
    "void": "its faulted lanes count for nobody",
    "count": "its faulted lanes count as failed",
}
_LABELS = {"max_teams": "most teams", "lanes": "faulted lanes", "fault": "at fault"}
_MOMENT = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)")
_LONGEST = 600


def in_words(action: str, details: Mapping[str, Any]) -> str:
    """Details that the action's sentence has no place for follow it, so that none is hidden."""
    sentence = SENTENCES.get(action, action.replace("_", " ").capitalize())
    placed = [key for _, key, _, _ in Formatter().parse(sentence) if key]
    said = [sentence.format_map({key: _detail(key, details.get(key)) for key in placed})]
    for key, value in details.items():
        if key not in placed:
            label = _LABELS.get(key, key.replace("_", " "))
            said.append(f"{label.capitalize()}: {_detail(key, value)}")
    return " ".join(f"{part.removesuffix('.')}." for part in said)


def _detail(key: str, value: Any) -> str:
    match key, value:
        case "run", str():
            return value[:8]
        case "ruling", str():
            return _RULINGS.get(value, value)
        case "changes", dict():
            return "; ".join(f"{name} {_change(change)}" for name, change in value.items())
        case "moved", list():
            return listing([f"{x['student_id']} from {x['left']} to {x['joined']}" for x in value])
        case "lanes", dict() if value:
            return listing([f"{count(number, 'lane')} of {task}" for task, number in value.items()])
    return value_in_words(value)


def _change(change: Any) -> str:
    if not isinstance(change, dict):
        return str(change)
    return f"from {value_in_words(change.get('from'))} to {value_in_words(change.get('to'))}"


def value_in_words(value: Any) -> str:
    """A value of a competition file or of the log, without brackets or quotes."""
    match value:
        case None | "":
            return "unset"
        case bool():
            return "yes" if value else "no"
        case dict():
            words = ", ".join(f"{key} {_inner(own)}" for key, own in value.items()) or "none"
        case list():
            words = ", ".join(map(_inner, value[:_LONGEST])) or "none"
        case str() if _MOMENT.fullmatch(value):
            try:
                words = clock.show(datetime.fromisoformat(value))
            except (ValueError, OverflowError):  # a team may be called anything
                words = value
        case _:
            words = str(value)
    return words if len(words) <= _LONGEST else f"{words[:_LONGEST]}…"


def _inner(value: Any) -> str:
    words = value_in_words(value)
    return f"({words})" if isinstance(value, dict | list) else words
