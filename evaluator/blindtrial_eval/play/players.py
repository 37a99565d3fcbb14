"""One interface for every form of agent: a step goes in, valid actions and forfeits come out."""

import errno
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn, cast

import numpy as np
from numpy.typing import NDArray

from blindtrial_envs import step as bits
from blindtrial_envs.errors import ActionError, AgentError, InputError
from blindtrial_envs.spaces import Buffer, action_layout, info_layout, observation_layout
from blindtrial_envs.step import Step
from blindtrial_eval.play.agents import Agent
from blindtrial_eval.play.keywords import (
    Keywords,
    agent_with_keywords,
    first_keywords,
    full_time,
    with_keywords,
)
from blindtrial_eval.protocol.task import Task, own_copy

# What an agent can raise to lose its lane. Ctrl-C is the user's, and passes.
AGENT_FAULTS = (Exception, SystemExit)

_SHORTAGES = (errno.ENOMEM, errno.ENOSPC, errno.EDQUOT, errno.EMFILE, errno.ENFILE)
# PyTorch's and CuPy's, and TensorFlow's.
_OUT_OF_MEMORY = ("OutOfMemoryError", "ResourceExhaustedError")
_SHORTAGE_WORDS = ("can't start new thread", "can't allocate memory", "RESOURCE_EXHAUSTED")


class StoppedError(AgentError):
    """The agent's process failed, and no lane is to blame. Play stops, and nothing is forfeited."""


def is_shortage(error: BaseException) -> bool:
    """Whether the machine has run out of memory, disk, files or threads."""
    if isinstance(error, OSError):
        return error.errno in _SHORTAGES
    if isinstance(error, MemoryError) or type(error).__name__ in _OUT_OF_MEMORY:
        return True
    return isinstance(error, RuntimeError) and any(words in str(error) for words in _SHORTAGE_WORDS)


@dataclass(frozen=True)
class Fault:
    """Why an agent forfeited these lanes."""

    task: str
    lanes: list[int]
    seq: int
    error: BaseException

    def __str__(self) -> str:
        lanes = f"lane {self.lanes[0]}" if len(self.lanes) == 1 else f"{len(self.lanes)} lanes"
        cause = f"{type(self.error).__name__}: {self.error}"
        return f"task {self.task}, {lanes}, step {self.seq}: {cause}"


class Player:
    """An agent that plays some lanes of a task. `faults` collects its errors, for the loop."""

    def __init__(self, task: Task, lanes: int) -> None:
        self.task = task
        self.lanes = lanes
        self.seq = -1
        self.faults: list[Fault] = []
        self._forfeits: list[int] = []
        self._action_layout = action_layout(task.action_space)
        self._observation_layout = observation_layout(task.observation_space)
        self._info_layout = info_layout(task.info_space)

    def act(self, step: Step) -> tuple[Buffer, list[int]]:
        """Return actions that the task accepts, and the lanes that the agent has just lost."""
        self.seq += 1
        forfeits = self._forfeits = []
        flags = step.flags.tobytes()  # a copy, since the step is the agent's to change
        layout, actions = self._action_layout, self._choose(step, flags)
        if invalid := layout.invalid_lanes(actions):
            for lane in invalid:
                if not flags[lane] & bits.RESTING:
                    self._forfeit([lane], ActionError(layout.explain_invalid(actions[lane])))
            actions = actions.copy()
            actions[invalid] = layout.blank_drafts(1)
        forfeits.sort()
        return layout.cast(actions), forfeits

    def act_on_many(self, steps: Sequence[Step], flags: NDArray[np.uint8]) -> Buffer:
        """As `act` for each step, but checked in one go. Only `faults` tells of lost lanes."""
        layout, first = self._action_layout, self.seq + 1
        every = layout.blank_drafts(len(steps) * self.lanes)
        actions = every.reshape(len(steps), self.lanes, *every.shape[1:])
        for row, step in enumerate(steps):
            self.seq += 1
            actions[row] = self._choose(step, flags[row].tobytes())
        for place in layout.invalid_lanes(every):
            row, lane = divmod(place, self.lanes)
            if not flags[row, lane] & bits.RESTING:
                error = ActionError(layout.explain_invalid(every[place]))
                self.faults.append(Fault(self.task.name, [lane], first + row, error))
            every[place] = layout.blank_drafts(1)[0]
        return layout.cast(actions)

    def start_up(self) -> None:
        """Do now what would otherwise be done in the first action, though it needs no step."""

    def between_turns(self) -> None:
        """Do what can wait until the actions are on their way, while a server plays them."""

    def close(self) -> None:
        """Release whatever the agent holds. The loop calls this however it ends."""

    def _choose(self, step: Step, flags: bytes) -> NDArray[Any]:
        raise NotImplementedError

    def _forfeit(self, lanes: list[int], error: BaseException) -> None:
        if is_shortage(error):
            self._stop(error)
        self._forfeits += lanes
        self.faults.append(Fault(self.task.name, lanes, self.seq, error))

    def _stop(self, error: BaseException) -> NoReturn:
        place = f"task {self.task.name}, step {self.seq}"
        raise StoppedError(f"The agent stopped at {place}: {error!r}.") from error


class BatchPlayer(Player):
    """One instance plays every lane, so its exception costs all that have not finished."""

    def __init__(self, agent: Agent, task: Task, seeds: Sequence[int]) -> None:
        super().__init__(task, len(seeds))
        self.agent = agent.make(own_copy(task, seeds[0]), list(seeds))
        self._full_time = full_time(task)

    def _choose(self, step: Step, flags: bytes) -> NDArray[Any]:
        try:
            step.observations = self._observation_layout.for_batch(step.observations)
            if self._full_time and step.time_left is None:
                step.time_left = np.full(self.lanes, self._full_time)
            step.info = self._info_layout.for_batch(step.info) if self._info_layout else {}
            return self._action_layout.drafts(self.agent.act(step), self.lanes)
        except AGENT_FAULTS as error:
            if playing := [lane for lane, own in enumerate(flags) if not own & bits.DONE]:
                if isinstance(error, SystemExit):
                    self._stop(error)
                self._forfeit(playing, error)
            return self._action_layout.blank_drafts(self.lanes)


# Takes a lane's observation, reward and flags; returns its action, unless the episode has ended.
Turn = Callable[[Any, float, int], Any]


class LanePlayer(Player):
    """Each lane has its own agent, so an exception costs that lane alone."""

    def __init__(self, task: Task, turns: Sequence[Turn], keywords: Keywords) -> None:
        super().__init__(task, len(turns))
        self.keywords = keywords
        self.turns = dict(enumerate(turns))
        self._whole_actions = range(self._action_layout.labels)

    def _choose(self, step: Step, flags: bytes) -> NDArray[Any]:
        actions, read = self._action_layout.blank_drafts(self.lanes), self._action_layout.draft
        observations = self._observation_layout.for_lanes(step.observations)
        rewards = step.rewards.tolist()
        keywords = {name: values.tolist() for name, values in bits.timing_of(step).items()}
        if self._info_layout:
            keywords["info"] = self._info_layout.for_lanes(step.info)
        for lane, turn in list(self.turns.items()):
            if keywords:
                self.keywords.update((name, values[lane]) for name, values in keywords.items())
            state = flags[lane]
            if state & bits.DONE:
                del self.turns[lane]
                if state == bits.DONE:  # it failed, so there is no episode to end
                    continue
            try:
                action = turn(observations[lane], rewards[lane], state)
                if not state & bits.RESTING:
                    plain = type(action) is int and action in self._whole_actions
                    actions[lane] = action if plain else read(action)
            except AGENT_FAULTS as error:
                # Once the lane is done its score stands, whatever the agent does.
                if not state & bits.DONE:
                    self._forfeit([lane], error)
        return actions


@dataclass
class _FunctionTurn:
    policy: Callable[[Any], Any]

    def __call__(self, observation: Any, reward: float, flags: int) -> Any:
        return None if flags & bits.RESTING else self.policy(observation)


@dataclass
class _AgentTurn:
    agent: Any

    def __call__(self, observation: Any, reward: float, flags: int) -> Any:
        agent = self.agent
        if not flags:
            return agent.step(reward, observation)
        if flags & bits.NEW_TRIAL and hasattr(agent, "begin_trial"):
            agent.begin_trial()
        if flags & bits.FROZEN and hasattr(agent, "policy"):
            return None if flags & bits.RESTING else agent.policy(observation)
        if flags & bits.FIRST:
            return agent.start(observation)
        if not flags & bits.RESTING:
            return agent.step(reward, observation)
        if hasattr(agent, "end"):
            agent.end(reward, observation, bool(flags & bits.TERMINATED))
        return None


def make_player(agent: Agent, task: Task, seeds: Sequence[int]) -> Player:
    """Build the agent for one lane for each seed."""
    try:
        if agent.form == "batch":
            if issubclass(agent.code, Player):  # such as a submission's `command`
                return cast(Player, agent.make(task, seeds))
            return BatchPlayer(agent, task, seeds)
        if agent.form == "train":
            from blindtrial_eval.play.training import TrainPlayer  # it builds on this module

            return TrainPlayer(agent, task, seeds)
        if agent.form == "model":
            from blindtrial_eval.play.model_player import ModelPlayer  # and so does this

            return ModelPlayer(agent.make, task, len(seeds))
        keywords = first_keywords(task)
        if agent.form == "function":
            return LanePlayer(
                task, [_FunctionTurn(with_keywords(agent.make, keywords))] * len(seeds), keywords
            )
        agents = (
            agent_with_keywords(agent.make(own_copy(task, seed), seed), keywords) for seed in seeds
        )
        return LanePlayer(task, [_AgentTurn(own) for own in agents], keywords)
    except AGENT_FAULTS as error:
        message = f"{agent.name} cannot be built for task {task.name}: {error}"
        # Our own complaint about a parameter needs no traceback.
        raise AgentError(message) from (None if isinstance(error, InputError) else error)
