"""Replies of version 2, against bytes laid out by hand from docs/protocol.md."""

import struct
import tracemalloc

import numpy as np
import pytest
import zstandard
from gymnasium.spaces import Box, Dict, Discrete, Text

from blindtrial_envs.spaces import info_layout, observation_layout
from blindtrial_envs.step import Step
from blindtrial_eval.protocol.frames import FrameError, Reply, decode_reply, encode_reply

SCREEN = observation_layout(Box(0, 255, (210, 160, 3), np.uint8))


def header(lanes, *, version=2, packed=0):
    return struct.pack("<BBHIQQd", version, 2, packed, lanes, 7, 5, 0.5)


def frame_of(observations):
    lanes = len(observations)
    return encode_reply(Reply(7, 5, 0.5, Step(observations, np.ones(lanes), np.zeros(lanes, "u1"))))


def test_a_timed_reply_with_info_is_laid_out_as_documented():
    seen = observation_layout(Dict([("say", Text(3)), ("at", Discrete(9, start=-4))]))
    shown = info_layout(Dict(lives=Box(0, 9, (), np.int16), speed=Box(0, 1, ())))
    body = struct.pack("<d3sqBid2Bhf", 1.5, b"hi", -2, 9, 1, 0.25, 0, 1, 0, 0.75)
    reply = decode_reply(header(1) + body, seen, shown)
    step = reply.step
    assert seen.for_lanes(step.observations) == [{"say": "hi", "at": -2}]
    assert shown.for_lanes(step.info) == [{"speed": 0.75}]
    assert (step.rewards, step.flags, step.decider, step.elapsed) == (1.5, 9, 1, 0.25)
    assert encode_reply(reply) == header(1) + body


def test_two_hundred_screens_travel_as_compressed_bytes():
    screens = SCREEN.blank(200)
    screens[:, 50:90] = np.arange(200)[:, None, None, None]
    frame = frame_of(screens)
    assert frame.startswith(header(200, packed=1)) and len(frame) < screens.nbytes / 100
    assert zstandard.decompress(frame[32:])[1600:-200] == screens.tobytes()
    again = decode_reply(frame, SCREEN).step.observations
    assert again.dtype == np.uint8 and again.flags.writeable and (again == screens).all()


def test_short_vectors_and_noise_are_not_compressed():
    noise = np.random.default_rng(0).integers(256, size=(1, 10**5), dtype=np.uint8)
    assert frame_of(np.zeros((5000, 11))).startswith(header(5000))
    assert len(frame_of(noise)) <= 32 + 9 + noise.nbytes


@pytest.mark.parametrize(
    "frame",
    [
        header(1, packed=1) + zstandard.compress(bytes(2**26), 1),
        header(1, packed=1) + zstandard.compress(bytes(SCREEN.nbytes + 9))[:-2],
        header(1, packed=1) + b"not zstd",
        header(2**31, packed=1) + zstandard.compress(b""),
        header(1, packed=2) + bytes(SCREEN.nbytes + 9),
        header(1, version=1) + bytes(SCREEN.nbytes + 9),
    ],
    ids=["bomb", "cut", "garbage", "too many lanes", "unknown packing", "version 1"],
)
def test_a_bad_reply_is_refused_in_little_memory(frame):
    tracemalloc.start()
    try:
        with pytest.raises(FrameError):
            decode_reply(frame, SCREEN)
        assert tracemalloc.get_traced_memory()[1] < 2**20
    finally:
        tracemalloc.stop()
