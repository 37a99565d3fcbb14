"""The commands of the Start page. They work as they are pasted, in this order."""

import shlex
from typing import Any, NamedTuple

from blindtrial_eval.spec.kit_layout import competition_place
from blindtrial_eval.spec.stages import Stage
from blindtrial_server.usecases.views import CompetitionView

# It asks, so that the page needs no placeholder and the shell's history keeps no token.
_ASK_FOR_TOKEN = "printf 'Token: '; read -rs BLINDTRIAL_TOKEN; export BLINDTRIAL_TOKEN"


class Steps(NamedTuple):
    """`stages` has, for each stage that can be played now, a command for each way to play it."""

    kit: str
    evaluate: str | None
    token: str
    stages: dict[Stage, dict[str, str]]


def steps_for(about: CompetitionView, address: str) -> Steps:
    slug, file = about.slug, competition_place(about.file).as_posix()
    kit = [
        f"export BLINDTRIAL_URL={shlex.quote(address)}",
        f"blindtrial fetch {slug} --kit {slug}",
        f"cd {slug}",
    ]
    at_home = all(map(_is_given, about.file["tasks"]))
    return Steps(
        kit="\n".join(kit),
        evaluate=f"blindtrial evaluate {file} agent random" if at_home else None,
        token=_ASK_FOR_TOKEN,
        stages={stage: ways for stage in about.stages if (ways := _ways(about, stage))},
    )


def _is_given(task: dict[str, Any]) -> bool:
    """Not if its files are withheld, or its code is a module of the server's."""
    runtime = task.get("runtime", {})
    if runtime.get("withheld"):
        return False
    has_own_code = runtime.get("requirements") or runtime.get("files")
    return bool(has_own_code) or task["domain"].count(":") < 2


def _ways(about: CompetitionView, name: Stage) -> dict[str, str]:
    stage, slug, ways = about.stages[name], about.slug, {}
    if (stage.closed and not stage.open) or (stage.quota and not stage.quota.left):
        return {}
    if stage.open and stage.play != "hosted":
        ways["remote"] = f"blindtrial run {slug} agent --stage {name}"
    if stage.open and stage.play != "remote":
        ways["hosted"] = f"blindtrial submit {slug} agent --stage {name} --wait"
    if name == "test" and stage.play != "remote" and not stage.closed:
        ways["nominate"] = f"blindtrial submit {slug} agent --nominate"
    return ways
