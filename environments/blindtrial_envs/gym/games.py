"""One seat of a PettingZoo game as a Gymnasium environment. Opponents play all the others.

A step lasts from one of the seat's turns to its next, and pays all that the seat earned between.
Moves go to the game as they are, so the game decides what an illegal one costs.
"""

import copy
import inspect
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from blindtrial_envs.errors import InputError, suggest
from blindtrial_envs.gym.keywords import as_declared, keywords_of
from blindtrial_envs.gym.opponents import RANDOM, make_opponent
from blindtrial_envs.gym.recipe import Recipe
from blindtrial_envs.spaces import find_mask, observation_layout, plain_space
from blindtrial_envs.step import FIRST, RESTING, TERMINATED, TRUNCATED

_MOST_MOVES_IN_A_STEP = 100_000
_MOST_SPECS = 16

_specs: dict[tuple[Any, str], EnvSpec] = {}


class Game(NamedTuple):
    creator: Callable[..., Any]
    kwargs: dict[str, Any]


class View(NamedTuple):
    """What a seat is shown at its turn. `flags` say whether, and how, its episode has ended."""

    observation: Any
    reward: float
    flags: int
    info: dict[str, Any]


def seat_spec(recipe: Recipe, game: Game) -> EnvSpec:
    """Its keywords are `seat`, `opponent` and the game's own."""
    key = game.creator, repr(recipe)
    if key not in _specs:

        def create(seat: str | None = None, opponent: str = RANDOM, **kwargs: Any) -> Seat:
            return Seat(game.creator(**kwargs), seat, opponent, recipe)

        create.__signature__ = _signature(recipe, game)  # type: ignore[attr-defined]
        _specs[key] = EnvSpec("Game", entry_point=create, kwargs=game.kwargs)
        if len(_specs) > _MOST_SPECS:
            del _specs[next(iter(_specs))]
    return _specs[key]


def _signature(recipe: Recipe, game: Game) -> inspect.Signature:
    """Most games are made by `env(**kwargs)`, so only an instance shows what they take."""
    keywords = keywords_of(game.creator)
    given = {name: x for name, x in recipe.kwargs.items() if name not in ("seat", "opponent")}
    made = game.creator(**copy.deepcopy(game.kwargs | as_declared(given, keywords)))
    if not getattr(made, "possible_agents", None):
        raise InputError(f"{recipe.name} is not a PettingZoo game with `possible_agents`")
    with closing(made):
        if any(
            p.kind is p.VAR_KEYWORD for p in inspect.signature(game.creator).parameters.values()
        ):
            keywords = keywords_of(type(made.unwrapped)) | keywords
    named = inspect.Parameter.KEYWORD_ONLY
    for name, default in (("seat", str(made.possible_agents[0])), ("opponent", RANDOM)):
        keywords[name] = inspect.Parameter(name, named, default=default)
    return inspect.Signature([own.replace(kind=named) for own in keywords.values()])


class Seat(gymnasium.Env[Any, Any]):
    """An episode that ends before the seat's first turn takes one step, whose action is ignored."""

    def __init__(self, game: Any, seat: str | None, opponent: str, recipe: Recipe) -> None:
        seats = {str(own): own for own in game.possible_agents}
        if seat is not None and seat not in seats:
            raise InputError(f"the game has no seat {seat!r:.60}; {suggest(seat, seats)}")
        self._game, self._seat = game, game.possible_agents[0] if seat is None else seats[seat]
        self._takes_turns = hasattr(game, "agent_iter")
        self.observation_space = game.observation_space(self._seat)
        self.action_space = game.action_space(self._seat)
        self.metadata = {"render_modes": [], **getattr(game, "metadata", {})}
        self.render_mode = getattr(game.unwrapped, "render_mode", None)
        self._opponents = {
            own: make_opponent(
                opponent, recipe, game.observation_space(own), game.action_space(own)
            )
            for own in game.possible_agents
            if own != self._seat
        }
        self._chance = np.random.default_rng(0)
        # The latest view of each opponent that is in the middle of an episode.
        self._playing: dict[Any, View] = {}
        # In a parallel game, the views that nobody has acted on yet.
        self._views: dict[Any, View] = {}
        layout = observation_layout(plain_space(self.observation_space))
        self._view = View(layout.read(layout.blank(1), 0), 0.0, 0, {})
        self._blank, self._owed = self._view, 0.0

    def seed_play(self, seeds: Sequence[int]) -> None:
        """Seed all that follows the next reset's deal: the opponents, and the game's own chance."""
        self._chance = np.random.default_rng(list(seeds))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        for own, view in list(self._playing.items()):  # the episode went on for these
            self._ask(own, view._replace(reward=0.0, flags=TRUNCATED))
        for opponent in self._opponents.values():
            opponent.seed(int(self._chance.integers(2**31)))
        dealt = self._game.reset(seed=seed, options=options)
        bits = getattr(getattr(self._game.unwrapped, "np_random", None), "bit_generator", None)
        if type(bits) is np.random.PCG64:
            bits.state = np.random.PCG64(self._chance.integers(2**53, size=2)).state
        if not self._takes_turns:
            observations, infos = dealt
            self._views = {
                own: View(observations[own], 0.0, 0, infos.get(own, {}))
                for own in self._game.agents
            }
        self._view = self._blank
        self._view = view = self._await_turn()
        self._owed = view.reward
        return _with_a_move(view) if view.flags else (view.observation, view.info)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        reward, self._owed = self._owed, 0.0
        if not self._view.flags:
            self._game.step(action) if self._takes_turns else self._play_round({self._seat: action})
            self._view = self._await_turn()
            reward += self._view.reward
        observation, _, flags, info = self._view
        return observation, reward, flags == TERMINATED, flags == TRUNCATED, info

    def _await_turn(self) -> View:
        """Let the others play until the seat is to act, or is out."""
        game = self._game
        for _ in range(_MOST_MOVES_IN_A_STEP):
            if self._seat in self._views:
                return self._views.pop(self._seat)
            if not game.agents:
                return self._view._replace(reward=0.0, flags=TERMINATED)
            if not self._takes_turns:
                self._play_round({})
                continue
            own, view = game.agent_selection, _view_of(*game.last())
            if own != self._seat:
                game.step(self._ask(own, view))
                continue
            if view.flags:
                view = copy.deepcopy(view)  # the game may change it as the others leave
                self._tell_the_end()
            return view
        raise RuntimeError(f"{self._seat} had no turn in {_MOST_MOVES_IN_A_STEP:,} moves")

    def _tell_the_end(self) -> None:
        """A seat that is out sees its last reward at one more turn, in which it plays None."""
        game = self._game
        game.step(None)
        for _ in range(len(game.agents)):
            if not game.agents or not (view := _view_of(*game.last())).flags:
                return
            game.step(self._ask(game.agent_selection, view))

    def _play_round(self, actions: dict[Any, Any]) -> None:
        actions |= {own: self._ask(own, view) for own, view in self._views.items()}
        ordered = {own: actions[own] for own in self._game.agents if own in actions}
        seen, rewards, ended, cut, infos = self._game.step(ordered)
        self._views = {}
        for own in {**rewards, **seen}:
            # Some games show nothing to a seat that has just gone out.
            last = self._playing.get(own, self._view).observation
            ending = ended.get(own), cut.get(own)
            view = _view_of(seen.get(own, last), rewards.get(own, 0.0), *ending, infos.get(own, {}))
            if own == self._seat or not view.flags:
                self._views[own] = view
            else:
                self._ask(own, view)

    def _ask(self, own: Any, view: View) -> Any:
        is_first = self._playing.pop(own, None) is None
        if view.flags & RESTING:
            if not is_first:
                self._opponents[own].turn(*view)
            return None
        self._playing[own] = view
        return self._opponents[own].turn(*view._replace(flags=FIRST if is_first else 0))

    def render(self) -> Any:
        return self._game.render()

    def close(self) -> None:
        with ExitStack() as every:
            for part in (self._game, *self._opponents.values()):
                every.callback(part.close)


def _view_of(observation: Any, reward: Any, terminated: Any, truncated: Any, info: Any) -> View:
    flags = TERMINATED if terminated else TRUNCATED if truncated else 0
    return View(observation, float(reward), flags, info)


def _with_a_move(view: View) -> tuple[Any, dict[str, Any]]:
    """An agent may count on having a legal move whenever it is asked for one."""
    observation, info = copy.deepcopy((view.observation, view.info))
    mask = find_mask(observation, info)
    if isinstance(mask, np.ndarray) and not mask.any():
        mask[...] = 1
    return observation, info
