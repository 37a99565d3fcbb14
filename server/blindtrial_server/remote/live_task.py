"""One task of a run, while this process holds its lanes in memory."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any, TypeVar

from blindtrial_eval.play.result import Outcome
from blindtrial_eval.protocol.frames import (
    Reply,
    Request,
    decode_reply,
    encode_reply,
    encode_request,
)
from blindtrial_eval.spec.limits import keeps_log
from blindtrial_server import clock
from blindtrial_server.remote import numbering
from blindtrial_server.remote.leases import FencedError, Lease, Saved, TaskLeases
from blindtrial_server.remote.recovery import rebuild
from blindtrial_server.remote.writer import Writer
from blindtrial_server.settings import Settings
from blindtrial_server.store.action_logs import LogWriter

T = TypeVar("T")

SAVE_SECONDS = 1.0
_PROGRESS_SECONDS = 0.2
# After a step that takes longer than this, the next is played in a thread.
_ON_LOOP_SECONDS = 0.004
_MOST_UNWRITTEN_BYTES = 32 * 2**20
# Whoever asks for a save waits this long for a step of a `gym:` environment.
_SLOW_STEP_SECONDS = 2.0


@dataclass(frozen=True)
class Services:
    """What all live tasks share. Storage has its own threads, so slow lanes cannot delay a save."""

    settings: Settings
    leases: TaskLeases
    writer: Writer
    storage: Executor
    engines: Executor


async def off_loop(executor: Executor, function: Callable[..., T], *arguments: Any) -> T:
    return await asyncio.get_running_loop().run_in_executor(executor, function, *arguments)


class LiveTask:
    """Construct it in a thread: it may compile. Once `released`, the task must be loaded anew.

    Slow steps are played by `engine`, which is shut down with the task unless it is the shared one.
    """

    def __init__(self, services: Services, engine: Executor, lease: Lease, saved: Saved) -> None:
        began = time.monotonic()
        self.lease = lease
        # The hashes of the tokens that were found to act for the team since it was loaded.
        self.tokens = {lease.token_hash}
        self.released = False
        self._services = services
        self._engine = engine
        self._lock = asyncio.Lock()
        self._saved_losses = 0
        self._finished = saved.finished
        self._answered = saved.digests
        self._seq = self._saved_seq = -1 if saved.seq is None else saved.seq
        self._loaded_digest = saved.digest
        self._latest_frame: bytes | None = None
        self._progress = saved.progress
        self._saved_at = self._measured_at = began
        self._log: LogWriter | None = None
        self._lanes, self._size = None, 0
        if not saved.finished:
            settings = services.settings
            self._lanes, first = rebuild(lease, saved, settings.action_logs)
            self._reply, self._size = Reply(0, 0, 0.0, first), self._lanes.size
            # A log that an earlier version cut short cannot be continued after the gap.
            if keeps_log(lease.task, lease.draw.stage) and not saved.log_capped:
                where = settings.action_logs, lease.run_id, lease.task_id, lease.fence
                self._log = LogWriter(*where, saved.log_parts, services.storage)
        if saved.reply is not None:
            domain = lease.domain
            self._reply = decode_reply(saved.reply, domain.observation_layout, domain.info_layout)
        self.used_at = time.monotonic()

    @property
    def rebuild_seconds(self) -> float:
        """How long the lanes would take to rebuild, by replay where they have no snapshot."""
        return self._lanes.restore_seconds if self._lanes else 0.0

    @property
    def size(self) -> int:
        """The bytes that its lanes take."""
        return self._size if self._lanes else 0

    @property
    def has_lanes(self) -> bool:
        return self._lanes is not None

    @property
    def busy(self) -> bool:
        return self._lock.locked()

    @property
    def unsaved(self) -> bool:
        return self._seq > self._saved_seq or self._has_new_losses

    @property
    def _has_new_losses(self) -> bool:
        """A crash may not recur in a replay, so it is saved before the team is shown it."""
        return self._seq >= 0 and bool(self._lanes and self._lanes.losses > self._saved_losses)

    @property
    def _played_out(self) -> bool:
        """Every lane may fail at its first observation, but even then the task must begin."""
        return self._lanes is not None and not self._lanes.playing and self._seq >= 0

    @property
    def _digest(self) -> bytes | None:
        """Of the latest step. In practice runs most steps never need one."""
        if self._latest_frame is None:
            return self._loaded_digest
        return numbering.digest_of(self._latest_frame)

    async def step(self, request: Request) -> Reply:
        """Play a canonical request, or repeat the latest. If this raises, no step was shown."""
        frame = encode_request(request)
        async with self._lock:
            if self.released:
                raise FencedError
            self.used_at = time.monotonic()
            # This also renews the lease, and so finds out if it was lost during a pause.
            if self._save_is_due():
                await self._save()
            if request.seq == self._seq:
                if numbering.digest_of(frame) != self._digest:
                    raise numbering.changed(request.seq, self._seq)
            elif self._finished:
                raise numbering.finished(request.seq, self._seq)
            elif request.seq != self._seq + 1:
                raise numbering.out_of_turn(request.seq, self._seq)
            elif request.seq == 0:
                await self._begin(frame)
            else:
                if self.lease.draw.scored:
                    await self._commit(request.seq, numbering.digest_of(frame))
                await self._play(request, frame)
            if self._played_out or self._has_new_losses:
                await self._save()
            return self._reply

    async def save(self, *, release: bool = False) -> None:
        """Save a task that has gone quiet, learning curves included.

        One that is in the middle of a slow step stays as it was last saved.
        """
        compiled = self.lease.domain.compiled
        try:
            async with asyncio.timeout(None if compiled else _SLOW_STEP_SECONDS):
                await self._lock.acquire()
        except TimeoutError:
            pass
        else:
            try:
                if not self.released and (self.unsaved or release):
                    await self._save(quiet=True, release=release)
            finally:
                self._lock.release()
        if release:
            self.drop()

    def drop(self) -> None:
        """This waits for no environment, and cuts short a step that is under way in a worker."""
        self.released = True
        if self._lanes:
            self._lanes.close()
        if self._engine is not self._services.engines:
            self._engine.shutdown(wait=False)

    def _save_is_due(self) -> bool:
        log_is_full = self._log is not None and self._log.unwritten_bytes > _MOST_UNWRITTEN_BYTES
        # Saves are drawn to the start of each second, so that many tasks share one flush.
        new_second = int(self.used_at) > int(self._saved_at)
        interval = SAVE_SECONDS / 2 if new_second else SAVE_SECONDS
        return log_is_full or self.used_at - self._saved_at > interval

    async def _begin(self, frame: bytes) -> None:
        digest = numbering.digest_of(frame)
        columns = {"saved_seq": 0, "saved_digest": digest, "active_at": clock.now()}
        await self._services.leases.begin(self.lease, columns)
        self._seq, self._saved_seq, self._latest_frame = 0, 0, frame

    async def _commit(self, seq: int, digest: bytes) -> None:
        if seq in self._answered:
            if self._answered[seq] != digest:
                raise numbering.changed(seq, self._seq)
            del self._answered[seq]
        else:
            await self._services.writer.commit_digest(self.lease, seq, digest)

    async def _play(self, request: Request, frame: bytes) -> None:
        lanes = self._lanes
        assert lanes
        if lanes.step_seconds < _ON_LOOP_SECONDS:
            step = lanes.step(request.actions, request.forfeits)
        else:
            step = await off_loop(self._engine, lanes.step, request.actions, request.forfeits)
            self.used_at = time.monotonic()
        if self.used_at - self._measured_at > _PROGRESS_SECONDS or not lanes.playing:
            self._progress, self._measured_at = lanes.progress, self.used_at
        self._seq, self._latest_frame = request.seq, frame
        # The last reply leaves only once it is saved.
        saved_seq = self._saved_seq if lanes.playing else request.seq
        self._reply = Reply(request.seq, saved_seq, self._progress, step)
        if self._log:
            self._log.add(frame)

    async def _save(self, *, quiet: bool = False, release: bool = False) -> None:
        if self._lanes is None:
            return
        services, losses = self._services, self._lanes.losses
        columns = await off_loop(services.storage, self._prepare_save, quiet, release)
        if self._played_out:
            await off_loop(services.storage, services.leases.finish, self.lease, columns)
            self._lanes.close()
            self._lanes, self._finished = None, True
        else:
            await services.writer.save(self.lease, columns)
        self._saved_seq, self._saved_at = self._seq, time.monotonic()
        self._saved_losses = losses

    def _prepare_save(self, quiet: bool, release: bool) -> dict[str, Any]:
        """Write the action log, and return the columns to save."""
        lanes = self._lanes
        assert lanes
        columns: dict[str, Any] = {}
        outcome = Outcome.of(lanes)
        # Even a refused step shows that the team is there; a resuming client relies on that.
        if self.unsaved or not quiet:
            columns["active_at"] = clock.now()
        if self.unsaved or self._played_out:
            encoded = outcome.encode(curves=False)
            columns |= {
                "trial_scores": encoded.trial_scores,
                "failures": encoded.failures,
                "saved_seq": self._seq,
                "saved_digest": self._digest,
                "saved_reply": encode_reply(self._reply._replace(saved_seq=self._seq)),
                "snapshot": lanes.snapshot() if lanes.playing else None,
                "progress": lanes.progress,
                "finished": not lanes.playing,
            }
            if self._log:
                self._log.write()
                columns["log_parts"] = self._log.parts
        if quiet or not lanes.playing:
            columns["curves"] = outcome.encode().curves
        if not lanes.playing or release:
            columns["holder"] = None
        return columns
