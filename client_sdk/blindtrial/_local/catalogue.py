"""Domains described for people: by `blindtrial domains`, and in docs/domains.md."""

import inspect
import json
import math
from typing import TYPE_CHECKING, Any

from blindtrial_envs.parameters import COMMON_NAMES

if TYPE_CHECKING:
    from blindtrial_envs.domain import Domain


def describe_domain(domain: "Domain") -> dict[str, Any]:
    doc = inspect.cleandoc(domain.doc or domain.name)
    return {
        "name": domain.name,
        "version": domain.version,
        "summary": " ".join(doc.split("\n\n")[0].split()),
        "doc": doc,
        "observation_space": domain.observation_layout.to_json(),
        "action_space": domain.action_layout.to_json(),
        "max_episode_steps": domain.max_episode_steps,
        "parameters": [
            {
                "name": parameter.name,
                "default": _for_json(parameter.default),
                "allowed": parameter.allowed,
                "dimensions": parameter.dimensions,
                "common": parameter.name in COMMON_NAMES,
                "doc": parameter.doc,
            }
            for parameter in domain.all_parameters.values()
            if parameter.listed
        ],
    }


def describe_spaces(domain: "Domain") -> str:
    info = f" and the info {domain.info_layout.describe()}" if domain.info_layout else ""
    return (
        f"Observes {domain.observation_layout.describe()}{info}; "
        f"an action is {domain.action_layout.describe()}."
    )


def spell(value: Any) -> str:
    """A value as a competition file would write it, to six digits.

    >>> spell([True, 0.12345678, "fixed"])
    '[true, 0.123457, "fixed"]'
    """
    if isinstance(value, list):
        shown = [*map(spell, value[:12]), *["…"] * (len(value) > 12)]
        return f"[{', '.join(shown)}]"
    return f"{value:.6g}" if isinstance(value, float) else json.dumps(value, ensure_ascii=False)


def _for_json(value: Any) -> Any:
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
