"""An agent from a runtime's files as the opponent in one seat of a game, inside a worker.

Many lanes share a worker. So each opponent gets its own copy of the runtime's modules, with their
globals, and its own state of the global generators.
"""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from blindtrial_envs.errors import AgentError, InputError
from blindtrial_envs.gym.recipe import Recipe
from blindtrial_envs.spaces import Space, action_layout, info_layout, info_space, observation_layout
from blindtrial_envs.step import NEW_TRIAL, RESTING, Step
from blindtrial_eval.play.agents import as_agent, import_agent
from blindtrial_eval.play.generators import Generators, drawing_from, with_entropy
from blindtrial_eval.play.players import Player, make_player
from blindtrial_eval.protocol.task import Task

# An opponent is told of no end to its trial.
_ENDLESS = 10**9


class FileOpponent:
    """The agent is built at its first turn, and lives through all episodes, so it may learn."""

    def __init__(self, name: str, recipe: Recipe, observations: Space, actions: Space) -> None:
        self._name, self._recipe = name, recipe
        self._observations, self._actions = observation_layout(observations), action_layout(actions)
        self._modules: dict[str, ModuleType] = {}
        self._player: Player | None = None
        # A worker's folder is a copy of the files, and the originals are on its path.
        file = name.rpartition(":")[0]
        self._folders = [own for own in (str(Path.cwd()), *sys.path) if Path(own, file).is_file()]
        with self._own_modules():
            try:
                self._agent = as_agent(import_agent(name))
            except AgentError as error:
                raise InputError(str(error)) from error

    def seed(self, seed: int) -> None:
        self._seed, self._generators, self._entropy = seed, Generators(seed), random.Random(-seed)

    def turn(self, observation: Any, reward: float, flags: int, info: dict[str, Any]) -> Any:
        with self._own_modules(), self._generators, drawing_from(self._entropy):
            if self._player is None:
                self._player, flags = self._make_player(info), flags | NEW_TRIAL
            step = Step(self._observations.blank(1), np.array([reward]), np.array([flags], "u1"))
            self._observations.write(step.observations, 0, observation)
            if self._info:
                step.info = self._info.blank(1)
                self._info.write(step.info, 0, info)
            actions, _ = self._player.act(step)
        for fault in self._player.faults:
            raise InputError(
                f"the opponent {self._name} failed: {fault.error!r:.300}"
            ) from fault.error
        return None if flags & RESTING else self._actions.read(actions, 0)

    def close(self) -> None:
        if self._player:
            with self._own_modules():
                self._player.close()

    def _make_player(self, info: dict[str, Any]) -> Player:
        shown = info_space([info], [key for key in self._recipe.info if info.get(key) is not None])
        self._info = info_layout(shown)
        task = Task(
            name="opponent",
            domain=self._recipe.name,
            methodology="open",
            observation_space=self._observations.space,
            action_space=self._actions.space,
            info_space=shown,
            episodes=_ENDLESS,
            steps=None,
            max_episode_steps=self._recipe.time_limit or _ENDLESS,
            score="total",
            trials=1,
            probe_episodes=0,
        )
        return make_player(with_entropy(self._agent, self._seed), task, [self._seed])

    @contextmanager
    def _own_modules(self) -> Iterator[None]:
        """Those of the runtime's modules that are imported in here are known only in here."""
        displaced = {name: sys.modules[name] for name in self._modules.keys() & sys.modules.keys()}
        sys.modules.update(self._modules)
        known = len(sys.modules)
        try:
            yield
        finally:
            added = list(sys.modules)[known:] if len(sys.modules) > known else []
            for name in filter(self._is_among_files, added):
                self._modules[name] = sys.modules[name]
            for name in self._modules:
                sys.modules.pop(name, None)
            sys.modules.update(displaced)

    def _is_among_files(self, name: str) -> bool:
        members = vars(sys.modules[name]) if isinstance(sys.modules[name], ModuleType) else {}
        places = [members["__file__"]] if members.get("__file__") else members.get("__path__", ())
        return any(Path(place).is_relative_to(own) for place in places for own in self._folders)
