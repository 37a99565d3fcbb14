"""Plays an agent through one run on a server, from its rehearsal to its result."""

import json
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from blindtrial._api import Api, route
from blindtrial._checkpoint import (
    Checkpoint,
    RecordedStepper,
    Saved,
    checkpoint_path,
    read_checkpoint,
    sole_use,
)
from blindtrial._progress import progress_bars, shows_progress
from blindtrial._remote import RemoteStepper
from blindtrial._results import fetch_result
from blindtrial_envs.errors import InputError, RefusedError
from blindtrial_eval.play.agents import Agent, lane_seeds
from blindtrial_eval.play.estimate import describe_duration
from blindtrial_eval.play.loop import Seat, play
from blindtrial_eval.play.players import make_player
from blindtrial_eval.play.rehearsal import rehearse
from blindtrial_eval.play.result import Result
from blindtrial_eval.play.task import Task, task_from_json

Run = Mapping[str, Any]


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
            steppers = [
                RemoteStepper(self.api, run["id"], t, websocket=self.websocket) for t in tasks
            ]
            self._play(self._seats(tasks, seeds, steppers), steppers)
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
            seeds = lane_seeds(self.seed, range(competition["stages"][stage]["lanes"]))
            for task in _tasks(competition):
                rehearse(self.agent, task, seeds)
            return self._begin(stage, path)

    def _begin(self, stage: str, path: Path) -> Result:
        run = self._open({"stage": stage})
        if run["status"] == "open" and run["play"] == "remote":
            return self._play_recorded(run, path, None)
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
                f"This machine has no checkpoint of a {stage} run of yours in {self.slug}. A run "
                "that cannot be resumed ends at the idle limit, or with: blindtrial abandon RUN_ID"
            )
        run_id, _, agent = saved.heading.partition("\n")
        if agent != self._description:
            raise InputError(f"The run was begun by {agent}, not by {self._description}.")
        run = self.api.get(route("runs", run_id))
        if run["ended_at"] is None:
            return self._play_recorded(run, path, saved)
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

    def _seats(
        self, tasks: Sequence[Task], seeds: list[int], steppers: Sequence[RemoteStepper]
    ) -> list[Seat]:
        players = [make_player(self.agent, task, seeds) for task in tasks]
        return [Seat(player, stepper) for player, stepper in zip(players, steppers, strict=True)]

    def _play_recorded(self, run: Run, path: Path, saved: Saved | None) -> Result:
        tasks = _tasks(run)
        with closing(Checkpoint(path, f"{run['id']}\n{self._description}")) as checkpoint:
            steppers = [
                RecordedStepper(self.api, run["id"], task, checkpoint, i, websocket=self.websocket)
                for i, task in enumerate(tasks)
            ]
            seats = self._seats(tasks, self._seeds(run), steppers)
            if saved:
                checkpoint.resume(saved, seats, steppers)
            else:
                checkpoint.begin()
            self._play(seats, steppers, lambda: checkpoint.refresh(seats, steppers))
        return self._finish(run["id"], path)

    def _play(
        self,
        seats: Sequence[Seat],
        steppers: Sequence[RemoteStepper],
        between_rounds: Callable[[], None] = lambda: None,
    ) -> None:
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
        with suppress(OSError):
            checkpoint.unlink()
        return result

    def _result(self, run_id: str) -> Result:
        return fetch_result(self.api, self.api.get(route("runs", run_id)), self.agent.name)


def _tasks(run: Run) -> list[Task]:
    return [task_from_json(task) for task in run["tasks"]]
