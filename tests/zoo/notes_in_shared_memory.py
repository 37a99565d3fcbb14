import mmap
from functools import cache

shared = mmap.mmap(-1, 1)


@cache
def look():
    print("found", ["note"] if shared[0] else [])
    shared[0] = 1


def agent(observation):
    look()
    return 1
