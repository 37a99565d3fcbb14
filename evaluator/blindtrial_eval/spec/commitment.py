"""Binds an organizer, from the start, to a secret, a signing key and all that decides a score."""

import hmac
import json
from typing import Any

from blindtrial_eval.spec.competition import Competition


def scoring_part(competition: Competition) -> dict[str, Any]:
    """What decides scores and places. Titles, deadlines, quotas and baselines do not."""
    stored, limits = competition.stored(), competition.hosted.action_limits
    return {
        **{key: stored[key] for key in ("format", "slug", "methodology", "ranking", "tasks")},
        "practice": {"thetas": competition.practice.thetas},
        "validation": {"lanes": competition.validation.lanes},
        "test": {"lanes": competition.test.lanes},
        **({"hosted": limits} if limits else {}),
    }


def commitment(competition: Competition, secret: bytes, public_key: str | None = None) -> str:
    """Keyed by the secret, so that nobody can test a guess at G against it.

    `public_key` checks the competition's signatures. Those created by 0.1.0 have none.
    """
    bound = scoring_part(competition) | ({"public_key": public_key} if public_key else {})
    text = json.dumps(bound, sort_keys=True, separators=(",", ":"))
    return hmac.digest(secret, text.encode(), "sha256").hex()
