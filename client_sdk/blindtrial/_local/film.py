"""Plays an agent on one local lane, and records one of its episodes."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from blindtrial_envs.drawing.video import FORMATS, Video, frame_seconds, record_episode
from blindtrial_envs.engine.lanes import Lanes
from blindtrial_envs.errors import ActionError, AgentError, InputError
from blindtrial_envs.spaces import Buffer
from blindtrial_eval.play.agents import Agent, lane_seeds
from blindtrial_eval.play.informed import local_task
from blindtrial_eval.play.players import Player, make_player
from blindtrial_eval.spec.arguments import whole_number
from blindtrial_eval.spec.competition import Competition
from blindtrial_eval.spec.draws import Draw, local_secret
from blindtrial_eval.spec.limits import check_size
from blindtrial_eval.spec.stages import MAX_LANES


def film_agent(
    competition: Competition,
    agent: Agent,
    task_name: str | None,
    out: Path,
    *,
    lane: int,
    episode: int | None,
    seed: int,
) -> Video:
    """The lane is the one that `evaluate` plays with this seed. `episode` counts from 0."""
    if out.suffix.lower() not in FORMATS:
        raise InputError(f"--out takes a file such as episode.gif or episode.mp4, not {out.name}.")
    if not out.parent.is_dir():
        raise InputError(f"There is no folder {out.parent} for the film.")
    if task_name is None and len(competition.tasks) > 1:
        names = ", ".join(task.name for task in competition.tasks)
        raise InputError(f"The competition has several tasks; give --task, one of {names}.")
    task = competition.task(task_name or competition.tasks[0].name)
    frame_seconds(task.dynamics)  # refuse before the agent is built
    check_size(competition, 1, scored=False)
    chosen = [whole_number("lane", lane, 0, MAX_LANES - 1)]
    draw = Draw(competition, local_secret(whole_number("seed", seed, 0)), "local")
    player = make_player(agent, local_task(draw, agent, task, chosen), lane_seeds(seed, chosen))
    with closing(player):
        lane_of = partial(draw.open, task, chosen)
        return record_episode(lane_of, partial(_actions, agent, player), episode, out)


def _actions(agent: Agent, player: Player, lanes: Lanes) -> Iterator[Buffer]:
    while True:
        actions, _ = player.act(lanes.latest())
        if player.faults:
            fault = player.faults[0]
            cause = None if isinstance(fault.error, ActionError) else fault.error
            raise AgentError(f"{agent.name} failed at {fault}") from cause
        yield actions
