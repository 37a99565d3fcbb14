"""Makes files outlast a power cut. Call these before the database names a file.

Flushing a file keeps its bytes but not its name, which is an entry of its folder.
"""

import os
import sys
from pathlib import Path


def flush(path: Path, top: Path) -> None:
    """Flush a file, and each folder above it up to and including `top`.

    A folder that was there already is flushed too: whoever made it may not have done so yet.
    """
    _flush_one(path)
    for folder in path.relative_to(top).parents:
        _flush_one(top / folder)


def make_home(home: Path) -> None:
    """Readable by its owner alone, because it holds every competition's secret."""
    missing = [folder for folder in (home, *home.parents) if not folder.exists()]
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    for folder in missing:
        _flush_one(folder.parent)


def _flush_one(path: Path) -> None:
    # Windows cannot open a folder, and flushes only a file that is open for writing.
    windows = sys.platform == "win32"
    if windows and path.is_dir():
        return
    descriptor = os.open(path, os.O_RDWR if windows else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
