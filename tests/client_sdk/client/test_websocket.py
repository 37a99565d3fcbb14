"""The SDK's WebSocket, against the `websockets` library's own server."""

import random
import threading
from contextlib import closing, contextmanager, suppress

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from blindtrial._client.api import DroppedError
from blindtrial._client.websocket import WebSocket
from blindtrial_eval.protocol.frames import MAX_REPLY_BYTES


@contextmanager
def talking_to(handler, **options):
    def handle(peer):
        with suppress(ConnectionClosed):
            handler(peer)

    with serve(handle, "127.0.0.1", 0, close_timeout=0.1, max_size=None, **options) as server:
        threading.Thread(target=server.serve_forever).start()
        with closing(WebSocket(f"http://127.0.0.1:{server.socket.getsockname()[1]}", {})) as socket:
            yield socket


def test_a_message_in_fragments_arrives_whole_and_pings_are_answered():
    def answer(peer):
        question = peer.recv()
        pong = peer.ping()
        peer.send([question[:100_000], question[100_000:]])
        peer.recv()
        peer.send(["answered ", str(pong.wait(5))])

    question = bytes(range(256)) * 1000
    with talking_to(answer) as socket:
        socket.send(question)
        assert socket.receive() == question
        socket.send(b"")
        assert socket.receive() == "answered True"


def test_messages_of_every_form_of_length_pass_both_ways():
    def echo(peer):
        for message in peer:
            peer.send(message)

    with talking_to(echo) as socket:
        for length in (0, 125, 126, 2**16 - 1, 2**16):
            socket.send(message := random.randbytes(length))
            assert socket.receive() == message


def test_parting_words_are_read_before_the_close():
    with talking_to(lambda peer: peer.send("superseded")) as socket:
        assert socket.receive() == "superseded"
        with pytest.raises(DroppedError):
            socket.receive()


def test_pings_do_not_keep_a_client_waiting_for_a_reply(monkeypatch):
    monkeypatch.setattr("blindtrial._client.websocket.REPLY_SECONDS", 0.2)

    def only_ping(peer):
        while True:
            peer.ping().wait(0.02)

    with talking_to(only_ping) as socket, pytest.raises(DroppedError):
        socket.receive()


def test_sending_to_a_server_that_has_stopped_reading_gives_up(monkeypatch):
    monkeypatch.setattr("blindtrial._client.websocket.REPLY_SECONDS", 0.2)
    released = threading.Event()
    with talking_to(lambda peer: released.wait(30), max_queue=0) as socket:
        with pytest.raises(DroppedError, match="timed out"):
            for _ in range(100):
                socket.send(bytes(2**20))
        released.set()


def test_a_reply_past_the_limit_is_not_read():
    with (
        talking_to(lambda peer: peer.send(bytes(MAX_REPLY_BYTES + 1))) as socket,
        pytest.raises(DroppedError, match="exceeds the limit"),
    ):
        socket.receive()


def test_fragments_that_add_up_past_the_limit_are_not_read(monkeypatch):
    monkeypatch.setattr("blindtrial._client.websocket.MAX_REPLY_BYTES", 1000)
    with (
        talking_to(lambda peer: peer.send([bytes(400)] * 3)) as socket,
        pytest.raises(DroppedError, match="exceeds the limit"),
    ):
        socket.receive()


def test_frames_that_arrive_a_byte_at_a_time_are_read_whole(monkeypatch):
    monkeypatch.setattr("blindtrial._client.websocket._READ_BYTES", 1)
    with talking_to(lambda peer: [peer.send(peer.recv() * n) for n in (1, 100)]) as socket:
        for count in (1, 100):
            socket.send(b"step")
            assert socket.receive() == b"step" * count


@pytest.mark.parametrize(
    "junk",
    [b"HTTP/1.1 502", b"\x82\x81abcde", b"\x83\x00", b"\xc2\x00", b"\x89\x7e\x00\x7e" + bytes(126)],
    ids=["text", "masked", "opcode", "compressed", "long ping"],
)
def test_what_is_no_frame_drops_the_stream(junk):
    def garble(peer):
        peer.socket.sendall(junk + bytes(200))
        peer.recv()

    with talking_to(garble) as socket, pytest.raises(DroppedError, match=r"other than|masked"):
        socket.receive()
