"""Which agents a server will play outside the sandbox."""

from collections.abc import Collection

from blindtrial_envs.errors import suggest
from blindtrial_envs.gym.finding import forbidden_module
from blindtrial_eval.baselines import REFERENCE


def forbidden_baseline(agent: str, allowed_modules: Collection[str]) -> str | None:
    module, colon, _ = agent.rpartition(":")
    if agent in REFERENCE:
        return None
    if agent.endswith(".py") or module.endswith(".py"):
        return "a server plays no files: name a reference agent, or module:Name"
    if not colon:
        return f"there is no reference agent {agent!r}; {suggest(agent, REFERENCE)}"
    return forbidden_module(module, allowed_modules)
