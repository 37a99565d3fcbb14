import select
import socket
from functools import cache

inbox, outbox = socket.socketpair()


@cache
def look():
    print("found", ["note"] if select.select([inbox], [], [], 0)[0] else [])
    outbox.send(b"note")


def agent(observation):
    look()
    return 1
