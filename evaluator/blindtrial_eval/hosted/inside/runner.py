"""Plays a Python agent on one lane, with the players that every other route uses."""

import errno
import gc
import json
import os
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from blindtrial_envs.errors import ActionError, AgentError, InputError
from blindtrial_envs.spaces import action_layout, info_layout, observation_layout
from blindtrial_envs.step import DONE, RESTING, Step
from blindtrial_eval.baselines.lookup import find_agent
from blindtrial_eval.hosted.inside import channel
from blindtrial_eval.isolation.errors import Failure
from blindtrial_eval.isolation.tracer import fork_point
from blindtrial_eval.play.generators import Generators
from blindtrial_eval.play.keywords import Keywords, first_keywords
from blindtrial_eval.play.players import LanePlayer, Player, make_player
from blindtrial_eval.protocol.task import task_from_json

# Takes one lane's observation, reward, flags and info, if any; returns the action as it travels.
Answer = Callable[[NDArray[Any], float, int, Any], bytes]

_WHOLE = int, np.integer
_NO_THREAD = "can't start new thread"


def run() -> None:
    # The channel moves out of the way: even a C library's prints go to the output.
    with os.fdopen(os.dup(0), "rb") as steps, os.fdopen(os.dup(1), "wb") as answers:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        runner = os.getpid()
        try:
            _play(steps, answers)
        except BaseException as error:
            if os.getpid() == runner:  # a fork that calls sys.exit comes this way too
                answers.write(channel.encode_failure(_failure(error), _describe(error)))


def _play(steps: IO[bytes], answers: IO[bytes]) -> None:
    sys.argv[1:] = []
    sys.path.append(str(Path.cwd()))
    agent = find_agent(**json.loads(steps.readline()))
    fork_point()
    opening = json.loads(steps.readline())
    task, seed = task_from_json(opening["task"]), opening["seed"]
    # A lane that is played again scores the same, even if its agent forgets its seed.
    Generators(seed).__enter__()
    player = make_player(agent, task, [seed])
    timing = player.keywords if isinstance(player, LanePlayer) else first_keywords(task)
    answer = (
        _lane_answers(player) if isinstance(player, LanePlayer) else _batch_answers(player, timing)
    )
    layout = observation_layout(task.observation_space)
    shape, dtype, start = (1, *layout.shape), layout.dtype, channel.REWARD.size
    info, timed = info_layout(task.info_space), bool(task.ticks_per_second)
    end = start + layout.nbytes + (info.nbytes if info else 0) + 1
    limited, timing_end = "time_left" in timing, end + channel.TIMING.size * timed
    size = timing_end + channel.TIME_LEFT.size * limited
    if limited:
        player.start_up()
        gc.freeze()  # or one action would pay for a sweep through all that has been imported
    while step := bytearray(steps.read(size)):
        (reward,), flags = channel.REWARD.unpack_from(step), step[end - 1]
        if timed:
            timing["decider"], timing["elapsed"] = channel.TIMING.unpack_from(step, end)
        if limited:
            (timing["time_left"],) = channel.TIME_LEFT.unpack_from(step, timing_end)
        shown = info and info.view(step, start + layout.nbytes, 1)
        action = answer(np.ndarray(shape, dtype, step, start), reward, flags, shown)
        if flags & DONE:
            break
        answers.write((channel.ACTION + action).ljust(channel.SHORTEST_ANSWER, b"\0"))
        answers.flush()
    player.close()


def _batch_answers(player: Player, timing: Keywords) -> Answer:
    def answer(observations: NDArray[Any], reward: float, flags: int, info: Any) -> bytes:
        step = Step(observations, np.array([reward]), np.array([flags], np.uint8), info=info)
        if "time_left" in timing:
            step.time_left = np.array([timing["time_left"]])
        if "decider" in timing:
            step.decider = np.array([timing["decider"]], np.int32)
            step.elapsed = np.array([timing["elapsed"]])
        actions, _ = player.act(step)
        if player.faults:
            raise player.faults[0].error
        return actions.tobytes()

    return answer


def _lane_answers(player: LanePlayer) -> Answer:
    """As `player.act`, whose work on whole arrays would take most of a single lane's time."""
    turn, actions = player.turns[0], action_layout(player.task.action_space)
    members = observation_layout(player.task.observation_space).for_lanes
    shown = info_layout(player.task.info_space)
    labels, blank = range(actions.labels), actions.blank(1).tobytes()

    def answer(observations: NDArray[Any], reward: float, flags: int, info: Any) -> bytes:
        if shown:
            player.keywords["info"] = shown.read(info, 0)
        action = turn(members(observations)[0], reward, flags)
        if flags & RESTING:
            return blank
        if isinstance(action, _WHOLE) and int(action) in labels:
            return channel.WHOLE_ACTION.pack(action)
        return actions.check_action(action).tobytes()

    return answer


def _failure(error: BaseException) -> Failure:
    if isinstance(error, ActionError):
        return "invalid_action"
    cause = error.__cause__ or error if isinstance(error, AgentError) else error
    number = cause.errno if isinstance(cause, OSError) else None
    if isinstance(cause, MemoryError) or number == errno.ENOMEM:
        return "memory_limit"
    if number == errno.EAGAIN or (type(cause) is RuntimeError and cause.args == (_NO_THREAD,)):
        return "process_limit"
    return "error"


def _describe(error: BaseException) -> str:
    """The traceback, from where the agent's own code begins."""
    if isinstance(error, AgentError | InputError):
        if isinstance(error, ActionError) or not error.__cause__:
            return str(error)
        error = error.__cause__
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename.startswith(("/blindtrial/", "<frozen")):
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames)).rstrip()
