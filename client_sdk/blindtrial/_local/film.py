"""Plays an agent on one local lane, and films one of its episodes."""

import math
from collections.abc import Iterator
from contextlib import closing

from blindtrial_envs.drawing.film import Film, film_episode, find_artist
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
    *,
    lane: int,
    episode: int | None,
    seed: int,
) -> Film:
    """The lane is the one that `evaluate` plays with this seed. `episode` counts from 0."""
    if task_name is None and len(competition.tasks) > 1:
        names = ", ".join(task.name for task in competition.tasks)
        raise InputError(f"The competition has several tasks; give --task, one of {names}.")
    task = competition.task(task_name or competition.tasks[0].name)
    find_artist(task.domain)  # refuse before the agent is built
    check_size(competition, 1, scored=False)
    chosen = [whole_number("lane", lane, 0, MAX_LANES - 1)]
    draw = Draw(competition, local_secret(whole_number("seed", seed, 0)), "local")
    player = make_player(agent, local_task(draw, agent, task, chosen), lane_seeds(seed, chosen))
    with closing(player), closing(draw.open(task, chosen)) as lanes:
        return film_episode(lanes, _actions(agent, player, lanes), episode, max_seconds=math.inf)


def _actions(agent: Agent, player: Player, lanes: Lanes) -> Iterator[Buffer]:
    while True:
        actions, _ = player.act(lanes.latest())
        if player.faults:
            fault = player.faults[0]
            cause = None if isinstance(fault.error, ActionError) else fault.error
            raise AgentError(f"{agent.name} failed at {fault}") from cause
        yield actions
