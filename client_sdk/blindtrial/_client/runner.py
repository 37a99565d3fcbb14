"""Plays an agent through one run on a server, from its rehearsal to its result."""

import json
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from blindtrial._client.api import Api, route
from blindtrial._client.checkpoint import (
    Checkpoint,
    RecordedStepper,
    Saved,
    checkpoint_path,
    delete_checkpoint,
    history_bytes,
    history_path,
    read_checkpoint,
    sole_use,
)
from blindtrial._client.results import fetch_result
from blindtrial._client.stepper import RemoteStepper
from blindtrial._progress import progress_bars, shows_progress
from blindtrial_envs.errors import InputError, RefusedError
from blindtrial_eval.play.agents import Agent, lane_seeds
from blindtrial_eval.play.apart.guard import Guard, GuardedPlayer
from blindtrial_eval.play.apart.tryout import look_for_sharing, rehearse_copies
from blindtrial_eval.play.loop import Seat, play
from blindtrial_eval.play.players import Player, make_player
from blindtrial_eval.play.rehearsal import rehearse
from blindtrial_eval.play.result import Result
from blindtrial_eval.protocol.duration import describe_duration
from blindtrial_eval.protocol.task import Task, task_from_json

Run = Mapping[str, Any]

RESUMABLE = "The run is not lost: repeat the call with resume=True."


@dataclass(frozen=True)
class Runner:
    api: Api
    slug: str
    agent: Agent
    seed: int
    websocket: bool
    progress: bool | None

    def practise(self, lanes: int | None) -> Result:
        run = self._open({"stage": "practice", "lanes": lanes, "seed": self.seed})
        try:
            tasks, seeds = _tasks(run), self._seeds(run)
            with self._guard(tasks, seeds) as guard, ExitStack() as stack:
                for task in tasks:
                    if guard:
                        look_for_sharing(guard, task, seeds)
                steppers = [
                    RemoteStepper(self.api, run["id"], t, websocket=self.websocket) for t in tasks
                ]
                players = self._players(guard, tasks, seeds, None, stack)
                self._play(list(map(Seat, players, steppers)), steppers)
        except BaseException:
            self.api.drop_practice(run["id"])  # nothing resumes one
            raise
        return self._result(run["id"])

    def compete(self, stage: str, *, resume: bool) -> Result:
        # What killed the client may have restarted the server too, so a resume waits for it.
        self.api.reached |= resume
        competition = self.api.get(route("competitions", self.slug))
        path = checkpoint_path(competition["commitment"], competition["team"], stage)
        with sole_use(path):
            if resume:
                return self._resume(stage, path)
            tasks = _tasks(competition)
            seeds = lane_seeds(self.seed, range(competition["stages"][stage]["lanes"]))
            with self._guard(tasks, seeds) as guard:
                for task in tasks:
                    if guard:
                        rehearse_copies(guard, task, seeds)
                        look_for_sharing(guard, task, seeds)
                    else:
                        rehearse(self.agent, task, seeds)
                return self._begin(stage, path, guard)

    def _guard(
        self, tasks: Sequence[Task], seeds: list[int]
    ) -> AbstractContextManager[Guard | None]:
        return nullcontext() if self.agent.is_reference else Guard(self.agent, [seeds] * len(tasks))

    def _begin(self, stage: str, path: Path, guard: Guard | None) -> Result:
        run = self._open({"stage": stage})
        if run["status"] == "open" and run["play"] == "remote":
            return self._play_recorded(run, path, None, guard)
        advice = "The server is playing it; wait for it to end."
        if run["play"] == "remote":
            advice = (
                "If the program that played it has died, resume it (--resume, or resume=True). "
                f"To give up its unfinished lanes: blindtrial abandon {run['id']}"
            )
        raise RefusedError(
            f"Your {stage} run {run['id']} is already under way. {advice}",
            "run_under_way",
            409,
            {"run_id": run["id"]},
        )

    def _resume(self, stage: str, path: Path) -> Result:
        if (saved := read_checkpoint(path)) is None:
            raise InputError(
                f"This machine has no checkpoint of a {stage} run of yours in {self.slug}. "
                "Resume it where it was begun, or end it with: blindtrial abandon RUN_ID"
            )
        run_id, _, agent = saved.heading.partition("\n")
        if agent != self._description:
            raise InputError(f"The run was begun by {agent}, not by {self._description}.")
        run = self.api.get(route("runs", run_id))
        if run["ended_at"] is None:
            with self._guard(_tasks(run), self._seeds(run)) as guard:
                return self._play_recorded(run, path, saved, guard)
        return self._finish(run_id, path)

    @property
    def _description(self) -> str:
        params = getattr(self.agent.make, "keywords", {})
        # An object's repr may hold its address, which differs in every process.
        shown = json.dumps(
            dict(sorted(params.items())), skipkeys=True, default=lambda value: type(value).__name__
        )
        return f"{self.agent.name} with seed {self.seed}" + f" and {shown}" * bool(params)

    def _open(self, body: Mapping[str, Any]) -> Run:
        run: Run = self.api.post(route("competitions", self.slug, "runs"), body, repeatable=True)
        return run

    def _seeds(self, run: Run) -> list[int]:
        return lane_seeds(self.seed, range(run["tasks"][0]["lanes"]))

    def _players(
        self,
        guard: Guard | None,
        tasks: Sequence[Task],
        seeds: list[int],
        checkpoint: Path | None,
        stack: ExitStack,
    ) -> list[Player]:
        if guard is None:
            return [make_player(self.agent, task, seeds) for task in tasks]
        players: list[Player] = []
        for index, task in enumerate(tasks):
            player = GuardedPlayer(guard, task, seeds, history_bytes(checkpoint, len(tasks)))
            player.history.path = checkpoint and history_path(checkpoint, index)
            players.append(stack.enter_context(closing(player)))
        return players

    def _play_recorded(
        self, run: Run, path: Path, saved: Saved | None, guard: Guard | None
    ) -> Result:
        tasks = _tasks(run)
        checkpoint = Checkpoint(path, f"{run['id']}\n{self._description}")
        if not saved:
            checkpoint.begin()
        with _noting_resume(path):
            with closing(checkpoint), ExitStack() as stack:
                steppers = [
                    RecordedStepper(self.api, run["id"], t, checkpoint, i, websocket=self.websocket)
                    for i, t in enumerate(tasks)
                ]
                players = self._players(guard, tasks, self._seeds(run), path, stack)
                seats = list(map(Seat, players, steppers))
                if saved:
                    checkpoint.resume(saved, seats, steppers)
                if guard:
                    guard.on_parting = checkpoint.note_apart
                    guard.apart |= bool(saved and saved.apart)
                    if guard.apart:
                        checkpoint.note_apart()
                self._play(seats, steppers, lambda: checkpoint.refresh(seats, steppers))
            return self._finish(run["id"], path)

    def _play(
        self,
        seats: Sequence[Seat],
        steppers: Sequence[RemoteStepper],
        between_rounds: Callable[[], None] = lambda: None,
    ) -> None:
        for seat in seats:
            if isinstance(seat.player, GuardedPlayer) and not seat.finished:
                seat.player.begin()
        tasks = [seat.player.task for seat in seats]
        if shows_progress(self.progress):
            duration = describe_duration(tasks, self.api.round_trip_seconds())
            print(f"{self.agent.name} plays {duration}.", file=sys.stderr)
        with ExitStack() as stack:
            for stepper in steppers:
                stack.callback(stepper.close)
            labels = [f"{self.agent.name} on {task.name}" for task in tasks]
            show = stack.enter_context(progress_bars(labels, self.progress))

            def watch() -> None:
                show([stepper.progress for stepper in steppers])
                between_rounds()

            play(seats, watch)

    def _finish(self, run_id: str, checkpoint: Path) -> Result:
        result = self._result(run_id)
        delete_checkpoint(checkpoint)
        return result

    def _result(self, run_id: str) -> Result:
        return fetch_result(self.api, self.api.get(route("runs", run_id)), self.agent.name)


@contextmanager
def _noting_resume(checkpoint: Path) -> Iterator[None]:
    try:
        yield
    except (InputError, RefusedError):
        raise  # they say what to do, and a resume would meet them again
    except BaseException as error:
        if checkpoint.exists():
            error.add_note(RESUMABLE)
        raise


def _tasks(run: Run) -> list[Task]:
    return [task_from_json(task) for task in run["tasks"]]
