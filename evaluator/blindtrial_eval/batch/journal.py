"""Keeps finished batches in files, so that work which was interrupted resumes.

A file has a line for each batch: a checksum, then JSON. A line is used only if its key is the
batch's, so results are never mixed and never need throwing away.
"""

import json
import zlib
from base64 import b64decode, b64encode
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from blindtrial_envs.errors import InputError
from blindtrial_eval.batch.batches import Batch, BatchResult, LaneSet
from blindtrial_eval.batch.context import BatchContext
from blindtrial_eval.batch.fingerprint import digest_of, fingerprint
from blindtrial_eval.play.result import EncodedOutcome
from blindtrial_eval.spec.draws import Draw


class Key(NamedTuple):
    """Digests of all that a lane's scores depend on."""

    competition: str
    agent: str
    seeds: str
    params: str


class Entry(NamedTuple):
    lanes: LaneSet
    result: BatchResult


class Journal:
    def __init__(self, draw: Draw, context: BatchContext, file_of: Callable[[Key], Path]) -> None:
        self.damaged: list[Path] = []
        self._file_of = file_of
        self._files: dict[Path, dict[Key, list[Entry]]] = {}
        stored = draw.competition.stored()
        # A table's rows are shared out among the stages by their sizes.
        sizes = [draw.competition.lanes(stage) for stage in ("practice", "validation", "test")]
        rules = [stored["methodology"], None if draw.stage == "local" else sizes]
        self._tasks = {task["name"]: digest_of([task, rules]) for task in stored["tasks"]}
        self._agent = digest_of([context.code.digest, version("blindtrial")])
        self._seeds = digest_of([draw.secret.hex(), draw.stage, draw.seed, context.agent_seed])

    def key(self, batch: Batch) -> Key:
        tasks = digest_of([self._tasks[task] for task in batch.lanes])
        params = fingerprint(dict(sorted(batch.params.items()))).digest
        return Key(tasks, self._agent, self._seeds, params)

    def find(self, batch: Batch) -> list[Entry]:
        """What earlier calls kept of this batch's tasks and parameters, on any lanes."""
        key = self.key(batch)
        return self.read(self._file_of(key)).get(key, [])

    def read(self, path: Path) -> dict[Key, list[Entry]]:
        """A file that cannot be written is refused now, before anything is played."""
        if path not in self._files:
            try:
                with path.open("a+b") as file:
                    file.seek(0)
                    content = file.read()
                    if content and not content.endswith(b"\n"):
                        file.write(b"\n")  # the last line was cut short
            except OSError as error:
                raise InputError(f"Cannot write {path}: {error.strerror}.") from error
            entries = self._files[path] = {}
            for line in content.splitlines():
                checksum, _, text = line.partition(b" ")
                if checksum == _checksum(text):
                    key, entry = _parse(text)
                    entries.setdefault(key, []).append(entry)
                elif line and checksum != b"#" and path not in self.damaged:
                    self.damaged.append(path)
        return self._files[path]

    def add(self, batch: Batch, result: BatchResult) -> None:
        """A batch that failed outright is not kept: the machine may be to blame."""
        if result.outcomes is not None:
            key = self.key(batch)
            fields = [key, batch.lanes, result.outcomes, result.error]
            text = json.dumps(fields, default=lambda data: b64encode(data).decode()).encode()
            # In one write, since several processes may share the file.
            with self._file_of(key).open("ab") as file:
                file.write(b"%s %s\n" % (_checksum(text), text))


def _checksum(text: bytes) -> bytes:
    return b"%08x" % zlib.crc32(text)


def _parse(text: bytes) -> tuple[Key, Entry]:
    key, lanes, outcomes, error = json.loads(text)
    encoded = {
        task: EncodedOutcome(b64decode(scores), failures, curves and b64decode(curves))
        for task, (scores, failures, curves) in outcomes.items()
    }
    return Key(*key), Entry(lanes, BatchResult(encoded, error))
