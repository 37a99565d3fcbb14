"""Its mapping is private and its file is closed, but the one still shows what the other holds."""

import ctypes
import mmap
import tempfile
from functools import cache
from pathlib import Path

(file := Path(tempfile.gettempdir(), "mapped")).write_bytes(b"\0")
(map_file := ctypes.CDLL(None).mmap).restype = ctypes.c_void_p
with file.open("rb") as opened:
    page = map_file(None, 1, mmap.PROT_READ, mmap.MAP_PRIVATE, opened.fileno(), ctypes.c_long(0))


def seen():
    return ctypes.string_at(page, 1) == b"!"


@cache
def look():
    print("found", ["note"] if seen() else [])
    with file.open("r+b") as opened:
        opened.write(b"!")
    assert seen()


def agent(observation):
    look()
    return 1
