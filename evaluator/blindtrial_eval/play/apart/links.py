"""Messages to and from a copy's process. Each has two parts, and is answered by one other."""

import queue
import select
import socket
import struct
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

_LENGTHS = struct.Struct("<QQ")


def read_message(read: Callable[[int], bytes]) -> tuple[bytes, bytes]:
    if len(header := read(_LENGTHS.size)) < _LENGTHS.size:
        raise EOFError
    first, second = _LENGTHS.unpack(header)
    if len(data := read(first + second)) < first + second:
        raise EOFError
    return data[:first], data[first:]


def message(first: bytes, second: bytes = b"") -> bytes:
    return _LENGTHS.pack(len(first), len(second)) + first + second


class ForkLink:
    """Once the process has ended, `receive` raises `EOFError`."""

    def __init__(self, connection: socket.socket) -> None:
        connection.settimeout(None)
        with suppress(OSError):  # so that sending many steps seldom waits for the reader
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2**20)
        self._socket = connection
        # One message is under way at a time, so the buffer never hides one from `ready`.
        self._reader = connection.makefile("rb")
        self._poll = select.poll()
        self._poll.register(connection, select.POLLIN)

    def send(self, data: bytes) -> None:
        with suppress(ConnectionError):
            self._socket.sendall(message(data))

    def ready(self, seconds: float) -> bool:
        return bool(self._poll.poll(1000 * seconds))

    def receive(self) -> tuple[bytes, bytes]:
        try:
            return read_message(self._reader.read)
        except ConnectionError:
            raise EOFError from None

    def close(self) -> None:
        self._reader.close()
        self._socket.close()


class InterpreterLink:
    """Threads carry the messages: a start takes long, and Windows cannot poll a pipe."""

    def __init__(self, code: str, greeting: bytes) -> None:
        self._process = subprocess.Popen(
            [
                sys.executable,
                "-c",
                f"import sys; sys.path[:] = sys.argv[1:]; {code}",
                *map(str, sys.path),
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self._greeting = message(greeting)
        self._questions: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._answers: queue.SimpleQueue[tuple[bytes, bytes] | None] = queue.SimpleQueue()
        self._answered = threading.Event()
        self._thread = threading.Thread(target=self._carry, daemon=True)
        self._thread.start()

    def send(self, data: bytes) -> None:
        self._questions.put(message(data))

    def ready(self, seconds: float) -> bool:
        return self._answered.wait(seconds)

    def receive(self) -> tuple[bytes, bytes]:
        self._answered.wait()
        if (answer := self._answers.get()) is None:
            self._answers.put(None)
            raise EOFError
        self._answered.clear()
        return answer

    def close(self) -> None:
        self._process.kill()
        self._questions.put(None)
        self._thread.join()
        with suppress(OSError, ValueError), self._process:
            pass  # leaving the block closes its pipes and reaps it

    def _carry(self) -> None:
        asked, answers = self._process.stdin, self._process.stdout
        assert asked and answers
        try:
            asked.write(self._greeting)
            while question := self._questions.get():
                asked.write(question)
                asked.flush()
                self._answers.put(read_message(answers.read))
                self._answered.set()
        except (OSError, EOFError):
            self._answers.put(None)
            self._answered.set()


Link = ForkLink | InterpreterLink
