"""Rebuilds a task's lanes as they were at its last save."""

from collections.abc import Iterator
from pathlib import Path

from blindtrial_envs.engine.lanes import Lanes, Played
from blindtrial_envs.step import Step
from blindtrial_eval.protocol.action_log import recorded_steps
from blindtrial_eval.protocol.frames import decode_reply
from blindtrial_server.remote.leases import Lease, Saved
from blindtrial_server.remote.shared_draws import SharedDraw
from blindtrial_server.store.action_logs import logged_frames


class RecoveryError(Exception):
    """The platform's fault, never the team's."""


def rebuild(lease: Lease, saved: Saved, logs: Path) -> tuple[Lanes, Step]:
    """Return the lanes and their latest step. This may compile, so keep it off the event loop."""
    lanes = SharedDraw(**vars(lease.draw)).open(lease.task, range(lease.lanes))
    try:
        if not saved.seq and saved.snapshot is None:
            return lanes, lanes.start()
        lanes.restore(saved.snapshot, _played(lanes, lease, saved, logs))
    except Exception as error:
        lanes.close()
        raise RecoveryError(f"the task {lease.task.name} cannot be rebuilt") from error
    return lanes, lanes.latest()


def _played(lanes: Lanes, lease: Lease, saved: Saved, logs: Path) -> Iterator[Played]:
    """The logged steps. Once the lanes have replayed them all, they must show what was sent."""
    if saved.log_capped:
        raise RecoveryError("an earlier version stopped recording its actions")
    frames, steps = logged_frames(logs, lease.run_id, lease.task_id, saved.log_parts), 0
    for played in recorded_steps(frames, lanes.domain.action_layout, lanes.count):
        steps += 1
        yield played
    layouts = lanes.domain.observation_layout, lanes.domain.info_layout
    sent = decode_reply(saved.reply or b"", *layouts).step
    if steps != saved.seq or lanes.latest().observations.tobytes() != sent.observations.tobytes():
        raise RecoveryError("the same seeds and actions led to other observations")
