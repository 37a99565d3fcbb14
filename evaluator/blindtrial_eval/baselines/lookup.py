"""Turns whatever stands for an agent into one: code, `file.py:Name`, `module:Name` or a name."""

from collections.abc import Mapping
from typing import Any

from blindtrial_envs.errors import InputError, suggest
from blindtrial_eval.baselines import REFERENCE
from blindtrial_eval.play.agents import Agent, as_agent, import_agent


def find_agent(agent: Any, params: Mapping[str, Any] | None = None) -> Agent:
    if not isinstance(agent, str):
        return as_agent(agent, params)
    if agent in REFERENCE:
        return as_agent(import_agent(REFERENCE[agent]), params, agent)
    if ":" in agent or agent.endswith(".py"):
        return as_agent(import_agent(agent), params)
    raise InputError(
        f"There is no reference agent {agent!r}; {suggest(agent, REFERENCE)} "
        "(name your own as file.py:Name or module:Name)"
    )
