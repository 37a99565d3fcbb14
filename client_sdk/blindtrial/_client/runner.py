"""Plays an agent through one run on a server, from its rehearsal to its result."""

import json
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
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
    read_checkpoint,
    sole_use,
)
from blindtrial._client.results import fetch_result
from blindtrial._client.stepper import RemoteStepper, version_for
from blindtrial._progress import progress_bars, shows_progress
from blindtrial_envs.errors import InputError, RefusedError
from blindtrial_eval.play.agents import Agent, lane_seeds
from blindtrial_eval.play.apart.guard import Guard, GuardedPlayer
from blindtrial_eval.play.apart.precheck import look_for_sharing, rehearse_agent
from blindtrial_eval.play.loop import Seat, play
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
            with Guard(self.agent, [seeds] * len(tasks)) as guard:
                for task in tasks:
                    look_for_sharing(guard, task, seeds)
                room = history_bytes(None, len(tasks))
                players = [GuardedPlayer(guard, task, seeds, room) for task in tasks]
                steppers = [
                    RemoteStepper(
                        self.api, run["id"], t, version_for(tasks), websocket=self.websocket
                    )
                    for t in tasks
                ]
                self._play(players, steppers, list(map(Seat, players, steppers)))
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
            with Guard(self.agent, [seeds] * len(tasks)) as guard:
                for task in tasks:
                    rehearse_agent(guard, task, seeds)
                    look_for_sharing(guard, task, seeds)
                return self._begin(stage, path, guard)

    def _begin(self, stage: str, path: Path, guard: Guard) -> Result:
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
        if saved.agent != self._description:
            raise InputError(f"The run was begun by {saved.agent}, not by {self._description}.")
        run = self.api.get(route("runs", saved.run_id))
        if run["ended_at"] is None:
            seeds = [self._seeds(run)] * len(run["tasks"])
            with Guard(self.agent, seeds, saved.entropy) as guard:
                guard.apart = saved.apart
                return self._play_recorded(run, path, saved.state, guard)
        return self._finish(saved.run_id, path)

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

    def _play_recorded(self, run: Run, path: Path, state: bytes | None, guard: Guard) -> Result:
        """`state` is that of the checkpoint to resume from, and None for a new run."""
        tasks, seeds = _tasks(run), self._seeds(run)
        version = version_for(tasks)
        saved = Saved(run["id"], self._description, guard.entropy, guard.apart)
        room = 0 if self.agent.is_reference else history_bytes(path, len(tasks))
        with _noting_resume(path):
            with closing(Checkpoint(path, saved, len(tasks), room)) as checkpoint:
                steppers = [
                    RecordedStepper(
                        self.api, run["id"], t, version, checkpoint, i, websocket=self.websocket
                    )
                    for i, t in enumerate(tasks)
                ]
                players = [GuardedPlayer(guard, t, seeds, steppers[i]) for i, t in enumerate(tasks)]
                seats = list(map(Seat, players, steppers))
                if state is None:
                    checkpoint.begin()
                else:
                    checkpoint.resume(state, seats)
                guard.on_parting = checkpoint.note_apart
                self._play(players, steppers, seats, lambda: checkpoint.refresh(seats))
            return self._finish(run["id"], path)

    def _play(
        self,
        players: Sequence[GuardedPlayer],
        steppers: Sequence[RemoteStepper],
        seats: Sequence[Seat],
        between_rounds: Callable[[], None] = lambda: None,
    ) -> None:
        tasks = [player.task for player in players]
        with ExitStack() as stack:
            for player, stepper, seat in zip(players, steppers, seats, strict=True):
                stack.callback(stepper.close)
                stack.callback(player.close)
                if not seat.finished:
                    player.begin()
            if shows_progress(self.progress):
                duration = describe_duration(tasks, self.api.round_trip_seconds())
                print(f"{self.agent.name} plays {duration}.", file=sys.stderr)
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
