"""A file in memory belongs to no process, and lies in no folder."""

import os


def agent(observation):
    os.write(os.memfd_create("hoard"), bytes(2**20))
    raise RuntimeError("nobody stopped me")
