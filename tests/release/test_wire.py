"""Frames of version 1, and a hosted program's lines, byte for byte against the real server.

They are written out from docs/protocol.md, docs/hosted.md and the domains' equations, and are never
pinned again. A frame has no room for additions: any change needs a new version beside this one.
A line may gain fields at its end.
"""

import json
import re

import pytest

from tests.support.frames import open_stream, post_frame
from tests.support.hosting import play_files, small_draw
from tests.support.server import car_competition, serving

BREAK = "A BREAK: clients that were written for an earlier release would misread this."

CAR = {"episodes": 1, "max_episode_steps": 2, "theta": {"start": "fixed"}}
DIAL = {**CAR, "domain": "gym:tests.release.dial:Dial", "max_episode_steps": 5, "theta": None}
KEEPAWAY = {**CAR, "domain": "keepaway"}
KEEPAWAY["theta"] = {"start": "fixed", "sight_noise": 0, "actuator_noise": 0}

# Two lanes each. A dot is any digit: what is saved, and how much is spent, follow the clock.
#   request: version, kind, 0, forfeits, seq | forfeited lanes | actions
#   reply: version, kind, 0, lanes, seq, saved_seq, spent | rewards | observations | flags
START = "01 01 0000 00000000 0000000000000000"
CARS = [
    (
        START,
        """01 02 0000 02000000 0000000000000000 0000000000000000 0000000000000000
        0000000000000000 0000000000000000 | 920a06bf 00000000  920a06bf 00000000 | 09 09""",
    ),
    (
        "01 01 0000 00000000 0100000000000000 | 02000000 00000000",
        """01 02 0000 02000000 0100000000000000 0.00000000000000 ................
        000000000000f0bf 000000000000f0bf | 09c905bf 6f12833a  1b4c06bf 6f1283ba | 00 00""",
    ),
    (
        "01 01 0000 01000000 0200000000000000 | 01000000 | 02000000 00000000",
        """01 02 0000 02000000 0200000000000000 0200000000000000 000000000000f03f
        000000000000f0bf 0000000000000000 | 744605bf 9a94023b  1b4c06bf 6f1283ba | 24 20""",
    ),
]
DIALS = [
    (
        START,
        """01 02 0000 02000000 0000000000000000 0000000000000000 0000000000000000
        0000000000000000 0000000000000000 | 00000000 00000000 | 09 09""",
    ),
    (
        # (0.5, 0.25), and (-1, 0.5).
        "01 01 0000 00000000 0100000000000000 | 0000003f 0000803e  000080bf 0000003f",
        """01 02 0000 02000000 0100000000000000 0.00000000000000 ................
        000000000000e83f 000000000000e0bf | 0000803f 0000803f | 00 00""",
    ),
    (
        # (2, 0), which is clipped to (1, 0), and (0.25, 0.25).
        "01 01 0000 00000000 0200000000000000 | 00000040 00000000  0000803e 0000803e",
        """01 02 0000 02000000 0200000000000000 0200000000000000 000000000000f03f
        000000000000f03f 000000000000e03f | 00000040 00000040 | 22 22""",
    ),
]
# After the flags come decider | elapsed. A hold lasts one cycle, 0.1 s, and keeper 0 acts again.
SEEN = "." * 8 * 13 * 2
KEEPAWAYS = [
    (START, f"01 02 0000 02000000 {'0' * 80} {SEEN} | 09 09 | 00000000 00000000 | {'.' * 32}"),
    (
        "01 01 0000 00000000 0100000000000000 | 00000000 00000000",
        f"""01 02 0000 02000000 0100000000000000 0.00000000000000 ................
        {"." * 32} | {SEEN} | 00 00 | 00000000 00000000 | 9a9999999999b93f 9a9999999999b93f""",
    ),
]


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with serving(home, workers=0, allowed_modules=["tests.release"]) as host:
        yield host


def digits(written):
    return re.sub(r"[\s|]", "", written)


def open_run(host, task):
    team = host.team(host.create(car_competition(task, validation={"lanes": 2})))
    return team.open(), team.token


@pytest.mark.parametrize("route", ["post", "stream"])
@pytest.mark.parametrize(
    ("task", "exchanges"),
    [(CAR, CARS), (DIAL, DIALS), (KEEPAWAY, KEEPAWAYS)],
    ids=["discrete actions", "continuous actions", "timed"],
)
def test_frames_are_these_bytes(host, route, task, exchanges):
    run, token = open_run(host, task)
    frames = [bytes.fromhex(digits(request)) for request, _ in exchanges]
    if route == "post":
        replies = [post_frame(run, frame).content for frame in frames]
    else:
        with open_stream(host, run, token) as stream:
            replies = [stream.send(frame) or stream.recv(300) for frame in frames]
    for reply, (_, expected) in zip(replies, exchanges, strict=True):
        assert re.fullmatch(digits(expected), reply.hex()), BREAK


def test_a_refusal_on_a_stream_is_a_text_frame_with_these_fields(host):
    run, token = open_run(host, CAR)
    with open_stream(host, run, token) as stream:
        stream.send(bytes.fromhex(digits(CARS[2][0])))
        text = stream.recv(300)
    assert isinstance(text, str), BREAK
    refusal = json.loads(text)
    assert refusal.items() >= {"status": 409, "code": "out_of_turn", "expected": 0}.items(), BREAK
    assert refusal["message"], BREAK


OPENING = {
    "task": {
        "name": "car",
        "domain": "mountain-car",
        "methodology": "open",
        "observation_space": {
            "type": "Box",
            "shape": [2],
            "low": [-1.2000000476837158, -0.07000000029802322],
            "high": [0.6000000238418579, 0.07000000029802322],
        },
        "action_space": {"type": "Discrete", "n": 3},
        "episodes": 1,
        "steps": None,
        "seconds": None,
        "max_episode_steps": 2,
        "score": "total",
        "trials": 1,
        "probe_episodes": 0,
        "ticks_per_second": None,
        "deciders": 1,
    },
    "params": {"alpha": 0.5},
}
# Programs pick these apart with patterns, so their order and spacing count too.
LINES = [
    '{"observation": [-0.5235987901687622, 0.0], "reward": 0.0, "first": true, '
    '"terminated": false, "truncated": false, "new_trial": true, "frozen": false, "done": false',
    '{"observation": [-0.5225988030433655, 0.0010000000474974513], "reward": -1.0, "first": false, '
    '"terminated": false, "truncated": false, "new_trial": false, "frozen": false, "done": false',
    '{"observation": [-0.520606279373169, 0.0019924999214708805], "reward": -1.0, "first": false, '
    '"terminated": false, "truncated": true, "new_trial": false, "frozen": false, "done": true',
]
DIAL_LINES = [
    '{"observation": 0, "reward": 0.0, "first": true',
    '{"observation": 1, "reward": 0.75, "first": false',
    '{"observation": 2, "reward": 0.75, "first": false, "terminated": true',
]


def lines_read(tmp_path, task, answer):
    """By a program that copies its input to standard error, and always gives this answer."""
    files = {
        "agent.toml": 'command = ["sh", "copy.sh"]\nparams = { alpha = 0.5 }',
        "copy.sh": 'read -r line; echo "$line" >&2\n'
        f'while read -r line; do echo "$line" >&2; echo "{answer}"; done\n',
    }
    result = play_files(tmp_path, files, small_draw(task=task))
    assert result.failure is None, f"{BREAK} {result.error}"
    opening, *lines = result.output.splitlines()
    return json.loads(opening), lines


def test_a_hosted_program_reads_these_lines(tmp_path):
    opening, lines = lines_read(tmp_path, CAR, "2")
    assert opening["task"].items() >= OPENING["task"].items(), BREAK
    assert (opening["params"], type(opening["seed"])) == (OPENING["params"], int), BREAK
    assert [line[: len(start)] for line, start in zip(lines, LINES, strict=True)] == LINES, BREAK


def test_a_hosted_program_answers_a_continuous_action_as_a_list(tmp_path):
    _, lines = lines_read(tmp_path, DIAL | {"theta": {}}, "[0.5, 0.25]")
    starts = [line[: len(start)] for line, start in zip(lines, DIAL_LINES, strict=True)]
    assert starts == DIAL_LINES, BREAK


def test_a_hosted_program_is_told_the_timing_last(tmp_path):
    _, lines = lines_read(tmp_path, KEEPAWAY, "0")
    assert '"done": false, "decider": 0, "elapsed": 0.1' in lines[1], BREAK
