"""Whose fault it was. An agent's failure is a result; the platform's is raised, to be retried."""

from typing import Literal

from blindtrial_envs.errors import BlindtrialError

Failure = Literal[
    "error",
    "invalid_action",
    "cpu_limit",
    "step_limit",
    "bank_limit",
    "memory_limit",
    "process_limit",
    "output_limit",
    "timeout",
]


class SandboxUnavailable(BlindtrialError):
    """The sandbox did not start. None of the agent's code has run."""

    code = "sandbox_unavailable"


class SandboxKilled(BlindtrialError):
    """Something outside the sandbox killed it, or part of it, while the agent kept its limits."""

    code = "sandbox_killed"


class LaneCancelled(BlindtrialError):
    """The caller no longer wanted the lane, so it has no result."""

    code = "cancelled"


class NotForkable(Exception):
    """No copy can be made of a template. It is nobody's fault: start the code anew."""


class AgentFailed(Exception):
    """Ends a lane. `text` may be the agent's own, and so is sealed with its output."""

    def __init__(self, failure: Failure, text: str) -> None:
        super().__init__(failure, text)
        self.failure = failure
        self.text = text
