import io

import numpy as np
import pytest
from gymnasium.spaces import Box

from blindtrial_envs.spaces import action_layout
from blindtrial_eval.protocol.action_log import pack_frames, read_frames
from blindtrial_eval.protocol.frames import Request, decode_request, encode_request
from blindtrial_server.worker import log_merge as merging


@pytest.mark.parametrize("block_steps", [1, 2, 1000])
def test_lanes_of_unequal_length_merge_step_by_step(tmp_path, monkeypatch, block_steps):
    monkeypatch.setattr(merging, "_BLOCK_STEPS", block_steps)
    lanes = [
        [([1, 2], []), ([3, 4], []), ([5, 6], [])],
        [([7, 8], []), ([0, 0], [0])],
        [([9, 10], [])],
    ]
    logs = [tmp_path / str(lane) for lane in range(3)]
    for log, steps in zip(logs, lanes, strict=True):
        requests = [Request(i, np.float32([a]), lost) for i, (a, lost) in enumerate(steps, 1)]
        log.write_bytes(pack_frames(map(encode_request, requests)))
    layout = action_layout(Box(-20, 20, (2,)))
    merged = io.BytesIO(b"".join(merging.merge_logs(logs, layout, tmp_path)))
    steps = [decode_request(frame, layout, 3) for frame in read_frames(merged)]
    assert [(seq, actions.tolist(), lost) for seq, actions, lost in steps] == [
        (1, [[1, 2], [7, 8], [9, 10]], []),
        (2, [[3, 4], [0, 0], [0, 0]], [1]),
        (3, [[5, 6], [0, 0], [0, 0]], []),
    ]
