"""`blindtrial.make` and `make_vec`."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gymnasium
from gymnasium.vector import VectorEnv

from blindtrial._gym.endless_lanes import EndlessLanes, LaneSource
from blindtrial._gym.env import TaskEnv, TaskVectorEnv
from blindtrial._gym.hidden_token import hiding_token, real_token
from blindtrial.gym import _ID
from blindtrial_envs.errors import InputError
from blindtrial_eval.spec.arguments import whole_number
from blindtrial_eval.spec.stages import MAX_LANES

if TYPE_CHECKING:
    from blindtrial_eval.spec.reading import Source


@hiding_token
def make(
    competition: "Source | None" = None,
    task: str | None = None,
    *,
    lane: int = 0,
    url: str | None = None,
    token: str | None = None,
    render_mode: None = None,
) -> gymnasium.Env[Any, Any]:
    """One theta of a task, as an environment with no budget that may be reset at any time.

    `competition` is a file, its structure as a mapping, or the slug of a competition on the
    server at `url`, whose practice stage is then played. `lane` picks the theta, and a reset's
    seed picks the starts and the noise. `competition`, `url` and `token` default to
    BLINDTRIAL_COMPETITION, BLINDTRIAL_URL and BLINDTRIAL_TOKEN.
    """
    arguments = _arguments(competition, task, lane, url, token, render_mode)
    env = TaskEnv(_open(1, **arguments))
    env.spec = replace(gymnasium.spec(_ID), kwargs=arguments)
    return env


@hiding_token
def make_vec(
    competition: "Source | None" = None,
    task: str | None = None,
    *,
    num_envs: int = 1,
    lane: int = 0,
    url: str | None = None,
    token: str | None = None,
    render_mode: None = None,
) -> VectorEnv[Any, Any, Any]:
    """`make` for `num_envs` lanes from `lane` on, with Gymnasium's next-step autoreset."""
    arguments = _arguments(competition, task, lane, url, token, render_mode)
    num_envs = whole_number("num_envs", num_envs, 1, MAX_LANES - arguments["lane"])
    env = TaskVectorEnv(_open(num_envs, **arguments))
    env.spec = replace(gymnasium.spec(_ID), kwargs=arguments | {"num_envs": num_envs})
    return env


def _arguments(
    competition: Any, task: str | None, lane: int, url: str | None, token: Any, render_mode: Any
) -> dict[str, Any]:
    if render_mode is not None:
        # Stable-Baselines3 asks for pictures first, and tries without them after a TypeError.
        raise TypeError(f"Blindtrial's environments do not render, so not as {render_mode!r}.")
    competition = competition or os.environ.get("BLINDTRIAL_COMPETITION")
    if not competition:
        raise InputError("Name a competition file or slug, or set BLINDTRIAL_COMPETITION.")
    lane = whole_number("lane", lane, 0, MAX_LANES - 1)
    return {"competition": competition, "task": task, "lane": lane, "url": url, "token": token}


def _open(
    count: int, competition: Any, task: str | None, lane: int, url: str | None, token: str | None
) -> EndlessLanes:
    source: LaneSource
    if _is_slug(competition, url):
        from blindtrial._gym.remote import RemoteSource

        source = RemoteSource(competition, task, url, real_token(token))
    elif url:
        raise InputError("With a url, name the competition by its slug, not by a file.")
    else:
        from blindtrial._gym.local import LocalSource

        source = LocalSource(competition, task, count)
    return EndlessLanes(source, range(lane, lane + count))


def _is_slug(competition: Any, url: str | None) -> bool:
    """A slug has no dot and no slash. A file without either counts unless a `url` is given."""
    if not isinstance(competition, str) or any(mark in competition for mark in "./\\"):
        return False
    return bool(url) or not Path(competition).is_file()
