"""What an environment says of itself, as JSON, so that others need not run its code."""

import copy
import math
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import count, islice, takewhile
from operator import getitem
from time import thread_time
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from blindtrial_envs.errors import InputError, suggest
from blindtrial_envs.gym import libraries, paths
from blindtrial_envs.gym.building import Env, begin_episode, build
from blindtrial_envs.gym.finding import GYMNASIUMS_OWN, Allowed, find_spec
from blindtrial_envs.gym.keywords import creator_of, keywords_of
from blindtrial_envs.gym.measures import check_measures
from blindtrial_envs.gym.recipe import Recipe, own_part
from blindtrial_envs.gym.settings import (
    MAX_SETTINGS,
    Setting,
    find_settings,
    flat_settings,
    nested_default,
)
from blindtrial_envs.parameters import Theta
from blindtrial_envs.spaces import (
    Space,
    action_layout,
    find_mask,
    info_layout,
    info_space,
    observation_layout,
    plain_space,
    same_structure,
    space_from_json,
    spell,
)

# The most that a competition file can state. Some register `sys.maxsize` to mean never.
LONGEST_LIMIT = 10**9
# How long to play in search of a key of `info` that is not always there.
_INFO_STEPS, _INFO_SECONDS = 1000, 3.0
_LONGEST_EXAMPLE = 10_000
_MISREAD = (LookupError, TypeError, ValueError, OverflowError, AttributeError, RecursionError)


@dataclass(frozen=True, kw_only=True)
class Description:
    """`time_limit` is the most steps that an episode can last, if that is known.

    `strays` has the keys in `kwargs` that the environment's own config lacks, each with a hint.
    `gymnasiums_own` says that no other package has a part in it. `texts` has an example of each
    text that agents are shown, by its path, from play with no theta.
    """

    observation_space: Space
    action_space: Space
    info_space: Space | None = None
    time_limit: int | None = None
    frames_per_second: float | None = None  # None if it cannot be drawn
    settings: dict[str, Setting] = field(default_factory=dict)
    strays: dict[str, str] = field(default_factory=dict)
    gymnasiums_own: bool = False
    texts: dict[str, str] | None = None

    def to_json(self) -> dict[str, Any]:
        shown = info_layout(self.info_space)
        written = vars(self) | {
            "observation_space": observation_layout(self.observation_space).to_json(),
            "action_space": action_layout(self.action_space).to_json(),
            "info_space": shown.to_json() if shown else None,
            "settings": [setting.to_json() for setting in self.settings.values()],
        }
        return {key: value for key, value in written.items() if value is not None}

    @classmethod
    def from_json(cls, written: Any) -> "Description":
        """The environment's process wrote it, so nothing in it is taken on trust."""
        try:
            limit, rate = written.get("time_limit"), written.get("frames_per_second")
            if limit is not None and not (type(limit) is int and 0 < limit <= LONGEST_LIMIT):
                raise ValueError(f"the time limit is {limit!r:.40}")
            if rate is not None and rate != _frame_rate(rate):
                raise ValueError(f"it draws {rate!r:.40} frames a second")
            if max(len(written["settings"]), len(written["strays"])) > MAX_SETTINGS:
                raise ValueError(f"it has more than {MAX_SETTINGS:,} parameters")
            shown = written.get("info_space")
            if shown is not None and shown["type"] != "Dict":
                raise ValueError("its info is not a dict")
            return cls(
                observation_space=space_from_json(written["observation_space"]),
                action_space=space_from_json(written["action_space"]),
                info_space=None if shown is None else space_from_json(shown),
                time_limit=limit,
                frames_per_second=rate,
                settings={x.name: x for x in map(Setting.from_json, written["settings"])},
                strays={f"{key:.200}": f"{hint:.500}" for key, hint in written["strays"].items()},
                gymnasiums_own=written["gymnasiums_own"] is True,
                texts={
                    f"{path:.1000}": text.encode()[:_LONGEST_EXAMPLE].decode(errors="ignore")
                    for path, text in islice(written.get("texts", {}).items(), MAX_SETTINGS)
                }
                or None,
            )
        except _MISREAD as error:
            raise InputError(f"the environment is not described rightly: {error}") from error

    def check_fits(self, other: "Env | Description") -> None:
        """Raise `InputError` unless the other's spaces differ from these at most in bounds."""
        for kind, usual, found in (
            ("observation", self.observation_space, other.observation_space),
            ("action", self.action_space, other.action_space),
        ):
            if not same_structure(usual, found):
                raise InputError(
                    f"it changes the shape of the {kind} space from {observation_layout(usual)} to "
                    f"{observation_layout(found)}, but all lanes share one; give one value in "
                    "kwargs, or each value a task of its own"
                )


def describe(recipe: Recipe, theta: Theta, allowed: Allowed = None) -> Description:
    """Build the environment, look at it, and close it. Any failure is an `InputError`."""
    try:
        spec = find_spec(recipe, allowed)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"{recipe.name} cannot be loaded: {error!r:.300}") from error
    try:
        with closing(build(recipe, theta, allowed)) as env, np.errstate(all="ignore"):
            described = _describe(recipe, spec, env, theta)
        if own_part(theta):
            return described
        return replace(described, strays=dict(_strays(recipe, spec, allowed)))
    except (Exception, SystemExit) as error:
        cause = str(error) if isinstance(error, InputError) else f"{error!r:.400}"
        if isinstance(error, TypeError) and "required" in cause:
            cause += "; give the constructor's arguments in the task's kwargs"
        raise recipe.cannot_play(theta, cause) from error


def _describe(recipe: Recipe, spec: EnvSpec, env: Env, theta: Theta) -> Description:
    keywords = keywords_of(creator_of(spec), spec.kwargs | recipe.kwargs)
    flat, inner = recipe.version == 1, env.unwrapped
    settings = (flat_settings if flat else find_settings)(inner, keywords)
    spaces = {}
    for kind in ("observation", "action"):
        try:
            spaces[f"{kind}_space"] = plain_space(getattr(env, f"{kind}_space"))
        except InputError as error:
            raise InputError(str(error).replace("the space", f"its {kind} space", 1)) from error
    if flat:
        limit = spec.max_episode_steps and int(min(spec.max_episode_steps, LONGEST_LIMIT))
    else:
        limit = _time_limit(env, recipe.time_limit or spec.max_episode_steps)
    draws = "rgb_array" in inner.metadata.get("render_modes", ())
    rate = _frame_rate(inner.metadata.get("render_fps")) or 30.0
    if not own_part(theta):
        steps = _random_play(env, theta)
        check_measures(recipe.measured, ((x, ends) for x, ends in steps if ends is not None))
    modules = (type(layer).__module__ for layer in _layers(env))
    shown = None if flat else _shown_info(env, theta, recipe.info)
    return Description(
        observation_space=spaces["observation_space"],
        action_space=spaces["action_space"],
        info_space=shown,
        time_limit=limit,
        frames_per_second=rate if draws else None,
        settings=settings,
        gymnasiums_own=not (recipe.factory or recipe.is_game)
        and all(x.startswith((*GYMNASIUMS_OWN, __package__)) for x in modules),
        texts=None if own_part(theta) else _texts(env, theta, spaces["observation_space"], shown),
    )


def _layers(env: Env) -> list[Any]:
    return [env, *_layers(env.env)] if isinstance(env, gymnasium.Wrapper) else [env]


def _time_limit(env: Env, given: int | None) -> int | None:
    """In inner steps. A limit around another wrapper may count several of those as one."""
    checkers = gymnasium.wrappers.OrderEnforcing, gymnasium.wrappers.PassiveEnvChecker
    inside_out = (x for x in reversed(_layers(env)[:-1]) if not isinstance(x, checkers))
    timers = takewhile(lambda x: isinstance(x, gymnasium.wrappers.TimeLimit), inside_out)
    limits = [given, libraries.own_time_limit(env.unwrapped)]
    limits += [timer._max_episode_steps for timer in timers]
    return min((int(x) for x in limits if x and 0 < x < LONGEST_LIMIT), default=None)


def _frame_rate(rate: Any) -> float | None:
    fits = isinstance(rate, int | float | np.number) and 0 < rate < math.inf
    return float(rate) if fits else None


def _random_play(env: Env, theta: Theta) -> Iterator[tuple[dict[str, Any], bool | None]]:
    """Each step's info, and whether it ends an episode; None for a reset."""
    layout, generator = action_layout(plain_space(env.action_space)), np.random.default_rng(0)
    ended = True
    for step in count():
        if ended:
            (observation, info), ended = begin_episode(env, theta, [step, 1, 2]), False
            yield info, None
        else:
            mask = find_mask(observation, info)
            batched = mask[None] if isinstance(mask, np.ndarray) else None
            action = layout.read(layout.spread(generator.random((1, layout.size)), batched), 0)
            observation, _, terminated, truncated, info = env.step(action)
            ended = bool(terminated or truncated)
            yield info, ended


def _shown_info(env: Env, theta: Theta, keys: list[str]) -> Space | None:
    """From a reset and a step. With no theta it plays on, until each key has had a value."""
    infos: list[dict[str, Any]] = []
    doubted, deadline = set() if own_part(theta) else set(keys), math.inf
    for info, _ in islice(_random_play(env, theta), _INFO_STEPS):
        deadline = min(deadline, thread_time() + _INFO_SECONDS)
        infos.append({k: copy.deepcopy(x) if k in keys else x for k, x in info.items()})
        doubted -= {key for key, value in info.items() if value is not None}
        if len(infos) > 1 and (not doubted or thread_time() > deadline):
            break
    if own_part(theta):
        keys = [key for key in keys if any(info.get(key) is not None for info in infos)]
    return info_space(infos, keys)


def _texts(env: Env, theta: Theta, observations: Space, shown: Space | None) -> Any:
    """From a reset and a step."""
    layouts = {"observation": observation_layout(observations), "info": info_layout(shown)}
    wanted = [
        (root, *leaf.path)
        for root, layout in layouts.items()
        for leaf in (layout.leaves if layout else ())
        if leaf.dtype.kind == "S"
    ]
    if not wanted:
        return None
    observation, texts = begin_episode(env, theta, [0, 1, 2])[0], {}
    for info, _ in islice(_random_play(env, theta), 2):
        for path in wanted:
            with suppress(LookupError, TypeError):
                seen: Any = {"observation": observation, "info": info}
                if isinstance(text := reduce(getitem, path, seen), str):
                    texts[spell(path)] = str(text)
    return texts or None


def _strays(recipe: Recipe, spec: EnvSpec, allowed: Allowed) -> Iterator[tuple[str, str]]:
    """A config takes any key in silence, so compare each with the one that is used by default."""
    declared = keywords_of(creator_of(spec), spec.kwargs)
    for name, given in recipe.kwargs.items():
        if not isinstance(given, Mapping):
            continue
        without = replace(recipe, kwargs={n: x for n, x in recipe.kwargs.items() if n != name})
        try:
            with closing(build(without, {}, allowed)) as env:
                usual = nested_default(env.unwrapped, name, declared.get(name))
        except Exception:  # it has no default, then
            continue
        opened = {}
        if libraries.nested_constructors(env.unwrapped):
            with closing(build(recipe, {}, allowed)) as env:
                opened = libraries.nested_constructors(env.unwrapped)
        yield from _unknown_keys(name, given, usual, opened)


def _unknown_keys(
    path: str, given: Mapping[str, Any], usual: Any, opened: Mapping[str, type]
) -> Iterator[tuple[str, str]]:
    known = paths.members(usual)
    if path in opened:
        known = dict.fromkeys(["type", *keywords_of(opened[path])])
    for key, value in given.items() if known else ():
        if key not in known:
            yield f"{path}.{key}", suggest(key, known)
        elif isinstance(value, Mapping):
            yield from _unknown_keys(f"{path}.{key}", value, known[key], opened)
