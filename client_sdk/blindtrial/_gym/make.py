"""`blindtrial.make`, `make_vec` and `make_sb3_vec`."""

import os
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gymnasium
from gymnasium.vector import VectorEnv

from blindtrial._gym.endless_lanes import CannotRender, EndlessLanes
from blindtrial._gym.env import TaskEnv, TaskVectorEnv
from blindtrial._gym.hidden_token import hiding_token, real_token
from blindtrial.gym import _ID
from blindtrial_envs.errors import InputError
from blindtrial_eval.spec.arguments import whole_number
from blindtrial_eval.spec.stages import MAX_LANES

if TYPE_CHECKING:
    from stable_baselines3.common.vec_env import VecEnv

    from blindtrial_eval.spec.reading import Source


@hiding_token
def make(
    competition: "Source | None" = None,
    task: str | None = None,
    *,
    lane: int | None = None,
    url: str | None = None,
    token: str | None = None,
    render_mode: str | None = None,
) -> gymnasium.Env[Any, Any]:
    """A task as an environment with no budget that may be reset at any time.

    `competition` is a file, its structure as a mapping, or the slug of a competition on the
    server at `url`, whose practice stage is then played. Each reset draws a new theta, unless
    `lane` picks one for good. A reset's seed picks all that is drawn from there on. `competition`,
    `url` and `token` default to BLINDTRIAL_COMPETITION, BLINDTRIAL_URL and BLINDTRIAL_TOKEN.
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
    lane: int | None = None,
    url: str | None = None,
    token: str | None = None,
    render_mode: str | None = None,
) -> VectorEnv[Any, Any, Any]:
    """`make` for `num_envs` lanes, from `lane` on if given, with next-step autoreset."""
    arguments = _arguments(competition, task, lane, url, token, render_mode)
    num_envs = whole_number("num_envs", num_envs, 1, MAX_LANES - (arguments["lane"] or 0))
    env = TaskVectorEnv(_open(num_envs, **arguments))
    env.spec = replace(gymnasium.spec(_ID), kwargs=arguments | {"num_envs": num_envs})
    return env


@hiding_token
def make_sb3_vec(
    competition: "Source | None" = None,
    task: str | None = None,
    *,
    num_envs: int = 1,
    seed: int | None = None,
    url: str | None = None,
    token: str | None = None,
    render_mode: str | None = None,
) -> "VecEnv":
    """`make_vec` as a `VecEnv` of Stable-Baselines3, with a new theta for each episode."""
    arguments = _arguments(competition, task, None, url, token, render_mode)
    num_envs = whole_number("num_envs", num_envs, 1, MAX_LANES)
    seed = None if seed is None else whole_number("seed", seed, 0)
    if not find_spec("stable_baselines3"):
        raise InputError("make_sb3_vec needs Stable-Baselines3: pip install stable-baselines3")
    from blindtrial._gym.sb3 import monitored

    return monitored(_open(num_envs, **arguments), seed)


def _arguments(
    competition: Any, task: str | None, lane: Any, url: str | None, token: Any, render_mode: Any
) -> dict[str, Any]:
    if render_mode not in (None, "rgb_array"):
        raise CannotRender(f'The only render_mode is "rgb_array", not {render_mode!r}.')
    competition = competition or os.environ.get("BLINDTRIAL_COMPETITION")
    if not competition:
        raise InputError("Name a competition file or slug, or set BLINDTRIAL_COMPETITION.")
    return {
        "competition": competition,
        "task": task,
        "lane": None if lane is None else whole_number("lane", lane, 0, MAX_LANES - 1),
        "url": url,
        "token": token,
        "render_mode": render_mode,
    }


def _open(
    count: int,
    competition: Any,
    task: str | None,
    lane: int | None,
    url: str | None,
    token: str | None,
    render_mode: str | None,
) -> EndlessLanes:
    if _is_slug(competition, url):
        if render_mode:
            raise CannotRender(
                f"A server sends no pictures. To draw {competition}, give the file that "
                f"`blindtrial fetch {competition}` writes."
            )
        from blindtrial._gym.remote import RemoteLanes

        return RemoteLanes(competition, task, lane, count, url, real_token(token))
    if url:
        raise InputError("With a url, name the competition by its slug, not by a file.")
    from blindtrial._gym.local import LocalLanes

    return LocalLanes(competition, task, lane, count, drawing=bool(render_mode))


def _is_slug(competition: Any, url: str | None) -> bool:
    """A slug has no dot and no slash. A file without either counts unless a `url` is given."""
    if not isinstance(competition, str) or any(mark in competition for mark in "./\\"):
        return False
    return bool(url) or not Path(competition).is_file()
