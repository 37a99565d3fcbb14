"""Keeps a twin from printing, and from changing files that the agent proper writes too."""

import builtins
import io
import itertools
import logging
import os
import sqlite3
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any


def open_descriptors() -> Iterator[tuple[int, int, bool]]:
    """Each one above standard error, with its file's mode and whether it can be written."""
    import fcntl  # only a fork inherits any, so Windows never gets here

    for descriptor in map(int, os.listdir("/dev/fd")):  # noqa: PTH208
        with suppress(OSError):
            mode, flags = os.fstat(descriptor).st_mode, fcntl.fcntl(descriptor, fcntl.F_GETFL)
            if descriptor > 2:
                yield descriptor, mode, flags & os.O_ACCMODE != os.O_RDONLY


def blank(descriptor: int) -> None:
    """Closing it would let another file take its number, and an old object write to that."""
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, descriptor)
    os.close(nothing)


def mute(folder: str, *, forked: bool) -> None:
    """From now on this process writes only to `folder`, as far as it writes through Python."""
    # `logging.disable` would write to every logger, and so make a fork copy many pages.
    logging.Logger.isEnabledFor = lambda self, level: False  # type: ignore[method-assign]
    blank(1)
    blank(2)
    sys.stdout = sys.stderr = open(os.devnull, "w")  # noqa: PTH123, SIM115
    for descriptor, mode, writable in list(open_descriptors()) if forked else ():
        if writable and stat.S_ISREG(mode) and not _make_database_read_only(descriptor):
            blank(descriptor)
    tempfile.tempdir = tempfile.mkdtemp(dir=folder)
    _Overlay(tempfile.tempdir).install()


def _make_database_read_only(descriptor: int) -> bool:
    """SQLite takes a blank file for an empty database, and would damage the real one's journal.

    With a read-only file it cannot take a write lock, and stops before it changes anything.
    """
    with suppress(OSError):
        name = os.readlink(f"/proc/self/fd/{descriptor}")  # noqa: PTH115
        if name.endswith(("-wal", "-shm")) or os.pread(descriptor, 16, 0) == b"SQLite format 3\0":
            reader = os.open(name, os.O_RDONLY)
            os.dup2(reader, descriptor)
            os.close(reader)
            return True
    return False


class _Overlay:
    """A file that is written gets a stand-in, which later reads and renames find."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._stand_ins: dict[str, str] = {}
        self._numbers = itertools.count()

    def install(self) -> None:
        replacements: list[tuple[Any, str, Callable[..., Any]]] = [
            (builtins, "open", self._open),
            (io, "open", self._open),
            (os, "open", self._open_descriptor),
            *((module, "connect", self._open_database) for module in (sqlite3, sqlite3.dbapi2)),
            (os, "stat", lambda real, path, **options: real(self._find(path), **options)),
            *((os, name, self._rename) for name in ("rename", "replace")),
            *((os, name, self._change) for name in ("mkdir", "rmdir", "remove", "unlink")),
        ]
        for module, name, replacement in replacements:
            setattr(module, name, partial(replacement, getattr(module, name)))

    def _outside(self, path: Any) -> str | None:
        """The full name of a path that is not this process's own."""
        if isinstance(path, int):
            return None
        name = os.path.abspath(os.fsdecode(path))  # noqa: PTH100
        return None if name.startswith(self._folder) or name == os.devnull else name

    def _find(self, path: Any, *, writing: bool = False) -> Any:
        if (name := self._outside(path)) is None:
            return path
        if writing and name not in self._stand_ins:
            self._stand_ins[name] = f"{self._folder}{os.sep}{next(self._numbers)}"
        return self._stand_ins.get(name, path)

    def _open(self, real: Any, file: Any, mode: str = "r", *more: Any, **options: Any) -> Any:
        found = self._find(file, writing="r" not in mode)
        if "r" in mode and "+" in mode and found is file and self._outside(file):
            found = self._find(file, writing=True)
            with real(file, "rb") as original, real(found, "wb") as copy:
                copy.writelines(original)
        return real(found, mode, *more, **options)

    def _open_descriptor(self, real: Any, path: Any, flags: int, *more: Any, **options: Any) -> Any:
        # A lock file is opened to read and write, and is only of use if it is the real one.
        if writing := bool(flags & (os.O_WRONLY | os.O_APPEND | os.O_EXCL)):
            flags |= os.O_CREAT
        return real(self._find(path, writing=writing), flags, *more, **options)

    def _open_database(self, real: Any, database: Any, *more: Any, **options: Any) -> Any:
        if database in ("", ":memory:") or options.get("uri") or not self._outside(database):
            return real(database, *more, **options)
        if self._find(database) is database and Path(database).exists():
            stand_in = self._find(database, writing=True)
            with closing(real(database)) as original, closing(real(stand_in)) as copy:
                original.backup(copy)
        return real(self._find(database, writing=True), *more, **options)

    def _rename(self, real: Any, source: Any, target: Any, **options: Any) -> None:
        if not self._outside(found := self._find(source)):
            real(found, self._find(target, writing=True), **options)

    def _change(self, real: Any, path: Any, *more: Any, **options: Any) -> None:
        if not self._outside(found := self._find(path)):
            real(found, *more, **options)
