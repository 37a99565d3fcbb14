"""Binary frames, written and read from docs/protocol.md rather than with the product's codec."""

import json
import struct

from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect


def request_frame(seq, actions=(), forfeits=(), *, version=1, kind="i"):
    layout = f"<BBHIQ{len(forfeits)}I{len(actions)}{kind}"
    return struct.pack(layout, version, 1, 0, len(forfeits), seq, *forfeits, *actions)


def read_reply(frame, width=2):
    version, kind, _, lanes, seq, saved_seq, _ = struct.unpack_from("<BBHIQQd", frame)
    assert (version, kind) == (1, 2)
    numbers = struct.unpack(f"<{lanes}d{lanes * width}f{lanes}B", frame[32:])
    seen, flags = numbers[lanes:-lanes], numbers[-lanes:]
    names = "first", "terminated", "truncated", "new_trial", "frozen", "done"
    return {
        "seq": seq,
        "saved_seq": saved_seq,
        "observations": [list(seen[i : i + width]) for i in range(0, len(seen), width)],
        "rewards": list(numbers[:lanes]),
        **{name: [bool(flag >> bit & 1) for flag in flags] for bit, name in enumerate(names)},
    }


def post_frame(run, frame):
    headers = {"Content-Type": "application/octet-stream"}
    return run.http.post(f"{run.path}/steps", content=frame, headers=headers)


def open_stream(server, run, token, **options):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    url = f"{server.url.replace('http', 'ws')}/api/v1{run.path}/stream"
    return connect(url, additional_headers=headers, proxy=None, max_size=None, **options)


def exchange(stream, frame):
    """Return the reply, or the refusal."""
    stream.send(frame)
    return receive(stream)


def exchange_after_release(stream, frame, server, run, token):
    """The server soon closes the stream of a task that has left memory. A client connects again."""
    try:
        return exchange(stream, frame)
    except ConnectionClosed:
        with open_stream(server, run, token) as again:
            return receive(again)


def receive(stream):
    answer = stream.recv(60)
    return json.loads(answer) if isinstance(answer, str) else read_reply(answer)
