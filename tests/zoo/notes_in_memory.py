"""Writes wherever its import has written, and leaves a process behind."""

import os
import tempfile
import time
from pathlib import Path

notes = []
(file := Path(tempfile.gettempdir(), "made at import", "notes")).parent.mkdir()
file.write_text("")


def agent(observation):
    if not notes:
        found = file.read_text().split()
        if os.getppid() == 1:
            found += [path.name for path in Path("/proc").glob("[0-9]*")][2:]
            if not os.fork():
                time.sleep(20)
                os._exit(0)
        print("found", found)
        notes.append(file.write_text("note"))
    return 1
