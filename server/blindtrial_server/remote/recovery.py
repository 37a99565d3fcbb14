"""Rebuilds a task's lanes as they were at its last save."""

from pathlib import Path

from blindtrial_envs.engine.lanes import Lanes
from blindtrial_envs.step import Step
from blindtrial_eval.protocol.frames import decode_reply, decode_request
from blindtrial_server.remote.leases import Lease, Saved
from blindtrial_server.store.action_logs import logged_frames


class RecoveryError(Exception):
    """The platform's fault, never the team's."""


def rebuild(lease: Lease, saved: Saved, logs: Path) -> tuple[Lanes, Step]:
    """Return the lanes and their step 0. This may compile, so keep it off the event loop."""
    lanes = lease.draw.open(lease.task, range(lease.lanes))
    try:
        first = lanes.start()
        if saved.snapshot is not None:
            lanes.restore(saved.snapshot)
        elif saved.seq:
            _replay(lanes, lease, saved, logs)
    except Exception as error:
        lanes.close()
        raise RecoveryError(f"the task {lease.task.name} cannot be rebuilt") from error
    return lanes, first


def _replay(lanes: Lanes, lease: Lease, saved: Saved, logs: Path) -> None:
    """A Gymnasium environment has no snapshot, but it is a function of its seeds and actions."""
    if saved.log_capped:
        raise RecoveryError("an earlier version stopped recording its actions")
    seq, step = 0, None
    for frame in logged_frames(logs, lease.run_id, lease.task_id, saved.log_parts):
        seq, actions, forfeits = decode_request(frame, lanes.domain.action_space, lanes.count)
        step = lanes.step(actions, forfeits)
    sent = decode_reply(saved.reply or b"", lanes.domain.observation_space).step
    if (
        step is None
        or seq != saved.seq
        or step.observations.tobytes() != sent.observations.tobytes()
    ):
        raise RecoveryError("the same seeds and actions led to other observations")
