"""Builds one bare environment from a recipe and a theta, and begins its episodes."""

import copy
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from blindtrial_envs.errors import InputError
from blindtrial_envs.gym import libraries, paths, physics
from blindtrial_envs.gym.finding import Allowed, find_spec, find_wrapper, forbidden_value
from blindtrial_envs.gym.flat import Flat
from blindtrial_envs.gym.games import Seat
from blindtrial_envs.gym.keywords import Keywords, as_declared, creator_of, keywords_of
from blindtrial_envs.gym.recipe import Recipe, own_part
from blindtrial_envs.gym.settings import may_be_set, nested_default
from blindtrial_envs.parameters import Theta

Env = gymnasium.Env[Any, Any]

_FIXED_SEED = 0
_MOST_TWINS = 4

_twins: dict[tuple[int, str], tuple[Any, Any]] = {}


def build(recipe: Recipe, theta: Theta, allowed: Allowed = None, drawing: bool = False) -> Env:
    """As in Gymnasium, the time limit lies inside all wrappers, and counts the inner steps."""
    if drawing or "render_mode" in recipe.kwargs:
        _draw_without_a_screen()  # before an import, which may choose how to draw
    spec, chosen = find_spec(recipe, allowed), copy.deepcopy(own_part(theta))
    for name, value in chosen.items():
        if not may_be_set(name):
            raise InputError(f"a theta cannot set {name}")
        if why := forbidden_value(name, value, allowed):
            raise InputError(f"{name}: {why}")
    creator = creator_of(spec)
    keywords = keywords_of(creator, spec.kwargs)
    given = recipe.kwargs | ({"render_mode": "rgb_array"} if drawing else {})
    passed = {n: x for n, x in chosen.items() if n.partition(".")[0] in {*keywords, *given}}
    later = {name: value for name, value in chosen.items() if name not in passed}
    if recipe.version == 1:
        return _build_flat(spec, spec.kwargs | given | passed, later)

    libraries.remember_constants()
    fixed = spec.kwargs | as_declared(given, keywords)
    twin = _twin(creator, spec, fixed) if any("." in name for name in chosen) else None
    kwargs = _with_keywords(fixed, as_declared(passed, keywords), keywords_of(creator, fixed), twin)

    def create(**kwargs: Any) -> Env:
        env: Env = creator(**kwargs)
        if later and isinstance(env, gymnasium.Env):
            _change(env.unwrapped, later, twin)
        return env

    limit = recipe.time_limit or spec.max_episode_steps
    env = _make(replace(spec, entry_point=create, max_episode_steps=limit), kwargs)
    for wrapper in recipe.wrappers:
        wrap = find_wrapper(wrapper["class"], allowed)
        env = wrap(env, **as_declared(copy.deepcopy(wrapper.get("kwargs", {})), keywords_of(wrap)))
    return env


def _draw_without_a_screen() -> None:
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys():
        os.environ.setdefault("MUJOCO_GL", "egl")
        os.environ.setdefault("SDL_VIDEODRIVER", "offscreen")  # "dummy" gives black frames


def _make(spec: EnvSpec, kwargs: dict[str, Any]) -> Env:
    with warnings.catch_warnings():
        # Its advice is for the environment's author, and would be repeated for every lane.
        warnings.simplefilter("ignore")
        return gymnasium.make(
            replace(spec, kwargs=kwargs, order_enforce=False, disable_env_checker=True)
        )


def _build_flat(spec: EnvSpec, kwargs: dict[str, Any], attributes: Theta) -> Env:
    """Version 1 leaves the time limit to the engine, and sets attributes and nothing more."""
    env = _make(replace(spec, max_episode_steps=None), kwargs)
    for name, value in attributes.items():
        setattr(env.unwrapped, name, value)
    return Flat(env)


def _twin(creator: Callable[..., Any], spec: EnvSpec, kwargs: dict[str, Any]) -> Any:
    """Another instance, closed, that no theta has touched. It shows the nested defaults."""
    key = id(creator), repr(kwargs)
    if key not in _twins:
        with _make(spec, copy.deepcopy(kwargs)) as env:
            _twins[key] = creator, env.unwrapped  # keeping the creator keeps its id its own
        if len(_twins) > _MOST_TWINS:
            del _twins[next(iter(_twins))]
    return _twins[key][1]


def _with_keywords(
    kwargs: dict[str, Any], passed: Theta, keywords: Keywords, twin: Any
) -> dict[str, Any]:
    """A nested keyword is passed whole, since a part of one would often replace all of it."""
    nested = [name.split(".") for name in passed if "." in name]
    wholes = {first: nested_default(twin, first, keywords[first]) for first, *_ in nested}
    kwargs = copy.deepcopy(kwargs | wholes) | {n: x for n, x in passed.items() if "." not in n}
    for first, *rest in nested:
        kwargs[first] = paths.replaced(kwargs[first], rest, passed[".".join([first, *rest])])
    return kwargs


def _change(env: Any, chosen: Theta, twin: Any) -> None:
    in_model = physics.model_defaults(env)
    if physical := {name: value for name, value in chosen.items() if name in in_model}:
        physics.change_model(env, physical)
    changed = [name for name in chosen if name not in in_model]
    for name in changed:
        first, *rest = name.split(".")
        shared = getattr(twin, first, None)
        setattr(env, first, paths.replaced(getattr(env, first), rest, chosen[name], shared))
    libraries.follow_attributes(env, changed)


def begin_episode(env: Env, theta: Theta, seeds: Sequence[int]) -> tuple[Any, dict[str, Any]]:
    """Reset the environment, and return its observation and info.

    The episode's noise then gets a seed of its own, so that it varies under a fixed start too, and
    cannot be worked out from the first observation.
    """
    inner, flat = env.unwrapped, isinstance(env, Flat)
    if not flat:
        libraries.forget_episode(inner)
    if isinstance(inner, Seat):  # opponents may move before the first observation
        inner.seed_play(seeds[1:])
    observation, info = env.reset(seed=_FIXED_SEED if theta.get("start") == "fixed" else seeds[0])
    noise = np.random.PCG64(list(seeds[1:]))
    bits = getattr(inner.np_random, "bit_generator", None)
    if flat or type(bits) is not np.random.PCG64:
        inner.np_random = np.random.Generator(noise)
    else:
        bits.state = noise.state  # in place, for parts that keep the generator, as a highway's road
    return observation, info
