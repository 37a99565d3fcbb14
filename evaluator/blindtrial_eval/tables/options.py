"""What the user has said about their scores, and how to ask for more."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from blindtrial_envs.errors import InputError


@dataclass(frozen=True)
class TableOptions:
    """`blindtrial compare --help` describes each choice."""

    agent_column: str | None = None
    score_column: str | None = None
    trial: Sequence[str] = ()
    group: Sequence[str] = ()
    checkpoint: str | None = None
    decimal: str | None = None
    blanks_fail: bool = False
    unmatched: bool = False
    pool: bool = False
    # Whether the tasks of a union stay apart, as a scale or a comparison of curves needs.
    names_tasks: bool = False
    agents: Sequence[str] = ()
    files: str | None = None
    run_is: str | None = None
    final: float = 0.1
    until: float | None = None
    rows: str | None = None

    def __post_init__(self) -> None:
        if self.pool and self.group:
            raise InputError("Choose one of --pool and --group.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"The decimal mark must be '.' or ',', not {self.decimal!r}.")
        if not 0 <= self.final <= 1:
            raise InputError(f"--final is a share of the steps, from 0 to 1, not {self.final}.")
        if self.until is not None and not self.until > 0:
            raise InputError(f"--until is a step above 0, not {self.until}.")
        if self.run_is not in (None, "file", "folder") or self.rows not in (None, "runs", "lanes"):
            raise InputError("run_is must be 'file' or 'folder', and rows 'runs' or 'lanes'.")

    def agent_of(self, run: str) -> str | None:
        """The agent whose words are in a run's name; the longest wins. `NAME=WORDS` renames.

        >>> TableOptions(agents=["ppo", "big=ppo_512"]).agent_of("logs/PPO_512_1")
        'big'
        """
        for given in sorted(self.agents, key=lambda given: -len(given.split("=", 1)[-1])):
            words = re.escape(given.split("=", 1)[-1])
            if re.search(rf"(?<![^\W_]){words}(?![^\W_])", run, re.IGNORECASE):
                return given.partition("=")[0]
        return None


class Question(InputError):
    """What was found, and the answers: each is a list of options that would settle it."""

    def __str__(self) -> str:
        return self.asked("")

    def asked(self, command: str) -> str:
        found, *answers = filter(None, self.args)
        lines = (f"\n  {command} {shlex.join(answer)}" for answer in answers[:8])
        lead = f" {'Run' if command else 'Pass'}{' one of' * (len(answers) > 1)}:"
        return f"{found}{lead if answers else ''}{''.join(lines)}"


def each(option: str, values: Sequence[str]) -> list[str]:
    return [word for value in values for word in (option, value)]
