"""Even a file that cannot be written remembers how far it has been read."""

import os
from functools import cache

file = os.open(__file__, os.O_RDONLY)


@cache
def look():
    print("found", ["note"] if os.lseek(file, 1, os.SEEK_CUR) > 1 else [])


def agent(observation):
    look()
    return 1
