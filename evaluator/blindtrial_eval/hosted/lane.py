"""Plays or rehearses one lane of a hosted run. The engine stays outside the sandbox."""

import os
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple

from numpy.typing import NDArray

from blindtrial_envs.engine.lanes import Lanes
from blindtrial_eval.hosted.players import start_player
from blindtrial_eval.hosted.sandbox import AgentSandbox
from blindtrial_eval.isolation.errors import LaneCancelled
from blindtrial_eval.play.loop import LocalStepper, Seat, play
from blindtrial_eval.play.rehearsal import rehearse
from blindtrial_eval.play.result import Outcome
from blindtrial_eval.protocol.action_log import pack_frames
from blindtrial_eval.protocol.frames import Request, encode_request
from blindtrial_eval.protocol.task import Task
from blindtrial_eval.spec.draws import Draw
from blindtrial_eval.spec.hosted import HostedSpec

_LOG_BATCH_BYTES = 2**18
_FRAME_BYTES = 16


@dataclass(frozen=True)
class LaneResult:
    """`outcome` has one lane, numbered 0, and holds no text that the agent wrote.

    `output` and `error` are the agent's: on a scored stage they may tell what it saw.
    `steps` counts numbered steps, as the action log does.
    """

    outcome: Outcome
    output: str
    error: str | None
    cpu_seconds: float
    steps: int

    @property
    def failure(self) -> str | None:
        return self.outcome.failures.get(0)


class RehearsalFailure(NamedTuple):
    """The agent has seen nothing hidden, so its team may read all of this."""

    failure: str
    output: str
    error: str


def rehearse_submission(
    sandbox: AgentSandbox, folder: Path, task: Task, spec: HostedSpec, cancelled: Callable[[], bool]
) -> RehearsalFailure | None:
    with closing(start_player(sandbox, folder, spec, task, 0, cancelled)) as player:
        rehearse(player)
    if player.failed is None:
        return None
    return RehearsalFailure(player.failed.failure, player.output, player.failed.text)


def play_lane(
    sandbox: AgentSandbox,
    folder: str | os.PathLike[str],
    draw: Draw,
    task_name: str,
    lane: int,
    *,
    log: IO[bytes] | None = None,
    cancelled: Callable[[], bool] = lambda: False,
) -> LaneResult:
    """Play the submission that `unpack` put in `folder`, in a fresh sandbox.

    Whatever the agent does gives a result. The platform's faults are raised: `SandboxUnavailable`
    if the sandbox does not start, and `SandboxKilled` if it is killed from outside. `cancelled` is
    asked up to ten times a second, and its yes raises `LaneCancelled`.
    """
    competition = draw.competition
    task = competition.task(task_name)
    if cancelled():
        raise LaneCancelled("The lane was cancelled.")
    with closing(draw.open(task, [lane])) as engine:
        stepper = _RecordingStepper(engine, log)
        public = competition.public_task(task)
        player = start_player(sandbox, Path(folder), competition.hosted, public, lane, cancelled)
        play([Seat(player, stepper)])
        stepper.flush()
        outcome = Outcome.of(engine)
    if player.failed:
        if cancelled():  # whatever is stopping the worker may have stopped the agent first
            raise LaneCancelled("The lane was cancelled.")
        outcome = outcome._replace(failures={0: player.failed.failure})
    return LaneResult(
        outcome=outcome,
        output=player.output,
        error=player.failed.text if player.failed else None,
        cpu_seconds=player.process.watchdog.usage.cpu_seconds,
        steps=stepper.seq,
    )


class _RecordingStepper(LocalStepper):
    def __init__(self, lanes: Lanes, log: IO[bytes] | None) -> None:
        super().__init__(lanes)
        self.seq = 0
        self._log = log
        self._played: list[tuple[int, NDArray[Any], Sequence[int]]] = []

    def send(self, actions: NDArray[Any], forfeits: Sequence[int]) -> None:
        self.seq += 1
        if self._log is not None:
            # Encoded later, together: right after a switch of process, everything is slow.
            self._played.append((self.seq, actions, forfeits))
            if len(self._played) * (actions.nbytes + _FRAME_BYTES) >= _LOG_BATCH_BYTES:
                self.flush()
        super().send(actions, forfeits)

    def flush(self) -> None:
        if self._log is not None and self._played:
            self._log.write(pack_frames(map(encode_request, map(Request._make, self._played))))
            self._played.clear()
