"""Even /dev/null remembers how it was opened."""

import os
from functools import cache

file = os.open(os.devnull, os.O_RDONLY)


@cache
def look():
    print("found", [] if os.get_blocking(file) else ["note"])
    os.set_blocking(file, False)


def agent(observation):
    look()
    return 1
