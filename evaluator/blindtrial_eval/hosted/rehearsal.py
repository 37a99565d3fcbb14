"""Tries a submission on made-up observations, so that a typo costs no hosted run."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from blindtrial_eval.hosted.players import CommandPlayer, PythonPlayer
from blindtrial_eval.hosted.submission.manifest import read_manifest
from blindtrial_eval.isolation.bubblewrap import Sandbox
from blindtrial_eval.isolation.process import AgentProcess
from blindtrial_eval.play.agents import lane_seeds
from blindtrial_eval.play.rehearsal import made_up_steps
from blindtrial_eval.protocol.task import Task
from blindtrial_eval.spec.hosted import HostedSpec


class Flop(NamedTuple):
    """The agent has seen nothing hidden, so its team may read all of this."""

    failure: str
    output: str
    error: str


def rehearse_submission(
    sandbox: Sandbox, folder: Path, task: Task, limits: HostedSpec, cancelled: Callable[[], bool]
) -> Flop | None:
    manifest = read_manifest(folder)
    kind = CommandPlayer if manifest.command else PythonPlayer
    with closing(AgentProcess(sandbox, folder, limits, manifest.command, cancelled)) as process:
        player = kind(process, task, manifest, lane_seeds(manifest.seed, [0])[0])
        for step in made_up_steps(task, 1):
            player.act(step)
            if player.failed:
                break
    if player.failed is None:
        return None
    return Flop(player.failed.failure, process.output.decode(errors="replace"), player.failed.text)
