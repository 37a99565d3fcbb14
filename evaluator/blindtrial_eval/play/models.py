"""A trained model as a policy: anything that has Stable-Baselines3's `predict`."""

import copy
import inspect
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from gymnasium.spaces import flatdim
from numpy.typing import NDArray

from blindtrial_envs.spaces import Space, find_mask

_LIBRARIES = ("stable_baselines3.", "sb3_contrib.")


def is_model(thing: Any) -> bool:
    """Keras and scikit-learn have a `predict` too, but theirs takes no `deterministic`."""
    return not inspect.isclass(thing) and "deterministic" in _keywords(thing)


def _keywords(model: Any) -> set[str]:
    try:
        declared = inspect.signature(model.predict).parameters
    except (AttributeError, TypeError, ValueError):
        return set()
    takes_any = any(own.kind is own.VAR_KEYWORD for own in declared.values())
    # A wrapper that passes everything on may be given what every `predict` takes.
    if takes_any and not callable(model):
        return {*declared, "state", "episode_start", "deterministic"}
    return set(declared)


def network_of(model: Any) -> Any:
    """The part of a model that acts, without its environment, logger and replay buffer."""
    return getattr(model, "policy", model) if _predicts_as_the_library(model) else model


def weights_of(model: Any) -> Any:
    """What tells a PyTorch model from another, alike in every process; None for any other."""
    if not hasattr(network := network_of(model), "state_dict"):
        return None
    values = [(name, own.cpu().numpy().tobytes()) for name, own in network.state_dict().items()]
    return type(network), repr(network), repr(getattr(network, "action_space", None)), values


def _predicts_as_the_library(model: Any) -> bool:
    predict = model.predict
    home = str(getattr(predict, "__module__", ""))
    return getattr(predict, "__self__", None) is model and home.startswith(_LIBRARIES)


def flat_mask(actions: Space, observation: Any, info: Mapping[str, Any]) -> NDArray[np.bool_]:
    """A lane's action mask as MaskablePPO takes it. Where there is none, all is allowed."""
    if (mask := find_mask(observation, info)) is None:
        return np.ones(flatdim(actions), bool)
    return (np.hstack(mask) if isinstance(mask, tuple) else np.ravel(mask)).astype(bool)


class Predictor:
    """Asks one model for the actions of any number of lanes, each exactly as it would get alone.

    It can `batch` only the library's own networks: see `row_by_row`. Those are asked in that way
    for a single lane too, so that every route runs the same arithmetic.
    """

    def __init__(self, model: Any, actions: Space) -> None:
        self._model = model = network_of(model)
        self._actions = actions
        self._keywords = _keywords(model)
        self.batches = _predicts_as_the_library(model) and all(
            type(part).__module__.startswith((*_LIBRARIES, "torch.nn.")) for part in model.modules()
        )

    def batch(self, observations: Sequence[Any], infos: Sequence[Any]) -> Any:
        """Each lane's action, or None if the model must be asked for one lane at a time."""
        if not self.batches:
            return None
        from blindtrial_eval.play.row_by_row import RowByRow, UnknownOperation

        keywords: dict[str, Any] = {"deterministic": True}
        if "action_masks" in self._keywords:
            lanes = zip(observations, infos, strict=True)
            keywords["action_masks"] = np.stack([flat_mask(self._actions, *own) for own in lanes])
        stacked: Any
        if isinstance(first := observations[0], dict):
            stacked = {key: np.stack([own[key] for own in observations]) for key in first}
        else:
            stacked = np.stack(observations)
        with suppress(UnknownOperation), one_thread(), RowByRow():
            actions, state = self._model.predict(stacked, **keywords)
            if state is None:
                return actions
        self.batches = False
        return None

    def alone(self, observation: Any, info: Any, state: Any, first: bool) -> tuple[Any, Any]:
        """One lane's action, and what a recurrent model remembers."""
        if (actions := self.batch([observation], [info])) is not None:
            return actions[0], None
        offered = {"state": state, "episode_start": np.array([first])}
        if "action_masks" in self._keywords:
            offered["action_masks"] = flat_mask(self._actions, observation, info)
        keywords = {name: value for name, value in offered.items() if name in self._keywords}
        with one_thread():
            # A copy, since a product is rounded by where in memory the lane's row begins.
            answer = self._model.predict(copy.deepcopy(observation), deterministic=True, **keywords)
        return answer[0], answer[1]


class ModelPolicy:
    """One lane's policy. It forgets at each episode's start, as the model did in training."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor
        self.begin_episode()

    def begin_episode(self) -> None:
        self._state, self._first = None, True

    def __call__(self, observation: Any, info: Mapping[str, Any]) -> Any:
        action, self._state = self._predictor.alone(observation, info, self._state, self._first)
        self._first = False
        return action


@contextmanager
def one_thread() -> Iterator[None]:
    """PyTorch may split a sum among its threads, of which each route has another number."""
    torch = sys.modules.get("torch")
    if torch is None or (threads := torch.get_num_threads()) == 1:
        yield
        return
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
