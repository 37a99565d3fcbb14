"""Layouts of every kind of space, held to what Gymnasium's own vector utilities do."""

import copy
import json
import string

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Sequence, Text, Tuple
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array

from blindtrial_envs.errors import ActionError, InputError
from blindtrial_envs.spaces import (
    action_layout,
    enclosing_space,
    info_layout,
    info_space,
    observation_layout,
    plain_space,
    same_structure,
    space_from_json,
)

IMAGE = Box(0, 255, (6, 5, 3), np.uint8)
ARM = Dict(
    [
        ("say", Text(4, min_length=2, charset="abé")),
        ("joints", Tuple([Discrete(3, start=5), Box(-1, 1, (2,), np.float64)])),
        ("grip", MultiBinary(2)),
    ]
)
SPACES = [
    IMAGE,
    Box(-np.inf, np.inf, (3,), np.float64),
    Box(np.float16([0, -1]), np.float16([1, np.inf]), dtype=np.float16),
    Box(2**62 - 9, 2**62 + 1, (2,), np.int64),
    Box(-np.inf, 5, (2,), np.int32),
    Box(0, 1, (3,), np.bool_),
    Box(0, 1, (), np.float64),
    Discrete(4, start=-7),
    MultiDiscrete([[2, 3], [4, 5]], np.int16, start=[[1, 0], [-9, 3]]),
    MultiBinary(3),
    MultiBinary([2, 2]),
    Text(7),
    Tuple([Discrete(32), Discrete(11), Discrete(2)]),
    ARM,
    Dict({"eye": IMAGE, "arm": ARM, "nothing": Dict(), "speed": Box(0, 1, (1,))}),
]


def stacked(space, members):
    return concatenate(space, members, create_empty_array(space, len(members)))


def members_of(space, count=4):
    space = copy.deepcopy(space)
    space.seed(0)
    return [space.sample() for _ in range(count)]


def written(layout, members):
    buffer = layout.blank(len(members))
    for row, member in enumerate(members):
        layout.write(buffer, row, member)
    return buffer


@pytest.mark.parametrize("space", SPACES, ids=str)
def test_observations_are_stacked_as_gymnasium_stacks_them(space):
    layout, members = observation_layout(space), members_of(space)
    buffer = layout.view(b"x" + written(layout, members).tobytes(), 1, len(members))
    for seen in (
        layout.for_batch(buffer),
        stacked(space, list(layout.for_lanes(buffer))),
        stacked(space, [layout.read(buffer, row) for row in range(len(members))]),
    ):
        assert data_equivalence(seen, stacked(space, members), exact=True)
    assert all(layout.read(buffer, row) in space for row in range(len(members)))


@pytest.mark.parametrize("space", SPACES, ids=str)
def test_actions_have_one_form_however_they_come(space):
    layout, members = action_layout(space), members_of(space)
    buffer, lanes = written(layout, members), len(members)
    drafts = layout.blank_drafts(lanes)
    for lane, member in enumerate(members):
        drafts[lane] = layout.draft(layout.check_action(member) if lane % 2 else member)
    for again in (
        layout.cast(drafts),
        layout.cast(layout.drafts(stacked(space, members), lanes)),
        layout.check_actions(layout.from_wire(buffer.tobytes(), 0, lanes), lanes),
        layout.check_listed(json.loads(json.dumps(layout.for_json(buffer))), lanes),
    ):
        assert (again.dtype, again.tobytes()) == (buffer.dtype, buffer.tobytes())
    for valid in (layout.blank(2), layout.sample(np.random.default_rng(0), 2)):
        assert layout.check_actions(valid, 2).tobytes() == valid.tobytes()
        assert layout.read(valid, 1) in space


@pytest.mark.parametrize("space", SPACES, ids=str)
def test_a_space_survives_json_whose_keys_are_sorted(space):
    text = json.dumps(observation_layout(space).to_json(), allow_nan=False, sort_keys=True)
    again = space_from_json(json.loads(text))
    assert again == space and repr(again) == repr(space) and len(text) < 1000


def test_a_record_is_packed_in_the_order_of_the_space():
    member = {"say": "éa", "joints": (6, [0.5, -2]), "grip": [1, 0]}
    numbers = np.int64(6).tobytes() + np.float64([0.5, -2]).tobytes()
    assert action_layout(ARM).check_action(member).tobytes() == (
        b"\xc3\xa9a\0\0\0\0\0" + numbers + b"\1\0"
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"joints": (4, [0, 0])}, r"action\['joints'\]\[0\]: unknown action 4; .* from 5 to 7"),
        ({"joints": (5.5, [0, 0])}, r"\['joints'\]\[0\]: unknown action 5.5"),
        ({"joints": (5, [0, np.nan])}, r"\['joints'\]\[1\]: .* NaN"),
        ({"joints": (5, [0])}, r"\['joints'\]\[1\]: .* shape \(1,\), not \(2,\)"),
        ({"joints": 5}, r"\['joints'\]: the action must be a tuple of 2"),
        ({"grip": [0, 2]}, r"\['grip'\]: unknown action \[0, 2\]; .* from 0 to 1"),
        ({"grip": "10"}, r"\['grip'\]: Actions must be numbers"),
        ({"say": "aaaaa"}, r"\['say'\]: the text has 5 characters; it must have 2 to 4"),
        ({"say": "a\0"}, r"\['say'\]: the text holds '\\x00'"),
        ({"say": 3}, r"\['say'\]: the action must be text"),
        ({"wave": 1}, r"must be a dict with the keys \['say', 'joints', 'grip'\], not .*'wave'"),
    ],
)
def test_an_invalid_action_is_refused_with_its_lane_and_leaf(change, cause):
    good = {"say": "ab", "joints": (5, [0, 0]), "grip": [0, 1]}
    with pytest.raises(ActionError, match=f"Lane 1: .*{cause}"):
        action_layout(ARM).check_listed([good, good | change], 2)


def test_bytes_that_are_not_text_are_refused():
    layout = action_layout(ARM)
    data = b"a\xff" + layout.blank(1).tobytes()[2:]
    with pytest.raises(ActionError, match=r"Lane 0: action\['say'\]"):
        layout.check_actions(layout.from_wire(data, 0, 1), 1)


def test_whole_numbers_of_a_box_are_rounded_and_clipped():
    layout = action_layout(Box(1, 200, (4,), np.uint8))
    assert layout.check_action([-3, 7.6, 300, 1e300]).tolist() == [[1, 8, 200, 200]]


@pytest.mark.parametrize(
    ("space", "member", "cause"),
    [
        (Text(3), "abcd", "text of 4 bytes, and its space has room for 3"),
        (Text(3), "ab\0", "NUL"),
        (IMAGE, np.zeros((3, 6, 5), np.uint8), r"the shape \(3, 6, 5\)"),
        (IMAGE, np.full((6, 5, 3), 256), "numbers that uint8 does not have"),
        (Discrete(3), 3, "3, which is not in Discrete"),
        (Box(0, 1, (2,)), None, "not an array of numbers"),
    ],
)
def test_an_observation_that_does_not_fit_is_never_cut(space, member, cause):
    with pytest.raises(ValueError, match=rf"at \['part'\] .*{cause}"):
        written(observation_layout(Dict(part=space)), [{"part": member}])


def test_reals_are_the_float_leaves_in_order():
    space = Tuple([Box(0, 1, (1,)), IMAGE, ARM])
    layout = observation_layout(space)
    member = ([0.25], np.ones((6, 5, 3)), {"say": "ab", "joints": (5, [0.1, 1]), "grip": [0, 1]})
    buffer = written(layout, [member])
    assert layout.read_reals(buffer).tolist() == [[0.25, 0.1, 1]]
    assert (layout.reals, layout.low.tolist(), layout.high.tolist()) == (3, [0, -1, -1], [1] * 3)
    layout.write_reals(buffer, np.array([[2, 3, 4.0]]))
    first, image, arm = layout.read(buffer, 0)
    assert (first, arm["joints"][0], list(arm["joints"][1])) == (2, 5, [3, 4]) and image.all()
    wide = layout.with_bounds([0, -5, -1], [2, 1, 1])
    assert wide[2]["joints"][1] == Box(np.float64([-5, -1]), np.ones(2), dtype=np.float64)
    assert same_structure(wide, space) and enclosing_space([space, wide]) == wide


def test_bounds_that_differ_can_be_hidden():
    def room(size):
        return Dict(
            at=Box(0, size, (), np.int8), pull=Box(np.float32([-size, 0]), 1), say=Text(size)
        )

    hidden = observation_layout(enclosing_space([room(3), room(5)], hide=True)).to_json()
    at, pull, say = hidden["spaces"]
    assert (at["low"], at["high"], pull["low"], pull["high"]) == (0, None, [None, 0], 1)
    assert (say["min_length"], say["max_length"]) == (0, 1024)
    assert enclosing_space([room(3), room(3)], hide=True) == room(3)
    assert enclosing_space([room(3), room(5)]) == room(5)


@pytest.mark.parametrize(
    "other", [Box(0, 255, (6, 5, 3)), Box(0, 255, (6, 5), np.uint8), Tuple([IMAGE])], ids=str
)
def test_another_dtype_shape_or_nesting_is_another_structure(other):
    assert not same_structure(IMAGE, other)


class Missions(gymnasium.Space):
    def sample(self, mask=None):
        return "open the door"


def test_a_custom_space_of_strings_is_text():
    text = Text(1024, min_length=0, charset=string.printable)
    assert plain_space(Dict(mission=Missions())) == Dict(mission=text)


def nested(depth):
    return Tuple([nested(depth - 1)]) if depth else Discrete(2)


@pytest.mark.parametrize(
    ("space", "cause"),
    [
        (Dict(cars=Sequence(IMAGE)), r"at \['cars'\] is a Sequence"),
        (nested(9), "more than 8 deep"),
        (Tuple([Discrete(2)] * 512), "more than 512 parts"),
        (Text(2**24 + 1), "too large"),
        (Dict({1: IMAGE}), "not distinct strings"),
        (Dict(), "is empty"),
    ],
)
def test_other_spaces_are_refused_by_name(space, cause):
    with pytest.raises(InputError, match=cause):
        plain_space(space)


@pytest.mark.parametrize(
    "described",
    [
        None,
        {"type": "Graph"},
        {"type": "Box", "shape": [2**40], "low": 0, "high": 1},
        {"type": "Box", "shape": [2], "low": [0, 0, 0], "high": 1},
        {"type": "Box", "shape": [2], "low": 2, "high": 1},
        {"type": "Box", "dtype": "object", "shape": [2], "low": 0, "high": 1},
        {"type": "Discrete", "n": 0},
        {"type": "Discrete", "n": 2, "start": 2**63 - 1},
        {"type": "Text", "min_length": 0, "max_length": 4, "charset": ""},
        {"type": "Dict", "keys": ["a"], "spaces": []},
    ],
)
def test_json_that_is_no_space_is_refused(described):
    with pytest.raises(InputError):
        space_from_json(described)


INFOS = [
    {"action_mask": np.int8([1, 0]), "secret": 1},
    {"speed": 0.5, "crashed": True, "parts": {"fuel": 3}, "note": "hi", "secret": 2},
    {"action_mask": np.int8([0, 1]), "speed": 2.0, "parts": {"tyres": np.float32([1, 2])}},
]
SHOWN = [{key: value for key, value in info.items() if key != "secret"} for info in INFOS]


def test_info_is_shown_as_gymnasium_shows_it_and_other_keys_are_not():
    layout = info_layout(info_space(INFOS, ["speed", "crashed", "parts", "note"]))
    buffer = written(layout, INFOS[::-1])
    for row, info in enumerate(INFOS):  # a row keeps nothing of the step before
        layout.write(buffer, row, info)
    assert data_equivalence(layout.for_lanes(buffer), SHOWN, exact=True)
    for lanes in (1, 3):
        vector, expected = VectorEnv(), {}
        vector.num_envs = lanes
        for lane in range(lanes):
            expected = vector._add_info(expected, SHOWN[lane], lane)
        if "parts" in expected:  # an array's dtype must not depend on what other lanes hold
            expected["parts"]["fuel"] = expected["parts"]["fuel"].astype(float)
        assert data_equivalence(layout.for_batch(buffer[:lanes]), expected, exact=True)


def test_info_that_is_not_finite_is_null_in_json():
    layout = info_layout(info_space([{"gap": 1.0}], ["gap"]))
    assert layout.for_json(written(layout, [{"gap": np.inf}, {}])) == [{"gap": None}, {}]


def test_a_key_that_was_only_ever_whole_may_hold_a_fraction_and_else_stays_whole():
    whole = {"cost": np.int64(3), "hash": 2**60 + 1, "parts": {"fee": 2}}
    layout = info_layout(info_space([whole], list(whole)))
    buffer = written(layout, [whole, {"cost": 0.5, "parts": {"fee": 2.0}}])
    expected = [whole | {"cost": 3}, {"cost": 0.5, "parts": {"fee": 2.0}}]
    assert repr(layout.for_lanes(buffer)) == repr(layout.for_json(buffer)) == repr(expected)
    assert layout.for_batch(buffer)["cost"].tolist() == [3, 0.5]


def test_info_keys_that_cannot_be_shown_are_refused():
    assert info_space([{"secret": 1}]) is None
    with pytest.raises(InputError, match="no 'sped'; did you mean 'speed'"):
        info_space(INFOS, ["sped"])
    with pytest.raises(InputError, match=r"info\['cars'\] cannot be shown"):
        info_space([{"cars": [1]}, {"cars": [1, 2]}], ["cars"])
