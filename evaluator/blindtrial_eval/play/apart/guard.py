"""Decides, for one run, whether an agent's lanes are played together or apart."""

import logging
import secrets
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any, Self

from numpy.typing import NDArray

from blindtrial_envs.step import DONE, Step
from blindtrial_eval.play.agents import Agent
from blindtrial_eval.play.apart.history import History, Recording
from blindtrial_eval.play.apart.lane_processes import ApartPlayer, make_room
from blindtrial_eval.play.apart.leftovers import Leftovers
from blindtrial_eval.play.apart.template import Template
from blindtrial_eval.play.apart.twins import SharingError, Twins
from blindtrial_eval.play.generators import Generators, with_entropy
from blindtrial_eval.play.players import Player, make_player
from blindtrial_eval.protocol.task import Task

log = logging.getLogger("blindtrial")


class Guard:
    """Enter it before the agent is first built. `seeds` has those of each task's lanes.

    A resumed run passes the `entropy` that it began with.
    """

    def __init__(
        self, agent: Agent, seeds: Sequence[Sequence[int]], entropy: int | None = None
    ) -> None:
        self.agent = agent
        self.apart = False
        self.entropy = entropy or secrets.randbits(128)
        self.on_parting: Callable[[], None] = lambda: None
        self.tasks = len(seeds)
        self.lanes = sum(map(len, seeds))
        self._first_seed = seeds[0][0]
        self._template: Template | None = None
        self._closing = self._exiting = ExitStack()
        self.needs_twins = False

    def __enter__(self) -> Self:
        if self.agent.is_reference:
            return self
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

    A remote run's actions are final. It says where its `older` steps are kept, as for a `History`,
    and goes on apart when the guard says so. In a local run `act` raises `SharingError`, and the
    caller starts again.
    """

    def __init__(
        self, guard: Guard, task: Task, seeds: Sequence[int], older: Recording | int | None = None
    ) -> None:
        super().__init__(task, len(seeds))
        self._guard = guard
        self._seeds = seeds
        self._final = older is not None
        self._history = (
            History.of_a_sample(task, self.lanes)
            if older is None
            else History(task, self.lanes, older)
        )
        self._twins: Twins | None = None
        self._together: Player | None = None
        self._apart: ApartPlayer | None = None

    def begin(self) -> None:
        """Start the twins, and build the agent unless it was restored."""
        guard = self._guard
        if guard.apart:
            return
        # Twins that missed some steps would differ from any learner.
        if guard.needs_twins and self._history.whole:
            self._twins = Twins(
                guard.template, self._history, self.task, self._seeds, guard.tasks, self._final
            )
        if self._together is None:
            agent = with_entropy(guard.agent, guard.entropy)
            self._together = make_player(agent, self.task, self._seeds)

    def save(self) -> tuple[Player | None, int]:
        """What a checkpoint must pickle. Lanes that are apart are rebuilt from the history."""
        return None if self._guard.apart else self._together, self.seq

    def restore(self, saved: tuple[Player | None, int]) -> None:
        self._together, self.seq = saved
        self._history.resume_at(self.seq + 1)

    def act(self, step: Step) -> tuple[NDArray[Any], list[int]]:
        self.seq += 1
        if self._guard.apart:
            return self._act_apart(step)
        player = self._together
        assert player
        try:
            answer = self._twins.act_beside(player, step) if self._twins else player.act(step)
        except SharingError as error:
            if not self._final:
                raise
            self._guard.part(error)
            # The agent may have changed the step that it was given.
            kept = self._history.length > self.seq
            return self._act_apart(self._history.latest() if kept else step)
        self.faults = player.faults
        return answer

    def between_turns(self) -> None:
        if self._final and self._twins and not self._guard.apart:
            try:
                self._twins.keep_up()
            except SharingError as error:
                self._guard.part(error)

    def close(self) -> None:
        with ExitStack() as stack:
            for part in (self._history, self._twins, self._together, self._apart):
                if part:
                    stack.callback(part.close)

    def _act_apart(self, step: Step) -> tuple[NDArray[Any], list[int]]:
        if self._apart is None:
            for part in (self._twins, self._together):
                if part:
                    part.close()
            self._twins = self._together = None
            self.faults = []
            if step.flags.min() >= DONE:
                return self._action_layout.blank(self.lanes), []
            template = self._guard.template
            make_room(template, self.lanes, self._guard.lanes)
            self._apart = ApartPlayer(template, self.task, self._seeds, range(self.lanes))
            self._apart.catch_up(self._history, self.seq)
            self.faults = self._apart.faults
        return self._apart.act(step)
