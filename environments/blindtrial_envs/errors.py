"""Every error that Blindtrial raises on purpose, branched by what the caller can do next.

BlindtrialError
├── InputError          mend the file, table or argument that the message names
│   ├── SpecError       a competition is wrong; `problems` says where and how
│   └── ActionError     a step's actions were refused, and nothing changed
├── AgentError          mend the agent
├── RefusedError        the server said no; `code` says why
└── UnreachableError    the server could not be reached; try again later
"""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any


class BlindtrialError(Exception):
    """The message names the cause; `code` is stable, for programs."""

    code = "error"


class InputError(BlindtrialError, ValueError):
    """A file, table or argument is wrong."""

    code = "invalid_input"


class SpecError(InputError):
    """`problems` maps each place in the competition, such as `tasks[0].episodes`, to its fault."""

    code = "invalid_competition"

    def __init__(self, problems: Mapping[str, str]) -> None:
        super().__init__(problems)
        self.problems = dict(problems)

    def __str__(self) -> str:
        return "\n".join(f"{place}: {fault}" for place, fault in self.problems.items())


class ActionError(InputError):
    """A step's actions do not fit the task."""

    code = "invalid_actions"


class AgentError(BlindtrialError):
    """An agent could not be loaded, built or rehearsed. `__cause__` is its own exception."""

    code = "agent_failed"


class RefusedError(BlindtrialError):
    """The server refused a request. `details` holds the other fields of its reply."""

    def __init__(
        self,
        message: str,
        code: str = "refused",
        status: int = 400,
        details: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(message)
        self.code = code
        self.status = status
        self.details = dict(details or {})


class UnreachableError(BlindtrialError):
    """The server did not answer, however often it was asked."""

    code = "unreachable"


def suggest(word: object, known: Iterable[str]) -> str:
    """Say what would be right in place of an unknown name.

    >>> suggest("episods", ["episodes", "steps"])
    "did you mean 'episodes'?"
    >>> suggest("colour", ["episodes", "steps"])
    'expected one of: episodes, steps'
    """
    names = {name.lower(): name for name in known}
    if nearest := get_close_matches(str(word).lower()[:100], names, n=1):
        return f"did you mean {names[nearest[0]]!r}?"
    return f"expected one of: {', '.join(names.values())}" if names else "none is known"
