"""Plays a trained model, which does not learn and so can serve every lane."""

from contextlib import suppress
from typing import Any

from numpy.typing import NDArray

from blindtrial_envs.step import FIRST, RESTING, Step
from blindtrial_eval.play.keywords import Keywords, first_keywords
from blindtrial_eval.play.models import ModelPolicy, Predictor, one_thread
from blindtrial_eval.play.players import LanePlayer
from blindtrial_eval.protocol.task import Task


class _ModelTurn:
    """`predicted` is its action at this step, if that came in a batch."""

    def __init__(self, predictor: Predictor, keywords: Keywords) -> None:
        self._policy = ModelPolicy(predictor)
        self._keywords = keywords
        self.predicted: Any = None

    def __call__(self, observation: Any, reward: float, flags: int) -> Any:
        action, self.predicted = self.predicted, None
        if action is not None or flags & RESTING:
            return action
        if flags & FIRST:
            self._policy.begin_episode()
        return self._policy(observation, self._keywords.get("info", {}))


class ModelPlayer(LanePlayer):
    def __init__(self, model: Any, task: Task, lanes: int) -> None:
        keywords = first_keywords(task)
        self._predictor = Predictor(model, task.action_space)
        self._model_turns = [_ModelTurn(self._predictor, keywords) for _ in range(lanes)]
        super().__init__(task, self._model_turns, keywords)

    def _choose(self, step: Step, flags: bytes) -> NDArray[Any]:
        acting = [lane for lane in self.turns if not flags[lane] & RESTING]
        with one_thread():
            if self._predictor.batches and len(acting) > 1:
                # If the batch fails, each lane is asked alone, and only those at fault are lost.
                with suppress(Exception):
                    self._predict(step, acting)
            return super()._choose(step, flags)

    def _predict(self, step: Step, lanes: list[int]) -> None:
        seen = self._observation_layout.for_lanes(step.observations)
        shown = self._info_layout.for_lanes(step.info) if self._info_layout else [{}] * self.lanes
        actions = self._predictor.batch([seen[i] for i in lanes], [shown[i] for i in lanes])
        if actions is not None:
            for lane, action in zip(lanes, actions, strict=True):
                self._model_turns[lane].predicted = action
