"""What is known about Gymnasium's own environments, ALE, MiniGrid and highway-env.

Each function takes the unwrapped environment, and knows a class by its name, so that nothing is
imported.
"""

import math
import re
import sys
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from blindtrial_envs.spaces import observation_layout

# Attributes that are for drawing, are state, or that only the constructor reads.
_IDLE = {
    "gymnasium.AcrobotEnv": "LINK_LENGTH_2|SCREEN_DIM|actions_num",
    "gymnasium.MountainCarEnv": "low|high",
    "gymnasium.Continuous_MountainCarEnv": "low_state|high_state",
    "gymnasium.FrozenLakeEnv": "nrow|ncol|reward_range|initial_state_distrib|.*_size",
    "gymnasium.CliffWalkingEnv": "nS|nA|shape|start_state_index|initial_state_distrib|.*_size",
    "gymnasium.TaxiEnv": "max_row|max_col|fickle_step|taxi_orientation|cell_size",
    "gymnasium.MujocoEnv": "(full|model_)path|width|height|max_geom|visual_.*|observation_s.*",
    "gymnasium.CarRacing": "verbose|new_lap|reward|prev_reward",
    "minigrid.MiniGridEnv": r"mission|mission_space|reward_range|grid\..*",
    "highway_env.AbstractEnv": "(?!config|PERCEPTION_DISTANCE).*",
}
_DRIVERS_CONSTANTS = ("DISTANCE_WANTED", "COMFORT_ACC_MAX", "COMFORT_ACC_MIN")
_drivers_constants: dict[str, Any] = {}


def _about_zero(name: str, reach: int = 1) -> list[tuple[int, str]]:
    return [(-reach, name), (reach, name)]


_CAR = [[(1, "min_position"), (1, "max_position")], _about_zero("max_speed")]
# For each number of a space that follows attributes, its two ends as multiples of them.
_BOUNDS: dict[tuple[str, str], list[list[tuple[int, str]]]] = {
    ("gymnasium.CartPoleEnv", "observation_space"): [
        _about_zero("x_threshold", 2),
        [],
        _about_zero("theta_threshold_radians", 2),
        [],
    ],
    ("gymnasium.AcrobotEnv", "observation_space"): [
        *[[], [], [], []],
        _about_zero("MAX_VEL_1"),
        _about_zero("MAX_VEL_2"),
    ],
    ("gymnasium.PendulumEnv", "observation_space"): [[], [], _about_zero("max_speed")],
    ("gymnasium.PendulumEnv", "action_space"): [_about_zero("max_torque")],
    ("gymnasium.MountainCarEnv", "observation_space"): _CAR,
    ("gymnasium.Continuous_MountainCarEnv", "observation_space"): _CAR,
    ("gymnasium.Continuous_MountainCarEnv", "action_space"): [
        [(1, "min_action"), (1, "max_action")]
    ],
}


def _always(env: Any) -> bool:
    return True


# Parameters that are read, but whose effect random play seldom meets; and when they are read.
_RARE: dict[str, dict[str, Callable[[Any], bool]]] = {
    "blindtrial_envs.Seat": {"seat|opponent": _always},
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
    known = "gymnasium", "ale_py", "minigrid", "highway_env", "blindtrial_envs"
    return _kinds(env)[0].partition(".")[0] in known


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
    kinds, changed = _kinds(env), set(changed)
    if "gymnasium.CartPoleEnv" in kinds:
        if changed & {"masspole", "masscart"} and "total_mass" not in changed:
            env.total_mass = env.masspole + env.masscart
        if changed & {"masspole", "length"} and "polemass_length" not in changed:
            env.polemass_length = env.masspole * env.length
    for (kind, name), ranges in _BOUNDS.items():
        layout = observation_layout(getattr(env, name)) if kind in kinds else None
        # A subclass may have given it another space.
        if layout and layout.is_real and layout.shape == (len(ranges),):
            lows, highs = layout.low.copy(), layout.high.copy()
            for place, ends in enumerate(ranges):
                if changed & {attribute for _, attribute in ends}:
                    lows[place], highs[place] = (x * getattr(env, own) for x, own in ends)
            setattr(env, name, layout.with_bounds(lows, highs))


def remember_constants() -> None:
    """Call this before an environment is built: highway-env's intersection edits these for good."""
    if not _drivers_constants and (module := sys.modules.get("highway_env.vehicle.behavior")):
        _drivers_constants.update({x: getattr(module.IDMVehicle, x) for x in _DRIVERS_CONSTANTS})


def forget_episode(env: Any) -> None:
    """Undo what earlier episodes have left behind that a reset does not."""
    if type(env).__module__.endswith(("box2d.bipedal_walker", "box2d.car_racing")):
        env._destroy()
        env.world = type(env.world)(gravity=tuple(env.world.gravity))
    elif _drivers_constants and type(env).__module__.startswith("highway_env."):
        for name, value in _drivers_constants.items():
            setattr(sys.modules["highway_env.vehicle.behavior"].IDMVehicle, name, value)


def own_time_limit(env: Any) -> int | None:
    """The most steps that an episode lasts, where an environment truncates it by itself."""
    kinds = _kinds(env) if _is_unchanged(env) else ()
    if "ale_py.AtariEnv" in kinds:
        frames = env.ale.getInt("max_num_frames_per_episode")
        return math.ceil(frames / np.min(env._frameskip)) if frames > 0 else None
    # BabyAI's levels work out a new limit for each mission.
    if "minigrid.MiniGridEnv" in kinds and getattr(env, "fixed_max_steps", True):
        return math.ceil(float(env.max_steps))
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
