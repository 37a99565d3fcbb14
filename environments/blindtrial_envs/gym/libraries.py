"""What is known about Gymnasium's own environments, ALE, MiniGrid and highway-env.

Each function takes the unwrapped environment, and knows a class by its name, so that nothing is
imported.
"""

import math
import re
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from gymnasium.spaces import Box

# Attributes that are for drawing, are state, or that only the constructor reads.
_IDLE = {
    "gymnasium.AcrobotEnv": "LINK_LENGTH_2|SCREEN_DIM|actions_num",
    "gymnasium.MountainCarEnv": "low|high",
    "gymnasium.Continuous_MountainCarEnv": "low_state|high_state",
    "gymnasium.FrozenLakeEnv": "nrow|ncol|reward_range|initial_state_distrib|.*_size",
    "gymnasium.CliffWalkingEnv": "nS|nA|shape|start_state_index|initial_state_distrib|.*_size",
    "gymnasium.TaxiEnv": "max_row|max_col|fickle_step|taxi_orientation|cell_size",
    "gymnasium.MujocoEnv": "fullpath|width|height|max_geom|observation_structure.*",
    "highway_env.AbstractEnv": "(?!config|PERCEPTION_DISTANCE).*",
}


def _always(env: Any) -> bool:
    return True


# Parameters that are read, but whose effect random play seldom meets; and when they are read.
_RARE: dict[str, dict[str, Callable[[Any], bool]]] = {
    "gymnasium.MountainCarEnv": {"goal_position|goal_velocity": _always},
    "gymnasium.Continuous_MountainCarEnv": {"goal_position|goal_velocity": _always},
    "gymnasium.FrozenLakeEnv": {"reward_schedule|desc": _always},
    "gymnasium.TaxiEnv": {
        "fickle_passenger": lambda env: env.fickle_probability > 0,
        "fickle_probability": lambda env: env.fickle_passenger,
    },
    "gymnasium.BlackjackEnv": {"sab": _always, "natural": lambda env: not env.sab},
    "gymnasium.BipedalWalker": {"hardcore": _always},
    "gymnasium.CarRacing": {"lap_complete_percent": _always},
    "gymnasium.MujocoEnv": {r"healthy_\w+_range|terminate_when_unhealthy": _always},
}


def _kinds(env: Any) -> list[str]:
    """Its class and that class's parents, each as `package.Class`."""
    return [f"{x.__module__.partition('.')[0]}.{x.__name__}" for x in type(env).__mro__]


def _is_unchanged(env: Any) -> bool:
    """A subclass of somebody else's may read other attributes, and end at other times."""
    return _kinds(env)[0].partition(".")[0] in ("gymnasium", "ale_py", "minigrid", "highway_env")


def is_idle(env: Any, name: str) -> bool:
    kinds = _kinds(env) if _is_unchanged(env) else ()
    return any(re.fullmatch(_IDLE[kind], name) for kind in kinds if kind in _IDLE)


def has_rare_effect(env: Any, name: str) -> bool:
    return _is_unchanged(env) and any(
        re.fullmatch(names, name) and applies(env)
        for kind in _kinds(env)
        for names, applies in _RARE.get(kind, {}).items()
    )


def follow_attributes(env: Any, changed: Collection[str]) -> None:
    """Work out again what the constructor worked out from attributes that a theta has changed."""
    kinds = _kinds(env)

    def derive(name: str, sources: str, value: Callable[[], Any]) -> None:
        if name not in changed and any(source in changed for source in sources.split()):
            setattr(env, name, value())

    def bound(name: str, place: int, low: str, high: str, reach: float = 1.0) -> None:
        """The same attribute at both ends bounds a range about 0."""
        space = getattr(env, name)
        if (low in changed or high in changed) and isinstance(space, Box):
            lows, highs = space.low.copy(), space.high.copy()
            highs[place] = reach * getattr(env, high)
            lows[place] = -highs[place] if low == high else getattr(env, low)
            setattr(env, name, Box(lows, highs, dtype=space.dtype.type))

    if "gymnasium.CartPoleEnv" in kinds:
        derive("total_mass", "masspole masscart", lambda: env.masspole + env.masscart)
        derive("polemass_length", "masspole length", lambda: env.masspole * env.length)
        bound("observation_space", 0, "x_threshold", "x_threshold", 2)
        bound("observation_space", 2, "theta_threshold_radians", "theta_threshold_radians", 2)
    if "gymnasium.AcrobotEnv" in kinds:
        bound("observation_space", 4, "MAX_VEL_1", "MAX_VEL_1")
        bound("observation_space", 5, "MAX_VEL_2", "MAX_VEL_2")
    if "gymnasium.PendulumEnv" in kinds:
        bound("observation_space", 2, "max_speed", "max_speed")
        bound("action_space", 0, "max_torque", "max_torque")
    if {"gymnasium.MountainCarEnv", "gymnasium.Continuous_MountainCarEnv"} & {*kinds}:
        bound("observation_space", 0, "min_position", "max_position")
        bound("observation_space", 1, "max_speed", "max_speed")
    if "gymnasium.Continuous_MountainCarEnv" in kinds:
        bound("action_space", 0, "min_action", "max_action")


def forget_episode(env: Any) -> None:
    """These keep their Box2D world, whose history would otherwise reach the next episode."""
    if type(env).__module__.endswith(("box2d.bipedal_walker", "box2d.car_racing")):
        env._destroy()
        env.world = type(env.world)(gravity=tuple(env.world.gravity))


def own_time_limit(env: Any) -> int | None:
    """The most steps that an episode lasts, where an environment truncates it by itself."""
    kinds = _kinds(env) if _is_unchanged(env) else ()
    if "ale_py.AtariEnv" in kinds:
        frames = env.ale.getInt("max_num_frames_per_episode")
        return math.ceil(frames / np.min(env._frameskip)) if frames > 0 else None
    # BabyAI's levels work out a new limit for each mission.
    if "minigrid.MiniGridEnv" in kinds and getattr(env, "fixed_max_steps", True):
        return math.ceil(env.max_steps)
    if "highway_env.AbstractEnv" in kinds and "duration" in env.default_config():
        # Its clock adds up fractions, which can leave it just short at the last step.
        frequency = env.config["policy_frequency"]
        return int(math.ceil(env.config["duration"] * frequency) + (frequency != 1))
    return None


def nested_constructors(env: Any) -> dict[str, type]:
    """The dicts of a config that become a class's keywords, and so have keys with no default."""
    if "highway_env.AbstractEnv" not in _kinds(env):
        return {}
    return {f"config.{x}": type(getattr(env, f"{x}_type")) for x in ("observation", "action")}
