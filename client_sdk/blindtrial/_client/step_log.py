"""One task's frames on disk: for each step, the server's reply and the request that answered it."""

import struct
from array import array
from bisect import bisect_left
from io import FileIO
from pathlib import Path

# The step, and the lengths of its two frames.
_HEADER = struct.Struct("<QII")


class StepLog:
    """The first `kept` steps, which fit in `kept_bytes`, stay. `trim` drops the others."""

    def __init__(self, path: Path, kept_bytes: int) -> None:
        self.kept = 0
        self.last_seq = -1
        self._path = path
        self._kept_bytes = kept_bytes
        self._file: FileIO | None = None
        self._seqs = array("Q")
        self._offsets = array("Q", [0])  # where each entry begins, and where the last one ends

    @property
    def spare_bytes(self) -> int:
        """What `trim` would free."""
        return self._offsets[-1] - self._offsets[self.kept]

    def load(self) -> None:
        """Take up the file of an earlier process."""
        file = self._open()
        size = file.seek(0, 2)
        self._kept_bytes += size if self._kept_bytes else 0  # it has its room on the disk
        while file.seek(self._offsets[-1]) + _HEADER.size <= size:
            seq, reply, request = _HEADER.unpack(file.read(_HEADER.size))
            if file.tell() + reply + request > size:
                break  # the process died while it wrote this entry, and so before it sent it
            self._note(seq, _HEADER.size + reply + request)
        file.truncate(self._offsets[-1])

    def append(self, seq: int, reply: bytes, request: bytes) -> None:
        entry = b"".join((_HEADER.pack(seq, len(reply), len(request)), reply, request))
        if self._open().write(entry) < len(entry):
            raise OSError("the disk is full")
        self._note(seq, len(entry))

    def read(self, seq: int) -> tuple[bytes, bytes]:
        file, entry = self._open(), bisect_left(self._seqs, seq)
        data = file.read(self._offsets[entry + 1] - file.seek(self._offsets[entry]))
        end = _HEADER.size + _HEADER.unpack_from(data)[1]
        return data[_HEADER.size : end], data[end:]

    def trim(self) -> None:
        self._open().truncate(self._offsets[self.kept])
        del self._seqs[self.kept :], self._offsets[self.kept + 1 :]

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _open(self) -> FileIO:
        self._file = self._file or FileIO(self._path, "a+")
        return self._file

    def _note(self, seq: int, size: int) -> None:
        self._seqs.append(seq)
        self._offsets.append(end := self._offsets[-1] + size)
        self.last_seq = seq
        if seq == self.kept and end <= self._kept_bytes:
            self.kept += 1
