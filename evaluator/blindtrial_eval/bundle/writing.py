"""Writes a bundle as a stream of bytes, holding no log in memory."""

import hashlib
import io
import json
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import IO, Any

from blindtrial_eval.bundle import layout
from blindtrial_eval.bundle.layout import Entry, LaneChecksums, Log, Manifest, entry_file
from blindtrial_eval.bundle.signing import sign
from blindtrial_eval.play.result import nulls_for_nan
from blindtrial_eval.protocol.action_log import read_frames
from blindtrial_eval.protocol.frames import FrameError
from blindtrial_eval.spec.draws import Draw
from blindtrial_eval.spec.runtime_files import zip_of
from blindtrial_eval.spec.task import TaskSpec
from blindtrial_eval.stats.scores import Floats

_CHUNK_BYTES = 2**18
_STEPS_AT_ONCE = 4096


@dataclass(frozen=True)
class Played:
    """One task of an entry. `open_log` is None if no log was kept."""

    trial_scores: Floats
    open_log: Callable[[], IO[bytes]] | None
    capped: bool
    trial_metrics: Mapping[str, Floats] = field(default_factory=dict)


def write_bundle(
    manifest: Manifest,
    draw: Draw,
    played: Sequence[Mapping[str, Played]],
    board: bytes,
    signing_key: bytes | None,
    cache: Path,
) -> Iterator[bytes]:
    """`played` follows the manifest's entries, whose `logs` are filled in here, as is `files`.

    `cache` holds the runtimes' files. The same result always gives the same manifest, so that
    anyone can compare two copies.
    """
    archive = _Archive(manifest.files)
    yield from archive.add(layout.BOARD, [board])
    digests = (task.runtime.digest for task in draw.competition.tasks if task.runtime)
    for digest in dict.fromkeys(filter(None, digests)):
        with zip_of(digest, cache).open("rb") as file:
            yield from archive.add(layout.runtime_file(digest), _chunks(file), packed=True)
    for own_lanes, task in product(manifest.lane_sets, draw.competition.tasks):
        thetas = replace(draw, own_lanes=own_lanes).thetas(task, range(draw.competition.test.lanes))
        lines = (json.dumps(trials).encode() + b"\n" for trials in thetas)
        yield from archive.add(layout.thetas_file(task.name, own_lanes), lines)
    for number, (entry, tasks) in enumerate(zip(manifest.entries, played, strict=True)):
        for task in draw.competition.tasks:
            yield from _add_task(archive, number, entry, task, tasks[task.name])
    text = manifest.model_dump_json(indent=1).encode()
    yield from archive.add(layout.MANIFEST, [text])
    if signing_key:
        signature = sign(signing_key, "bundle", hashlib.sha256(text).digest())
        yield from archive.add(layout.SIGNATURE, [signature.encode()])
    yield archive.close()


def _add_task(
    archive: "_Archive", number: int, entry: Entry, task: TaskSpec, played: Played
) -> Iterator[bytes]:
    scores = json.dumps(nulls_for_nan(played.trial_scores)).encode()
    yield from archive.add(entry_file(number, task.name, "scores.json"), [scores])
    if played.trial_metrics:
        metrics = json.dumps({name: nulls_for_nan(x) for name, x in played.trial_metrics.items()})
        yield from archive.add(entry_file(number, task.name, "metrics.json"), [metrics.encode()])
    if entry.baseline:
        return
    log = entry.logs[task.name] = Log(state="capped" if played.capped else "whole", steps=0)
    if played.open_log is None:
        log.state = "lost"
        return
    lanes = LaneChecksums(len(played.trial_scores), task.dynamics.action_layout.wire_bytes)
    checks = _checks(played.open_log, log, lanes)
    yield from archive.add(entry_file(number, task.name, "checks"), checks, packed=True)
    if log.state != "lost":
        with played.open_log() as file:
            name = entry_file(number, task.name, "actions.gz")
            yield from archive.add(name, _chunks(file), packed=True)


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: file.read(_CHUNK_BYTES), b"")


def _checks(open_log: Callable[[], IO[bytes]], log: Log, lanes: LaneChecksums) -> Iterator[bytes]:
    """Count the log's steps too. One damaged log must not keep the others from being checked."""
    steps = []
    try:
        with open_log() as file:
            for frame in read_frames(file):
                log.steps += 1
                lanes.add(frame)
                steps.append(layout.step_checksum(frame))
                if len(steps) == _STEPS_AT_ONCE:
                    yield b"".join(steps)
                    steps = []
    except (FrameError, FileNotFoundError):
        log.state = "lost"
    yield b"".join([*steps, *lanes.packed()])


class _PendingBytes(io.RawIOBase):
    def __init__(self) -> None:
        self.waiting = bytearray()

    def write(self, data: Any) -> int:
        self.waiting += data
        return len(data)

    def take(self) -> bytes:
        taken, self.waiting = bytes(self.waiting), bytearray()
        return taken


class _Archive:
    """A zip that is handed on as it grows. Each file's SHA-256 goes into `digests`."""

    def __init__(self, digests: dict[str, str]) -> None:
        self._digests = digests
        self._pending = _PendingBytes()
        self._zip = zipfile.ZipFile(self._pending, "w")

    def add(self, name: str, chunks: Iterable[bytes], *, packed: bool = False) -> Iterator[bytes]:
        member, digest = zipfile.ZipInfo(name), hashlib.sha256()
        member.compress_type = zipfile.ZIP_STORED if packed else zipfile.ZIP_DEFLATED
        with self._zip.open(member, "w", force_zip64=True) as file:
            for chunk in chunks:
                file.write(chunk)
                digest.update(chunk)
                if packed or len(self._pending.waiting) >= _CHUNK_BYTES:
                    yield self._pending.take()
        self._digests[name] = digest.hexdigest()

    def close(self) -> bytes:
        self._zip.close()
        return self._pending.take()
