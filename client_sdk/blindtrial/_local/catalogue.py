"""Domains described for people: by `blindtrial domains`, and in docs/domains.md."""

import inspect
import json
from typing import Any

from gymnasium.spaces import Discrete

from blindtrial_envs.domain import COMMON_NAMES, Domain
from blindtrial_envs.step import Space
from blindtrial_eval.protocol.task import space_to_json


def describe_domain(domain: Domain) -> dict[str, Any]:
    doc = inspect.cleandoc(domain.doc or domain.name)
    return {
        "name": domain.name,
        "version": domain.version,
        "summary": " ".join(doc.split("\n\n")[0].split()),
        "doc": doc,
        "observation_space": space_to_json(domain.observation_space),
        "action_space": space_to_json(domain.action_space),
        "max_episode_steps": domain.max_episode_steps,
        "parameters": [
            {
                "name": parameter.name,
                "default": _finite(parameter.default),
                "allowed": parameter.allowed,
                "dimensions": parameter.dimensions,
                "common": parameter.name in COMMON_NAMES,
                "doc": parameter.doc,
            }
            for parameter in domain.all_parameters.values()
        ],
    }


def describe_space(space: Space) -> str:
    if isinstance(space, Discrete):
        return f"one of {space.n}"
    return f"{' × '.join(map(str, space.shape)) or 1} number{'s' * (space.low.size != 1)}"


def describe_spaces(domain: Domain) -> str:
    return (
        f"Observes {describe_space(domain.observation_space)}; "
        f"an action is {describe_space(domain.action_space)}."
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


def _finite(value: Any) -> Any:
    return str(value) if isinstance(value, float) and not abs(value) < float("inf") else value
