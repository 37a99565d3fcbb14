"""Loads the competition that a row holds as JSON, once for each text."""

import json
from functools import lru_cache

from sqlalchemy.orm import object_session

from blindtrial_envs.errors import InputError
from blindtrial_envs.gym.host import Host
from blindtrial_eval.spec.competition import Competition
from blindtrial_eval.spec.reading import load_competition
from blindtrial_server.errors import log
from blindtrial_server.store.rows import Row


def spec_of(row: Row, spec_json: str) -> Competition | None:
    """None if a plug-in was removed, or a module is no longer allowed."""
    session = object_session(row)
    assert session, "read a competition inside its transaction"
    return _load_stored(spec_json, session.info["host"])


@lru_cache(maxsize=256)
def _load_stored(spec_json: str, host: Host) -> Competition | None:
    written = json.loads(spec_json)
    try:
        return load_competition(written, host)
    except InputError as error:
        # The text may quote G, so only the operator sees it.
        log.error("The competition %s cannot be loaded: %s", written["slug"], error)
        return None
