"""Plays `train(env, seed)`, an agent that owns its loop. docs/existing-code.md has the rules.

Each lane's `train` runs in a thread, which is only a way to pause it: the loop wakes one at a
time and waits for its action, so no two ever run at once.
"""

import logging
import threading
from collections.abc import Callable, Sequence
from queue import SimpleQueue
from typing import Any, NamedTuple

from blindtrial_envs import step as bits
from blindtrial_envs.errors import InputError
from blindtrial_eval.play.agents import Agent
from blindtrial_eval.play.generators import Generators
from blindtrial_eval.play.keywords import Keywords, first_keywords, with_keywords
from blindtrial_eval.play.lane_env import BudgetSpent, LaneEnv, LaneStep, Policy, as_policy
from blindtrial_eval.play.models import ModelPolicy
from blindtrial_eval.play.players import LanePlayer
from blindtrial_eval.protocol.task import Task, own_copy

log = logging.getLogger("blindtrial")

MAX_LANES = 4096
# Code that swallows BudgetSpent this often would never end, and is left asleep.
_MOST_TIMES_RAISED = 100


class _Ended(NamedTuple):
    returned: Any = None
    error: BaseException | None = None


class _Coroutine:
    """Runs `body`, which calls `exchange` to hand over an action and wait for the next step."""

    def __init__(self, body: Callable[[], Any], generators: Generators) -> None:
        self._body = body
        self._generators = generators
        self._steps: SimpleQueue[LaneStep | None] = SimpleQueue()
        self._answers: SimpleQueue[Any] = SimpleQueue()
        self._thread = threading.Thread(target=self._run, name="blindtrial-lane", daemon=True)
        self._paused = False
        self._times_raised = 0

    @property
    def started(self) -> bool:
        return self._thread.ident is not None

    def start(self) -> Any:
        """Run until the first `exchange`. Return its action, or `_Ended`."""
        return self._wake(self._thread.start)

    def resume(self, step: LaneStep | None) -> Any:
        return self._wake(lambda: self._steps.put(step))

    def finish(self) -> _Ended:
        """Raise `BudgetSpent` in the body, and let it end."""
        if self._paused:
            ended: _Ended = self.resume(None)
            return ended
        # If Ctrl-C came while the body was running, it meets this at its next step.
        self._steps.put(None)
        return _Ended()

    def exchange(self, action: Any) -> LaneStep:
        if not self._times_raised:
            self._answers.put(action)
            if step := self._steps.get():
                return step
        self._times_raised += 1
        if self._times_raised > _MOST_TIMES_RAISED:
            self._answers.put(_Ended(error=RuntimeError("it keeps catching BudgetSpent")))
            threading.Event().wait()
        raise BudgetSpent("The lane is over.")

    def _wake(self, signal: Callable[[], None]) -> Any:
        self._paused = False
        with self._generators:
            signal()
            answer = self._answers.get()
        self._paused = not isinstance(answer, _Ended)
        return answer

    def _run(self) -> None:
        try:
            self._answers.put(_Ended(self._body()))
        except BudgetSpent:
            self._answers.put(_Ended())
        except BaseException as error:
            self._answers.put(_Ended(error=error))


class _TrainTurn:
    """Decides who plays each step of a lane: `train`, its policy, or random actions."""

    def __init__(
        self, agent: Agent, task: Task, seed: int, keywords: Keywords, warn: Callable[..., None]
    ) -> None:
        self._keywords = keywords
        self._task = own_copy(task, seed)
        self._warn = warn
        self._train = _Coroutine(lambda: agent.make(self._env, seed), Generators(seed))
        self._env = LaneEnv(own_copy(task, seed), self._train.exchange, warn)
        # A policy that draws in a probe must not shift what training draws.
        self._policy_generators = Generators(seed + 1)
        self._final_policy: Policy | None = None  # plays on once `train` has returned
        self._probe_policy: Policy | None = None
        self._model: ModelPolicy | None = None  # behind whichever of those came last
        self._probed_itself = False

    def __call__(self, observation: Any, reward: float, flags: int) -> Any:
        self.start_up(flags)
        if flags & bits.FIRST:
            named = self._env.probe_policy if flags & bits.FROZEN else None
            named = None if self._final_policy else named
            self._probe_policy = self._adopt(named) if named else None
            if self._model:
                self._model.begin_episode()
        if not (self._final_policy or self._probe_policy):
            self._probed_itself |= bool(flags & bits.FROZEN)
            answer = self._train.resume(LaneStep(observation, reward, flags, dict(self._keywords)))
            self._take_answer(answer, flags)
            if not self._final_policy:
                return answer
        policy = self._final_policy or self._probe_policy
        if flags & bits.RESTING or not policy:
            return None
        with self._policy_generators:
            return policy(observation)

    def start_up(self, flags: int) -> None:
        if not self._train.started:
            self._take_answer(self._train.start(), flags)

    def close(self) -> None:
        self._warn_about_end(self._train.finish())

    def _adopt(self, policy: Policy) -> Policy:
        if isinstance(policy, ModelPolicy):
            self._model = policy
        return with_keywords(policy, self._keywords)

    def _take_answer(self, answer: Any, flags: int) -> None:
        if not isinstance(answer, _Ended):
            return
        if flags & bits.DONE:
            self._warn_about_end(answer)
        elif answer.error:
            raise answer.error
        elif policy := as_policy(answer.returned, self._task) or self._env.probe_policy:
            self._final_policy = self._adopt(policy)
        else:
            self._warn("returned no policy before its lane was over; the rest is played at random.")
            self._final_policy = lambda observation: self._task.action_space.sample()

    def _warn_about_end(self, ended: _Ended) -> None:
        if ended.error:
            self._warn("raised after its lane was over, which changes no score.", ended.error)
        elif self._probed_itself and as_policy(ended.returned, self._task):
            self._warn("returned its policy too late for the probe; call env.set_policy first.")


class TrainPlayer(LanePlayer):
    def __init__(self, agent: Agent, task: Task, seeds: Sequence[int]) -> None:
        if len(seeds) > MAX_LANES:
            raise InputError(f"it needs a thread for each lane, and the limit is {MAX_LANES:,}.")
        self._name = agent.name
        self._warned: set[str] = set()
        keywords = first_keywords(task)
        self._trainers = [_TrainTurn(agent, task, seed, keywords, self._warn) for seed in seeds]
        super().__init__(task, self._trainers, keywords)

    def start_up(self) -> None:
        for trainer in self._trainers:
            trainer.start_up(bits.FIRST)

    def close(self) -> None:
        while self._trainers:
            self._trainers.pop(0).close()

    def _warn(self, what: str, error: BaseException | None = None) -> None:
        """Every lane runs the same code, so once is enough."""
        if what not in self._warned:
            self._warned.add(what)
            log.warning("On task %s, %s %s", self.task.name, self._name, what, exc_info=error)
