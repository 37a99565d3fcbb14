"""Plays a Python agent on one lane, with the players that every other route uses."""

import errno
import json
import os
import random
import sys
import traceback
from pathlib import Path
from typing import IO

import numpy as np

from blindtrial._naming import find_agent
from blindtrial_envs.errors import ActionError, AgentError, InputError
from blindtrial_envs.step import DONE, width
from blindtrial_eval.play.frames import decode_reply, largest_frame
from blindtrial_eval.play.players import make_player
from blindtrial_eval.play.task import task_from_json
from blindtrial_eval.sandbox import answers
from blindtrial_eval.sandbox.errors import Failure

_NO_THREAD = "can't start new thread"


def run() -> None:
    # The channel moves out of the way: even a C library's prints go to the output.
    with os.fdopen(os.dup(0), "rb") as steps, os.fdopen(os.dup(1), "wb") as channel:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        runner = os.getpid()
        try:
            _play(steps, channel)
        except BaseException as error:
            if os.getpid() == runner:  # a fork that calls sys.exit comes this way too
                channel.write(answers.encode_failure(_failure(error), _describe(error)))


def _play(steps: IO[bytes], channel: IO[bytes]) -> None:
    opening = json.loads(steps.readline())
    task, seed = task_from_json(opening["task"]), opening["seed"]
    # A lane that is played again scores the same, even if its agent forgets its seed.
    random.seed(seed)
    np.random.seed(seed)
    sys.argv[1:] = []
    sys.path.append(str(Path.cwd()))
    player = make_player(find_agent(opening["agent"], opening["params"]), task, [seed])
    space = task.observation_space
    size = largest_frame(1, width(space), 0)
    while frame := steps.read(size):
        actions, _ = player.act(decode_reply(frame, space).step)
        if player.faults:
            raise player.faults[0].error
        if frame[-1] & DONE:
            break
        channel.write(answers.ACTION + actions.tobytes())
        channel.flush()
    player.close()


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
