"""A batch of bare environments in this process, which may be a worker's."""

import logging
import sys
import time
import traceback
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from blindtrial_envs.errors import InputError
from blindtrial_envs.gym.atari import quicken_resets
from blindtrial_envs.gym.building import begin_episode, build
from blindtrial_envs.gym.description import Description
from blindtrial_envs.gym.environments import (
    CLOSE,
    GOES_ON,
    IS_CUT_SHORT,
    RESET,
    STEP,
    TERMINATES,
    Layouts,
    Orders,
    Outcomes,
)
from blindtrial_envs.gym.finding import Allowed
from blindtrial_envs.gym.measures import read_measure
from blindtrial_envs.gym.recipe import Recipe
from blindtrial_envs.parameters import Theta
from blindtrial_envs.spaces import Layout, action_layout, plain_space

log = logging.getLogger("blindtrial.environments")

_OPENGL_ADVICE = "On Debian or Ubuntu: apt install libegl1 libopengl0 libgl1-mesa-dri"


class BareEnvironments:
    """`mark[0]` says where it is: one more than the place, and negative unless that is stepping."""

    def __init__(
        self,
        recipe: Recipe,
        description: Description,
        count: int,
        allowed: Allowed,
        *,
        drawing: bool = False,
        mark: Any = None,
    ) -> None:
        self.layouts = Layouts.of(recipe, description)
        self._recipe, self._description = recipe, description
        self._allowed, self._drawing = allowed, drawing
        self._mark = [0] if mark is None else mark
        self._envs: list[Any] = [None] * count
        self._thetas: list[Theta] = [{}] * count
        self._bounds = np.zeros((count, 2, self.layouts.actions.reals))

    def play(self, orders: Orders) -> Outcomes:
        outcomes = self.layouts.outcomes(len(self._envs), np.zeros)
        outcomes.faults.update(self.fill(orders, outcomes))
        return outcomes

    def fill(self, orders: Orders, outcomes: Outcomes) -> dict[int, str]:
        """Write the outcomes into these arrays, and return the faults."""
        kinds, actions, seeds, thetas = orders
        observations, infos, rewards, endings, bounds, measures, _ = outcomes
        paths = sorted(self._recipe.measured)
        read, write = self.layouts.actions.read, self.layouts.observations.write
        envs, mark, info_layout, faults = self._envs, self._mark, self.layouts.infos, {}
        for place, kind in enumerate(kinds.tolist()):
            try:
                if kind == STEP:
                    mark[0] = place + 1
                    seen, reward, ends, is_cut, info = envs[place].step(read(actions, place))
                    rewards[place] = reward if isinstance(reward, float) else _number(reward)
                    endings[place] = TERMINATES if ends else IS_CUT_SHORT if is_cut else GOES_ON
                    if paths:
                        measures[place] = [read_measure(info, path) for path in paths]
                elif kind == RESET:
                    mark[0] = -place - 1
                    if place in thetas:
                        self._build(place, thetas[place])
                    own = seeds[place].tolist()
                    seen, info = begin_episode(envs[place], self._thetas[place], own)
                    rewards[place], endings[place] = 0.0, GOES_ON
                    measures[place] = np.nan
                else:
                    if kind == CLOSE:
                        self._release(place)
                    continue
                write(observations, place, seen)
                if info_layout and infos is not None:
                    info_layout.write(infos, place, info)
            except (Exception, SystemExit) as error:
                cause = str(error) if isinstance(error, InputError) else f"{error!r:.300}"
                faults[place] = f"{cause}\n{traceback.format_exc(-8)}"
                self._release(place)
        bounds[:] = self._bounds
        return faults

    def _build(self, place: int, theta: Theta) -> None:
        self._release(place)
        env = self._envs[place] = build(self._recipe, theta, self._allowed, self._drawing)
        self._thetas[place] = theta
        self._description.check_fits(env)
        shared = own = self.layouts.actions
        if self._recipe.version > 1:
            is_fresh = not self._recipe.wrappers and not self._recipe.factory
            quicken_resets(env.unwrapped, is_fresh=is_fresh)
            own = action_layout(plain_space(env.action_space))
        # The shared bounds cover every theta's. The engine clips the reals, around their noise.
        if own.reals:
            self._bounds[place] = own.low, own.high
        if not own.is_real and own.to_json() != shared.to_json():
            self._envs[place] = _Clipping(env, own)

    def _release(self, place: int) -> None:
        env: gymnasium.Env[Any, Any] | None = self._envs[place]
        self._envs[place] = None
        if env is not None:
            self._mark[0] = -place - 1
            try:
                env.close()
            except Exception:
                log.exception("%s raised an exception as it was closed.", self._recipe.name)

    def render(self, place: int) -> NDArray[np.uint8]:
        name = self._recipe.name
        if (env := self._envs[place]) is None:
            raise InputError(f"{name} cannot be drawn, because it has failed.")
        try:
            picture = np.asarray(env.render())
        except (Exception, SystemExit) as error:
            _free_quietly(error)
            raise InputError(f"{name} cannot be drawn: {_drawing_fault(error)}") from error
        if picture.ndim != 3 or picture.shape[2] not in (3, 4) or picture.dtype.kind not in "iuf":
            raise InputError(f"{name} cannot be drawn: render() does not return an RGB array.")
        return np.array(picture[:, :, :3], np.uint8, order="C")

    def cpu_seconds(self) -> float:
        return time.thread_time()

    def classes(self, place: int) -> list[type]:
        """Those of the environment's wrappers, and its own."""
        layers = [self._envs[place]]
        while isinstance(layers[-1], gymnasium.Wrapper):
            layers.append(layers[-1].env)
        return [type(layer) for layer in layers]

    def close(self) -> None:
        for place in range(len(self._envs)):
            self._release(place)


class _Clipping(gymnasium.ActionWrapper[Any, Any, Any]):
    def __init__(self, env: gymnasium.Env[Any, Any], layout: Layout) -> None:
        super().__init__(env)
        self._layout = layout

    def action(self, action: Any) -> Any:
        return self._layout.read(self._layout.check_action(action), 0)


def _number(reward: Any) -> float:
    return float(np.asarray(reward, float).item())


def _free_quietly(error: BaseException) -> None:
    """Let go of what the traceback holds. A half-built viewer of MuJoCo's raises as it is freed."""
    hook, sys.unraisablehook = sys.unraisablehook, lambda _: None
    try:
        traceback.clear_frames(error.__traceback__)
    finally:
        sys.unraisablehook = hook


def _drawing_fault(error: BaseException) -> str:
    """What went wrong, and what to install if something is missing."""
    fault, places = f"{error!r:.400}", "".join(traceback.format_exception(error)).lower()
    if any(word in places for word in ("opengl", "/egl", "glfw", "mujoco_gl")):
        return f"this machine has no OpenGL that works ({fault}). {_OPENGL_ADVICE}"
    missing = error.__cause__ or error
    if isinstance(missing, ModuleNotFoundError) and missing.name:
        package = missing.name.partition(".")[0].replace("pygame", "pygame-ce")
        return f"it needs {package}. Install that, or add it to [tasks.runtime] requirements."
    return fault
