"""Decides, for one run, whether an agent's lanes are played together or apart."""

import logging
import random
import secrets
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from blindtrial_envs.actions import blank_actions
from blindtrial_envs.step import DONE, Step
from blindtrial_eval.play.agents import Agent
from blindtrial_eval.play.apart.entropy import with_entropy
from blindtrial_eval.play.apart.history import History, step_fields
from blindtrial_eval.play.apart.leftovers import Leftovers
from blindtrial_eval.play.apart.solitary import SolitaryPlayer, make_room
from blindtrial_eval.play.apart.template import Template
from blindtrial_eval.play.apart.twins import SharingError, Twins
from blindtrial_eval.play.generators import Generators
from blindtrial_eval.play.players import Player, make_player
from blindtrial_eval.protocol.task import Task

log = logging.getLogger("blindtrial")

# A local run starts again if it is caught, so its history is only for twins to pick from.
_LOCAL_LANES = 40
_LOCAL_STEP_BYTES = 2**14
_LOCAL_HISTORY_BYTES = 2**28


class Guard:
    """Enter it before the agent is first built. `seeds` has those of each task's lanes."""

    def __init__(self, agent: Agent, seeds: Sequence[Sequence[int]]) -> None:
        self.agent = agent
        self.apart = False
        self.entropy = secrets.randbits(128)
        self.on_parting: Callable[[], None] = lambda: None
        self.tasks = len(seeds)
        self.lanes = sum(map(len, seeds))
        self._first_seed = seeds[0][0]
        self._template: Template | None = None
        self._closing = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._leftovers = Leftovers(self.agent)
            stack.callback(self._leftovers.record)
            stack.push(self._closing)
            # A single lane has nothing to share with, except what an earlier run has left.
            self.needs_twins = self.lanes > 1 or self._leftovers.found
            if self.lanes == 1:
                stack.enter_context(Generators(self._first_seed))
            self._exiting = stack.pop_all()
        return self

    def __exit__(self, *exception: Any) -> None:
        self._exiting.close()

    @property
    def template(self) -> Template:
        if self._template is None:
            self._template = Template(self.agent, self._leftovers, self.entropy)
            self._closing.callback(self._template.close)
        return self._template

    def player(self, task: Task, seeds: Sequence[int]) -> Player:
        """The player of a local run, which raises `SharingError` if its lanes must be parted."""
        if not self.needs_twins:
            return make_player(self.agent, task, seeds)
        player = GuardedPlayer(self, task, seeds)
        self._closing.callback(player.close)
        player.begin()
        return player

    def start_again(self, where: object) -> None:
        """Give up a local run, whose players are closed, for one that is apart."""
        self._leftovers.discard_run()
        self.part(where)

    def part(self, where: object) -> None:
        """Play the lanes apart from now on."""
        self.apart = True
        self.on_parting()
        log.warning(
            "%s acts otherwise alone than among other lanes (%s), so each lane is played in a "
            "process of its own, as it would be hosted. That is slower, and what the agent changes "
            "in memory stays there. To avoid it, give each lane its own tables and its own "
            "generator, made from its seed.",
            self.agent.name,
            where,
        )


class GuardedPlayer(Player):
    """Plays a task's lanes together, beside their twins.

    With `history_bytes`, actions are final: it keeps every lane's steps, and goes on apart when
    the guard says so. Without, `act` raises `SharingError`, and the caller starts again.
    """

    def __init__(
        self, guard: Guard, task: Task, seeds: Sequence[int], history_bytes: int | None = None
    ) -> None:
        super().__init__(task, len(seeds))
        self._guard = guard
        self._seeds = seeds
        self._final = history_bytes is not None
        if history_bytes is None:
            chosen = _lanes_to_keep(task, self.lanes)
            self.history = History(task, self.lanes, _LOCAL_HISTORY_BYTES, chosen)
        else:
            self.history = History(task, self.lanes, history_bytes)
        self._twins: Twins | None = None
        self._together: Player | None = None
        self._solitary: SolitaryPlayer | None = None

    def begin(self) -> None:
        """Start the twins, and build the agent unless it was restored."""
        guard = self._guard
        if guard.apart:
            return
        # Twins that missed some steps would differ from any learner.
        if guard.needs_twins and self.history.whole:
            self._twins = Twins(
                guard.template,
                self.history,
                self.task,
                self._seeds,
                tasks=guard.tasks,
                final=self._final,
            )
        if self._together is None:
            agent = with_entropy(guard.agent, guard.entropy)
            self._together = make_player(agent, self.task, self._seeds)

    def save(self) -> tuple[Player | None, int, int]:
        """What a checkpoint must pickle. Lanes that are apart are rebuilt from the history."""
        self.history.store()
        guard = self._guard
        return None if guard.apart else self._together, self.history.length, guard.entropy

    def restore(self, saved: tuple[Player | None, int, int]) -> None:
        self._together, length, self._guard.entropy = saved
        self.history.restore(length)
        self.seq = length - 1

    def act(self, step: Step) -> tuple[NDArray[Any], list[int]]:
        self.seq += 1
        if self._guard.apart:
            return self._act_apart(step)
        player, twins = self._together, self._twins
        assert player
        if twins is None:
            self._keep(step)
            actions, forfeits = player.act(step)
            self.history.answer(actions, forfeits)
            self.faults = player.faults
            return actions, forfeits
        try:
            twins.before(step)
            actions, forfeits = player.act(step)
            twins.after(actions, forfeits)
        except SharingError as error:
            if not self._final:
                raise
            self._guard.part(error)
            self.faults = []
            # The agent may have changed the step that it was given.
            kept = self.history.length > self.seq
            return self._act_apart(self.history.latest() if kept else step)
        self.faults = player.faults
        return actions, forfeits

    def between_turns(self) -> None:
        if self._final and self._twins and not self._guard.apart:
            try:
                self._twins.keep_up()
            except SharingError as error:
                self._guard.part(error)

    def close(self) -> None:
        with ExitStack() as stack:
            for part in (self.history, self._twins, self._together, self._solitary):
                if part:
                    stack.callback(part.close)

    def _keep(self, step: Step) -> None:
        history = self.history
        if history.length == self.seq:
            if not history.room:
                history.store()
                history.clear_buffer()
            history.add(step)

    def _act_apart(self, step: Step) -> tuple[NDArray[Any], list[int]]:
        if self._solitary is None:
            for part in (self._twins, self._together):
                if part:
                    part.close()
            self._twins = self._together = None
            if step.flags.min() >= DONE:
                return blank_actions(self.task.action_space, self.lanes), []
            template = self._guard.template
            make_room(template, self.lanes, of=self._guard.lanes)
            self._solitary = SolitaryPlayer(template, self.task, self._seeds, range(self.lanes))
            self._solitary.catch_up(self.history, self.seq)
            self.faults = self._solitary.faults
        self._keep(step)
        return self._solitary.act(step)


def _lanes_to_keep(task: Task, lanes: int) -> list[int] | None:
    """All of them if they are few; or else the first, the last and others at random."""
    lane_bytes = np.dtype(step_fields(task, 1)).itemsize
    count = max(4, min(_LOCAL_LANES, _LOCAL_STEP_BYTES // lane_bytes))
    if lanes <= count:
        return None
    return [0, *random.SystemRandom().sample(range(1, lanes - 1), count - 2), lanes - 1]
