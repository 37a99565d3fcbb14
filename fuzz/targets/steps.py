"""Steps in both directions, as frames and as JSON, and the spaces that they are read by."""

import io
import json
from pathlib import Path

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text, Tuple

from blindtrial_envs.errors import InputError
from blindtrial_envs.spaces import action_layout, info_layout, observation_layout, space_from_json
from blindtrial_envs.step import Step
from fuzz.mutating import Target

LANES = 3
NESTED = Dict(
    arm=Tuple([Discrete(3, start=5), Box(-1, 1, (2,), np.float64), MultiBinary(2)]),
    dials=MultiDiscrete([2, 3], np.int8, start=[-1, 4]),
    eye=Box(0, 255, (2, 2), np.uint8),
    grip=Box(-1, np.inf, (), np.float16),
    say=Text(4, charset="abé"),
)
SHOWN = Dict(speed=Box(-np.inf, np.inf, (), np.float64), note=Text(4), own=Dict(on=MultiBinary(2)))
_SPACES = Discrete(3), Box(-1, 1, (2,), np.float32), NESTED


def requests(folder: Path) -> Target:
    """The first byte picks the space, and whether the rest is JSON, a frame or an action log."""
    from blindtrial_eval.protocol import action_log
    from blindtrial_eval.protocol import frames as codec
    from blindtrial_server.remote.messages import read_json
    from blindtrial_server.remote.numbering import canonical

    layouts = [action_layout(space) for space in _SPACES]
    # The engine clips real numbers afterwards, to each lane's own bounds.
    allowed = [
        own.with_bounds(*np.outer([-np.inf, np.inf], np.ones(own.reals)))
        if own.reals
        else own.space
        for own in layouts
    ]

    def read(data: bytes) -> None:
        (kind, which), body = divmod(sum(data[:1]) % 9, 3), data[1:]
        layout = layouts[which]
        for one in action_log.read_frames(io.BytesIO(body)) if kind == 2 else [body]:
            request = codec.decode_request(one, layout, LANES) if kind else read_json(one)
            frame = codec.encode_request(request := canonical(request, layout, LANES))
            again = canonical(codec.decode_request(frame, layout, LANES), layout, LANES)
            assert codec.encode_request(again) == frame, "a resent step would have another digest"
            for lane in () if request.actions is None else range(LANES):
                action = layout.read(request.actions, lane)
                assert action in allowed[which], "an environment would get a foreign action"

    seeds = []
    for which, layout in enumerate(layouts):
        actions = layout.sample(np.random.default_rng(0), LANES)
        written = {"seq": 1, "actions": layout.for_json(actions), "forfeits": [1]}
        frame = codec.encode_request(codec.Request(7, actions, [2]), codec.FULL)
        bodies = json.dumps(written).encode(), frame, action_log.pack_frames([frame, frame])
        seeds += [bytes([3 * kind + which]) + body for kind, body in enumerate(bodies)]
    return seeds, read


def replies(folder: Path) -> Target:
    """The first byte picks the space. An image makes the reply a compressed one."""
    from blindtrial_eval.protocol import frames as codec

    layouts = [observation_layout(own) for own in (*_SPACES, Box(0, 1, (40, 40), np.uint8))]
    info = info_layout(SHOWN)

    def read(data: bytes) -> None:
        layout = layouts[sum(data[:1]) % len(layouts)]
        with np.errstate(invalid="ignore"):  # NumPy warns of a label that is NaN
            step = codec.decode_reply(data[1:], layout, None if layout.flat else info).step
        layout.for_batch(step.observations), layout.for_lanes(step.observations[:LANES])
        if step.info is not None:
            info.for_batch(step.info), info.for_lanes(step.info[:LANES])

    seeds, dice = [], np.random.default_rng(0)
    for which, layout in enumerate(layouts):
        step = Step(layout.sample(dice, LANES), np.ones(LANES), np.zeros(LANES, np.uint8))
        step.info = None if layout.flat else info.sample(dice, LANES)
        if which % 2:
            step.decider, step.elapsed = np.zeros(LANES, np.int32), np.ones(LANES)
        for version in (codec.FLAT, codec.FULL) if layout.flat else (codec.FULL,):
            seeds.append(bytes([which]) + codec.encode_reply(codec.Reply(1, 0, 0.5, step), version))
    return seeds, read


def spaces(folder: Path) -> Target:
    """A space is stored as it is written again, and rehearsals play members that it makes up."""

    def read(data: bytes) -> None:
        try:
            written = json.loads(data)
        except (ValueError, RecursionError):
            return
        space = space_from_json(written)
        for layout in observation_layout(space), action_layout(space):
            stored = json.dumps(layout.to_json(), allow_nan=False, ensure_ascii=False).encode()
            try:
                again = action_layout(space_from_json(json.loads(stored)))
                assert again.to_json() == json.loads(stored)
                members = layout.sample(np.random.default_rng(0), 1)
                layout.describe(), layout.for_batch(members)
                action_layout(space).check_actions(layout.for_batch(members), 1)
            except InputError as error:
                raise AssertionError("a space that was accepted cannot be played") from error

    parts = (*_SPACES, *NESTED.values())
    return [json.dumps(action_layout(own).to_json()).encode() for own in parts], read
