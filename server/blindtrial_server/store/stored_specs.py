"""Turns a stored competition back into its model, once for each process."""

import json
from functools import lru_cache

from blindtrial_envs.errors import InputError
from blindtrial_eval.spec.competition import Competition
from blindtrial_eval.spec.reading import parse_competition
from blindtrial_server.errors import log


@lru_cache(maxsize=256)
def load_stored(spec_json: str, allowed_modules: tuple[str, ...]) -> Competition | None:
    """None if a plug-in was removed, or a module is no longer allowed."""
    written = json.loads(spec_json)
    try:
        return parse_competition(written, allowed_modules)
    except InputError as error:
        # The text may quote G, so only the operator sees it.
        log.error("The competition %s cannot be loaded: %s", written["slug"], error)
        return None
