"""What an amendment will change. It is found by making the amendment, and rolling it back."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy.orm import Session

from blindtrial_server import clock
from blindtrial_server.contest.callers import VISITOR
from blindtrial_server.store.tables import CompetitionRow
from blindtrial_server.usecases.views import CompetitionView, view_competition


class Unconfirmed(Exception):
    """Nothing was changed. Asking again, having `agreed` to this `key`, makes the amendment."""

    def __init__(self, changes: dict[str, dict[str, Any]], effects: list[str]) -> None:
        self.changes, self.effects = changes, effects
        self.key = hashlib.sha256(json.dumps([changes, effects]).encode()).hexdigest()[:16]


class Standing(NamedTuple):
    """A competition as it is before an amendment, or after."""

    file: dict[str, Any]
    view: CompetitionView


def standing_of(session: Session, competition: CompetitionRow) -> Standing:
    file = competition.spec.written()
    # By name, so that a change is shown as `tasks.car.episodes`.
    for key in ("tasks", "baselines"):
        named = {item["name"]: item for item in file[key]}
        file |= {key: named, f"order of {key}": list(named)}
    return Standing(file, view_competition(session, competition, VISITOR))


def require_agreement(agreed: str, before: Standing, after: Standing) -> None:
    effects = list(_effects(before.view, after.view))
    preview = Unconfirmed(changes_between(before.file, after.file), effects)
    if preview.key != agreed:
        raise preview


def changes_between(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """For each key that differs, such as `test.closes`, its value `from` and `to`."""
    changes: dict[str, dict[str, Any]] = {}
    for key in {**old, **new}:
        before, after = old.get(key), new.get(key)
        if isinstance(before, dict) and isinstance(after, dict):
            changes |= {f"{key}.{inner}": x for inner, x in changes_between(before, after).items()}
        # As text, since the commitment tells 1 from 1.0.
        elif json.dumps(before, sort_keys=True) != json.dumps(after, sort_keys=True):
            changes[key] = {"from": before, "to": after}
    return changes


def _effects(before: CompetitionView, after: CompetitionView) -> Iterator[str]:
    for name, new in after.stages.items():
        old = before.stages[name]
        if new.closes != old.closes:
            yield f"The {name} stage closes {_when(new.closes)}, instead of {_when(old.closes)}."
        if new.state != old.state:
            yield f"The {name} stage is {old.state.words}, and will be {new.state.words} at once."
    if after.sealed != before.sealed:
        yield f"The test board will be {'sealed again' if after.sealed else 'unsealed'}."
    if after.commitment != before.commitment:
        yield (
            "This changes what decides scores, so a new commitment is published, runs under way "
            "end uncharged, and the baselines play again."
        )


def _when(moment: datetime | None) -> str:
    return f"at {clock.show(moment)}" if moment else "when you close it"
