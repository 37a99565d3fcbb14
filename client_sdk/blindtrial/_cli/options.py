"""The arguments and options that several commands take."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

CompetitionFile = Annotated[Path, Argument(help="A competition file.")]
Slug = Annotated[str, Argument(metavar="SLUG", help="The competition.")]
RunId = Annotated[str, Argument(metavar="RUN_ID")]
Reason = Annotated[str | None, Option(help="Kept in the audit log.")]
Limit = Annotated[int, Option(min=1, help="How many to show, newest first.")]
BoardStage = Annotated[
    str | None, Option(help="validation or test. [default: test, once it is unsealed]")
]
Url = Annotated[
    str | None,
    Option("--url", metavar="URL", help="[default: BLINDTRIAL_URL, or http://127.0.0.1:8000]"),
]
Token = Annotated[
    str | None, Option("--token", metavar="TOKEN", help="[default: BLINDTRIAL_TOKEN]")
]
AGENT_HELP = (
    "A .py file, file.py:Name, module:Name, a folder, a zip, or a reference agent such as sarsa."
)
AgentName = Annotated[str, Argument(help=AGENT_HELP)]
Params = Annotated[
    list[str] | None,
    Option("--param", metavar="KEY=VALUE", help="A keyword for the agent. Repeatable."),
]
ParamsFile = Annotated[
    Path | None,
    Option("--params", metavar="FILE", help="Keywords for the agent, as `tune` writes them."),
]
Seed = Annotated[
    int | None,
    Option(help="Seeds the agent, and picks unscored lanes. [default: its agent.toml's, or 0]"),
]


class By(StrEnum):
    copeland = "copeland"
    mean = "mean"
    median = "median"
    iqm = "iqm"


def time_or_none(typed: str) -> str | None:
    return None if typed.strip().lower() == "none" else typed
